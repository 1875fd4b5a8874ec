package suite

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/gen/postgresql"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
)

func newJobs(e *env, n int) []shop.Job {
	return must(e.Shop.Jobs.InsertMany(e.Ctx, slices.Repeat([]shop.InsertJobParams{{Kind: "mail"}}, n)))(e)
}

func TestTwoOpenClaimsGetDifferentJobs(t *testing.T) {
	harness.Each(t, func(e *env) {
		jobs := newJobs(e, 3)
		e.Must(e.Shop.Tx(e.Ctx, func(ctx context.Context, first *shop.Tx) error {
			mine := must(first.Jobs.ClaimReady(ctx, 1))(e)
			return e.Shop.Tx(retry.Detach(ctx), func(ctx context.Context, second *shop.Tx) error {
				theirs := must(second.Jobs.ClaimReady(ctx, 1))(e)
				jobs[0].State, jobs[1].State = postgresql.JobStateRunning, postgresql.JobStateRunning
				require.Equal(e, jobs[:2], append(mine, theirs...))
				return nil
			})
		}))
	})
}

func TestWorkersDrainAQueueOnceAndNeverWait(t *testing.T) {
	harness.On(t, forVolume(t, harness.Plain), func(e *env) {
		newJobs(e, 5000)
		// One worker sits on its rows throughout, so waiting for it would never end.
		level := sql.LevelReadCommitted
		if e.SQLite() {
			level = sql.LevelDefault
		}
		stalled := must(e.DB.BeginTx(e.Ctx, &sql.TxOptions{Isolation: level}))(e)
		stalledCtx, _ := e.Runner.Join(e.Ctx, stalled)
		claimed := must(e.Shop.Jobs.ClaimReady(stalledCtx, 10))(e)

		endStall := sync.OnceValue(stalled.Commit)
		if e.SQLite() { // Its one writer would stop the others.
			e.Must(endStall())
		}
		e.Use(retry.Config{MaxAttempts: 1})
		var mu sync.Mutex
		e.Must(errors.Join(harness.Together(8, func(int) error {
			for {
				jobs, err := e.Shop.Jobs.ClaimDue(e.Ctx, 10, shop.ClaimDueJobParams{Worker: "w", LeaseMillis: 60_000})
				if err != nil || len(jobs) == 0 {
					return err
				}
				mu.Lock()
				claimed = append(claimed, jobs...)
				mu.Unlock()
			}
		})...))
		e.Must(endStall())

		distinct := map[int64]bool{}
		for _, job := range claimed {
			distinct[job.ID] = true
		}
		require.Equal(e, []int{5000, 5000}, []int{len(claimed), len(distinct)})
		require.EqualValues(e, 4990, e.Int("SELECT sum(attempts) FROM jobs"))
	})
}

func TestAClaimTakesParametersAndKeepsItsOrder(t *testing.T) {
	harness.Each(t, func(e *env) {
		var params []shop.InsertJobParams
		for _, hours := range []time.Duration{-48, 48, -96, -72} {
			params = append(params, shop.InsertJobParams{Kind: hours.String(), RunAt: new(time.Now().UTC().Add(hours * time.Hour))})
		}
		must(e.Shop.Jobs.InsertMany(e.Ctx, params))(e)
		var kinds []string
		for _, job := range must(e.Shop.Jobs.ClaimDue(e.Ctx, 9, shop.ClaimDueJobParams{Worker: "it's ? $1", LeaseMillis: -1000}))(e) {
			require.Equal(e, []any{text("it's ? $1"), int32(1), true}, []any{job.Worker, job.Attempts, job.LeasedUntil.Valid})
			kinds = append(kinds, job.Kind)
		}
		require.Equal(e, []string{"-96ns", "-72ns", "-48ns"}, kinds)

		lease := shop.ClaimAbandonedJobParams{Worker: "next", LeaseMillis: 3_600_000}
		require.Len(e, must(e.Shop.Jobs.ClaimAbandoned(e.Ctx, 9, lease))(e), 3)
		require.Empty(e, must(e.Shop.Jobs.ClaimAbandoned(e.Ctx, 9, lease))(e))
		require.Empty(e, must(e.Shop.Jobs.ClaimReady(e.Ctx, 0))(e))
		require.ErrorContains(e, errorOf(e.Shop.Jobs.ClaimReady(e.Ctx, -1)), "from 0 to 5000")
	})
}

// holdLastTask keeps it from claims. On SQLite a holder would keep every row from them, so there it goes.
func holdLastTask(e *env) {
	if e.SQLite() {
		e.Exec(e.Other, "DELETE FROM tasks WHERE id = 4")
		return
	}
	e.Hold("SELECT * FROM tasks WHERE id = 4 FOR UPDATE")
}

func TestAClaimSeesOldValuesRaisesTheVersionAndKeepsBounds(t *testing.T) {
	harness.Each(t, func(e *env) {
		must(e.Lab.Tasks.InsertMany(e.Ctx, []lab.InsertTaskParams{
			{ID: 1, Queue: "q", A: 1, B: 2}, {ID: 2, Queue: "q", A: 3, B: 4, Tries: new(int32(1))}, {ID: 3, Queue: "other"}, {ID: 4, Queue: "q"},
		}))(e)
		holdLastTask(e)
		swap := func() []lab.Task {
			return must(e.Lab.Tasks.ClaimSwap(e.Ctx, 9, lab.ClaimSwapTaskParams{Queue: "q"}))(e)
		}
		require.Equal(e, []lab.Task{{ID: 2, Queue: "q", A: 4, B: 3, Tries: 2, Version: 2}, {ID: 1, Queue: "q", A: 2, B: 1, Tries: 1, Version: 2}}, swap())
		require.Equal(e, []lab.Task{{ID: 1, Queue: "q", A: 1, B: 2, Tries: 2, Version: 3}}, swap(), "task 2 is out of tries")

		e.Must(e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error {
			require.Len(e, must(tx.Tasks.ClaimAny(ctx, 9))(e), 3)
			require.True(e, e.IsLocked("SELECT * FROM tasks WHERE id = 3"))
			return nil
		}))
	})
}

func TestAClaimOfOneRowKeepsTheSameRules(t *testing.T) {
	harness.Each(t, func(e *env) {
		must(e.Lab.Tasks.InsertMany(e.Ctx, []lab.InsertTaskParams{
			{ID: 1, Queue: "q", A: 1, B: 2}, {ID: 2, Queue: "q", A: 3, B: 4}, {ID: 3, Queue: "other"}, {ID: 4, Queue: "q"},
		}))(e)
		holdLastTask(e)
		var claimed []lab.Task
		for range 5 {
			claimed = append(claimed, must(e.Lab.Tasks.ClaimSwap(e.Ctx, 1, lab.ClaimSwapTaskParams{Queue: "q"}))(e)...)
		}
		require.Equal(e, []lab.Task{
			{ID: 2, Queue: "q", A: 4, B: 3, Tries: 1, Version: 2}, {ID: 2, Queue: "q", A: 3, B: 4, Tries: 2, Version: 3},
			{ID: 1, Queue: "q", A: 2, B: 1, Tries: 1, Version: 2}, {ID: 1, Queue: "q", A: 1, B: 2, Tries: 2, Version: 3},
		}, claimed)
	})
}
