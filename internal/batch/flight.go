package batch

import (
	"context"

	"github.com/sqlock/sqlock/internal/backend"
)

// A flight collects those of a batch's statements that need not wait for each other's replies.
type flight struct {
	batch      *batch
	statements []backend.Statement
	checks     []func(backend.Reply) error
}

// add appends a statement to the flight. check tests the statement's reply, and may be nil.
func (f *flight) add(statement backend.Statement, check func(backend.Reply) error) {
	f.statements, f.checks = append(f.statements, statement), append(f.checks, check)
}

// send sends the flight's statements, checks their replies, and leaves the flight empty.
func (f *flight) send(ctx context.Context) error {
	statements, checks := f.statements, f.checks
	if len(statements) == 0 {
		return nil
	}
	f.statements, f.checks = nil, nil
	var replies []backend.Reply
	err := f.batch.promptly(func() (err error) {
		replies, err = f.batch.scope.SendAll(ctx, statements)
		return err
	})
	if err != nil {
		f.batch.suspectInserts()
		return err
	}
	for i, check := range checks {
		if check == nil {
			continue
		}
		if err := check(replies[i]); err != nil {
			return err
		}
	}
	return nil
}

// counts returns a check that a write has stored n rows. Any other count means that a
// trigger was added after the catalog was asked.
func counts(n int) func(backend.Reply) error {
	return func(reply backend.Reply) error {
		if reply.Result == nil {
			return errApart
		}
		if written, err := reply.Result.RowsAffected(); err != nil || written != int64(n) {
			return errApart
		}
		return nil
	}
}
