package suite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
)

// These tests are about the attempt that follows a read from an old snapshot.

// leavesReadRowsFree fails at SERIALIZABLE, where getAnother locks its row.
func leavesReadRowsFree(_ context.Context, e *env) error {
	return errorOf(e.Other.Exec("SELECT * FROM accounts WHERE id = 2 FOR UPDATE NOWAIT"))
}

func addTasks(e *env, ids ...int) {
	for _, id := range ids {
		e.Exec(e.Other, fmt.Sprintf("INSERT INTO tasks (id, queue, a, b) VALUES (%d, '', 0, 0)", id))
	}
}

func TestWorkersThatCountTheQueueBeforeTheyClaimEachGetARow(t *testing.T) {
	harness.On(t, lockingTargets, func(e *env) {
		e.Accounts(3)
		addTasks(e, 1, 2, 3, 4, 5, 6, 7, 8)
		allHoldARow := harness.NewBarrier(4)
		claimed := make([]int, 4)
		e.Must(errors.Join(harness.Together(4, func(i int) error {
			claim := inLabTx(func(ctx context.Context, tx *lab.Tx) error {
				tasks, err := tx.Tasks.ClaimAny(ctx, 1)
				claimed[i] = len(tasks)
				return err
			})
			wait := func(context.Context, *env) error { allHoldARow.Wait(); return nil }
			runs, err := runSteps(e, inOrder(statement("SELECT count(*) FROM tasks"), claim, getAnother, wait))
			if runs != 2 {
				err = errors.Join(err, fmt.Errorf("%d runs", runs))
			}
			return err
		})...))
		require.Equal(e, []int{1, 1, 1, 1}, claimed)
	})
}

func TestARestartedClaimTakesItsReservedRowUnlessAWriteMayHaveChangedTheOrder(t *testing.T) {
	harness.On(t, mysqlTargets, func(e *env) {
		e.Accounts(3)
		addTasks(e, 2, 3, 4)
		var ids []int64
		claim := inLabTx(func(ctx context.Context, tx *lab.Tx) error {
			tasks, err := tx.Tasks.ClaimAny(ctx, 1)
			if err != nil || len(tasks) == 0 {
				return errors.Join(err, errOwn)
			}
			ids = append(ids, tasks[0].ID)
			return tx.Tasks.DeleteByKey(ctx, tasks[0].ID)
		})
		run := func(beforeSecond func(), steps ...bookingStep) (int, error) {
			return attempts(e, func(ctx context.Context, _ *retry.Tx, attempt int) error {
				if ids = nil; attempt == 2 {
					beforeSecond()
				}
				return inOrder(getAnother, inOrder(steps...), getAnother)(ctx, e)
			})
		}
		holder := e.Hold("SELECT * FROM tasks WHERE id = 2 FOR UPDATE")
		require.Equal(e, 2, must(run(func() { e.Must(holder.Rollback()) }, claim, leavesReadRowsFree))(e))
		require.Equal(e, []int64{3}, ids)

		must(run(func() {}, statement("INSERT INTO tasks (id, queue, a, b) VALUES (1, '', 0, 0)"), claim))(e)
		require.Equal(e, []int64{1}, ids)

		require.Equal(e, 2, must(run(func() {}, claim, claim, leavesReadRowsFree))(e))
		require.Equal(e, []int64{2, 4}, ids)
	})
}

func TestARestartKeepsTheOrderOfWritesAndLocks(t *testing.T) {
	harness.On(t, mysqlTargets, func(e *env) {
		e.Accounts(3)
		const callers = 12
		run := func(write bookingStep) (most int) {
			runs := make([]int, callers)
			allHaveRead := harness.NewBarrier(callers)
			e.Must(errors.Join(harness.Together(callers, func(i int) (err error) {
				wait := firstTime(func(context.Context, *env) error { allHaveRead.Wait(); return nil })
				runs[i], err = runSteps(e, inOrder(getAnother, wait, write, lockRoom, getAnother))
				return err
			})...))
			return slices.Max(runs)
		}
		requireOneRestart(e, run(func(ctx context.Context, e *env) error { return errorOf(e.Lab.Accounts.AddBalance(ctx, 3, 1)) }))
		run(statement("UPDATE accounts SET balance = balance + 1 WHERE id = 3"))
		require.EqualValues(e, 2*callers, e.Int("SELECT balance FROM accounts WHERE id = 3"))
	})
}

func TestLocksThatNoSnapshotCanBeOlderThanCostNoRestart(t *testing.T) {
	harness.On(t, mysqlTargets, func(e *env) {
		e.Install()
		e.Accounts(3)
		must(e.Lab.Documents.Insert(e.Ctx, lab.InsertDocumentParams{ID: 1, Tenant: 1}))(e)
		lockByFurtherKey := inLabTx(func(ctx context.Context, tx *lab.Tx) error { return errorOf(tx.Documents.ByID.Lock(ctx, 1)) })
		lockNewRow := inLabTx(func(ctx context.Context, tx *lab.Tx) error {
			ticket, err := tx.Tickets.Insert(ctx, lab.InsertTicketParams{})
			return errors.Join(err, errorOf(tx.Tickets.Lock(ctx, ticket.ID)))
		})
		for name, steps := range map[string]bookingStep{
			"a further key": lockByFurtherKey,
			"GetOrInsert":   inOrder(getOrInsertAnother, lockRoom),
			"a new row":     inOrder(getAnother, lockNewRow),
		} {
			require.Equal(e, 1, must(runSteps(e, inOrder(steps, getAnother)))(e), name)
			require.NoError(e, joinSteps(e, func(*sql.Tx) bookingStep { return inOrder(steps, getAnother) }), name)
		}
		e.Must(errorOf(runSteps(e, inOrder(lockByFurtherKey, getAnother), retry.MaxAttempts(1), retry.IdempotencyKey("first"))))
	})
}

func TestARestartForLocksThatAreKnownLeavesPlainReadsPlain(t *testing.T) {
	harness.On(t, lockingTargets, func(e *env) {
		e.Accounts(4)
		lock := func(id int64, opts ...pessimistic.Option) bookingStep {
			return inLabTx(func(ctx context.Context, tx *lab.Tx) error { return errorOf(tx.Accounts.Lock(ctx, id, opts...)) })
		}
		for name, locks := range map[string]bookingStep{
			"NoWait":     lock(1, pessimistic.NoWait),
			"SkipLocked": lock(1, pessimistic.SkipLocked),
			"in turn":    inOrder(lock(1), getAnother, lock(3), getAnother, lock(4)),
		} {
			_, err := runSteps(e, inOrder(getAnother, rivalBooks(), locks, getAnother, leavesReadRowsFree, countAndBook))
			require.ErrorIs(e, err, errFull, name)
			requireOnlyTheRival(e, name)
		}
	})
}

func TestALongLoopOfLocksAndReadsEnds(t *testing.T) {
	harness.On(t, mysqlTargets, func(e *env) {
		e.Accounts(40)
		var steps []bookingStep
		for id := range 40 {
			steps = append(steps, statement("SELECT * FROM accounts WHERE id = ? FOR UPDATE", id+1), getAnother)
		}
		runs, err := runSteps(e, inOrder(steps...))
		e.Must(err)
		require.Equal(e, 5, runs)
	})
}

func TestARestartDoesNotFailOnALockThatTheCallbackCanDoWithout(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, mysqlTargets, func(e *env) {
		e.Accounts(3)
		ignoring := func(target error, step bookingStep, opts ...retry.Option) bookingStep {
			return func(ctx context.Context, e *env) error {
				err := e.Runner.Do(ctx, func(ctx context.Context, _ *retry.Tx) error { return step(ctx, e) }, opts...)
				if target == nil || errors.Is(err, target) {
					return nil
				}
				return err
			}
		}
		runs, err := runSteps(e, inOrder(getAnother, ignoring(nil, statement("SELECT * FROM missing FOR UPDATE")), getAnother))
		e.Must(err)
		require.Equal(e, 1, runs)

		e.Must(errorOf(runSteps(e, inOrder(getAnother,
			statement("CREATE TEMPORARY TABLE IF NOT EXISTS wanted (id bigint PRIMARY KEY)"),
			statement("SELECT * FROM wanted JOIN accounts USING (id) FOR UPDATE"),
			statement("DROP TEMPORARY TABLE wanted"), getAnother))))

		// A rival gets the row as the first attempt ends, and keeps it.
		var rivalHolds func() error
		rivalWaits := firstTime(func(_ context.Context, e *env) error {
			rival := e.Hold()
			rivalHolds = harness.Go(func() error { return errorOf(rival.Exec(harness.Touch(1))) })
			e.AwaitWaiters(1)
			return nil
		})
		ctx, cancel := context.WithTimeout(e.Ctx, 20*time.Second)
		defer cancel()
		e.Must(e.Runner.Do(ctx, func(ctx context.Context, _ *retry.Tx) error {
			return inOrder(getAnother, ignoring(sqlock.ErrLocked, lockRoom, retry.LockTimeout(time.Second)), rivalWaits, getAnother)(ctx, e)
		}))
		e.Must(rivalHolds())
	})
}

func TestABeginThatReadsCostsOneRestart(t *testing.T) {
	harness.On(t, lockingTargets, func(e *env) {
		e.Accounts(3)
		e.Use(retry.Config{Begin: func(ctx context.Context, _ *retry.Tx) error { return getAnother(ctx, e) }})
		runs, err := runSteps(e, inOrder(rivalBooks(), lockRoom, countAndBook))
		require.ErrorIs(e, err, errFull)
		require.Equal(e, 2, runs)
		requireOnlyTheRival(e, "")
	})
}
