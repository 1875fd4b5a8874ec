package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/lab/gen/family"
)

// letters is the work of relaying 1,000 threads' letters, so many in each call. The backlog is in front of them, in a thread that is busy.
func letters(each, backlog int) work {
	const threads = 1000
	prepare := func(ctx context.Context, v *venue) (end func(), _ error) {
		runner, err := retry.New(ctx, v.db, retry.Config{})
		if err != nil {
			return nil, err
		}
		rows := make([]family.InsertLetterParams, backlog+int(float64((8000+3000*each)*(*rounds+1))*length.Seconds()))
		for i := range rows {
			if rows[i].ID = int64(i); i >= backlog {
				rows[i].Thread = int64(1 + i%threads)
			}
		}
		if backlog > 0 {
			rows[0].State = new("sending")
		}
		analyze := "ANALYZE TABLE letters"
		if v.dialect == sqlock.PostgreSQL {
			analyze = "ANALYZE letters"
		}
		return func() {}, errors.Join(errorOf(v.db.ExecContext(ctx, "TRUNCATE letters")),
			errorOf(family.New(runner).Letters.InsertMany(ctx, rows)), errorOf(v.db.ExecContext(ctx, analyze)))
	}
	return work{prepare: prepare, total: fmt.Sprintf("SELECT FLOOR(count(*) / %d) FROM letters WHERE state = 'done'", each)}
}

// relay claims letters and marks them as done, without which their threads could not go on.
func relay(runner *retry.Runner, limit int, inOrder bool) operation {
	letters, done := family.New(runner).Letters, family.LetterColumns.State.To("done")
	return func(ctx context.Context, _ int64) (err error) {
		var claimed []family.Letter
		if inOrder {
			claimed, err = letters.ClaimNext(ctx, limit, family.ClaimNextLetterParams{Lease: time.Minute})
		} else {
			claimed, err = letters.ClaimAny(ctx, limit, family.ClaimAnyLetterParams{Lease: time.Minute})
		}
		switch {
		case err != nil:
			return err
		case len(claimed) < limit:
			return errQueueEmpty
		case limit == 1:
			return errorOf(letters.Patch(ctx, claimed[0].ID, done))
		}
		ids := make([]int64, limit)
		for i, letter := range claimed {
			ids[i] = letter.ID
		}
		return errorOf(letters.PatchMany(ctx, ids, done))
	}
}
