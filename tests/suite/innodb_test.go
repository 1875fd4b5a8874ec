package suite

import (
	"context"
	"database/sql"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
)

func TestUnderSnapshotIsolationTheRetryLocksFirst(t *testing.T) {
	harness.On(t, harness.Only(harness.Plain, sqlock.MariaDB), func(e *env) {
		e.Accounts(1)
		e.DB = e.Pool(e.Database.With("innodb_snapshot_isolation=ON"))
		e.Use(retry.Config{})
		n, err := attempts(e, func(ctx context.Context, _ *retry.Tx, attempt int) error {
			row := must(e.Lab.Accounts.Get(ctx, 1))(e)
			if require.Equal(e, attempt > 1, e.AccountIsLocked(1)); attempt == 1 {
				e.Exec(e.Other, harness.Touch(1))
			}
			return errorOf(e.Lab.Accounts.Update(ctx, row))
		})
		e.Must(err)
		require.Equal(e, 2, n)
	})
}

func TestTryingANameDoesNotWaitUnderSerializable(t *testing.T) {
	harness.On(t, mysqlTargets, func(e *env) {
		e.InstallAll()
		e.Must(e.Runner.Do(e.Ctx, func(ctx context.Context, holder *retry.Tx) error {
			e.Must(pessimistic.LockName(ctx, holder, "job"))
			// A wait would time out, and that would fail the Do.
			return e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error {
				require.ErrorIs(e, pessimistic.LockName(ctx, tx, "job", pessimistic.NoWait), sqlock.ErrLocked)
				return nil
			}, retry.Isolation(sql.LevelSerializable))
		}))
	})
}

func TestALongListOfKeysLocksNoOtherRowWhenThePlannerIsShortOfMemory(t *testing.T) {
	harness.On(t, harness.Only(harness.All, sqlock.MySQL), func(e *env) {
		e.Accounts(400)
		e.DB = e.Pool(e.Database.With("range_optimizer_max_mem_size=1000"))
		e.Use(retry.Config{})
		keys := make([]int64, 200)
		for i := range keys {
			keys[i] = int64(i + 1)
		}
		e.Must(e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error {
			must(tx.Accounts.LockMany(ctx, keys))(e)
			require.False(e, e.AccountIsLocked(300))
			return nil
		}))
	})
}

func TestCancellingEndsAWaitWhoseStatementHasBinaryValues(t *testing.T) {
	harness.On(t, mysqlTargets, func(e *env) {
		e.Hold("INSERT INTO blobs (id, body) VALUES (x'f4c0', '')")
		ctx, cancel := context.WithCancel(e.Ctx)
		defer cancel()
		wait := harness.Go(func() error {
			return errorOf(e.Lab.Blobs.Insert(ctx, lab.InsertBlobParams{ID: []byte{0xf4, 0xc0}, Body: []byte{}}))
		})
		e.AwaitWaiters(1)
		cancel()
		require.ErrorIs(e, wait(), context.Canceled)
		e.AwaitWaiters(0)
	})
}
