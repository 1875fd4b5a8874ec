package suite

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
)

// requireWaiterGone shows that a waiter is gone while the holder is still there,
// and that it wrote nothing once the holder has left.
func requireWaiterGone(e *env, holder interface{ Rollback() error }) {
	e.Helper()
	e.Await("the waiter's other locks are free", func() bool { return !e.AccountIsLocked(1) })
	e.AwaitWaiters(0)
	e.Must(holder.Rollback())
	require.Equal(e, []int64{0, 0}, harness.Column[int64](e, e.Other, "SELECT balance FROM accounts FOR UPDATE"))
}

func TestADeadlineEndsTheWaitOnTheServerToo(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(2)
		holder := e.Hold(harness.Touch(2))
		ctx, cancel := context.WithTimeout(e.Ctx, 200*time.Millisecond)
		defer cancel()
		err := e.Runner.Do(ctx, func(ctx context.Context, _ *retry.Tx) error {
			if _, err := e.Lab.Accounts.Modify(ctx, 1, deposit(1)); err != nil {
				return err
			}
			return errorOf(e.Lab.Accounts.Modify(ctx, 2, deposit(1)))
		})
		require.ErrorIs(e, err, context.DeadlineExceeded)
		requireWaiterGone(e, holder)
	})
}

func TestCancellingEndsAWaitByAnyRoute(t *testing.T) {
	eachRoute(t, func(e *env, via route) {
		e.Accounts(2)
		holder := e.Hold(harness.Touch(2))
		ctx, cancel := context.WithCancel(e.Ctx)
		defer cancel()
		wait := harness.Go(func() error {
			return e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
				_ = via(ctx, e, tx, harness.Touch(1))()
				_ = via(ctx, e, tx, harness.Touch(2))()
				return nil
			}, retry.LockTimeout(time.Hour))
		})
		e.AwaitWaiters(1)
		cancel()
		require.ErrorIs(e, wait(), context.Canceled)
		requireWaiterGone(e, holder)
	})
}

func TestCancellingOneStatementFailsTheAttempt(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(2)
		holder := e.Hold(harness.Touch(2))
		n, err := attempts(e, func(ctx context.Context, tx *retry.Tx, _ int) error {
			e.Exec(tx, harness.Touch(1))
			ctx, cancel := context.WithCancel(ctx)
			wait := harness.Go(func() error { return errorOf(tx.ExecContext(ctx, harness.Touch(2))) })
			e.AwaitWaiters(1)
			cancel()
			require.ErrorIs(e, wait(), context.Canceled)
			e.AwaitWaiters(0)
			return nil
		})
		require.ErrorIs(e, err, context.Canceled)
		require.Equal(e, 1, n)
		requireWaiterGone(e, holder)
	})
}

func TestCancellingAWriteOutsideATransactionEndsItsWait(t *testing.T) {
	writes := map[string]func(ctx context.Context, e *env) error{
		"repository": func(ctx context.Context, e *env) error { return errorOf(e.Lab.Accounts.Modify(ctx, 2, deposit(1))) },
		"statement":  func(ctx context.Context, e *env) error { return errorOf(e.Runner.ExecContext(ctx, harness.Touch(2))) },
	}
	for name, write := range writes {
		t.Run(name, func(t *testing.T) {
			harness.Each(t, func(e *env) {
				e.Accounts(2)
				e.LimitPool(1) // KILL has to make do with the freed slot.
				holder := e.Hold(harness.Touch(2))
				ctx, cancel := context.WithCancel(e.Ctx)
				wait := harness.Go(func() error { return write(ctx, e) })
				e.AwaitWaiters(1)
				cancel()
				require.ErrorIs(e, wait(), context.Canceled)
				requireWaiterGone(e, holder)
			})
		})
	}
}

func TestCancellingFreesLocksWhileTheCallbackIsBusyElsewhere(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		ctx, cancel := context.WithCancel(e.Ctx)
		defer cancel()
		err := e.Runner.Do(ctx, func(_ context.Context, tx *retry.Tx) error {
			e.Exec(tx, harness.Touch(1))
			cancel()
			e.Await("the lock is free", func() bool { return !e.AccountIsLocked(1) })
			return nil
		})
		require.ErrorIs(e, err, context.Canceled)
		require.Zero(e, account(e, 1).Balance)
		require.ErrorIs(e, e.Runner.Do(ctx, func(context.Context, *retry.Tx) error { return errOwn }), context.Canceled)
	})
}

func TestCancellingEndsTheBackoff(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Use(retry.Config{MinBackoff: 1000 * time.Hour})
		ctx, cancel := context.WithCancel(e.Ctx)
		defer cancel()
		ran := make(chan struct{})
		wait := harness.Go(func() error {
			return e.Runner.Do(ctx, func(context.Context, *retry.Tx) error { close(ran); return sqlock.ErrConflict })
		})
		<-ran
		e.Await("the attempt has ended", func() bool { return e.InUse() == 0 })
		cancel()
		require.ErrorIs(e, wait(), context.Canceled)
	})
}

func TestLockTimeoutLastsOnlyForItsOwnDo(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		e.Hold(harness.Touch(1))
		setting := func(tx *retry.Tx) string {
			return harness.Column[string](e, tx, e.Pick("SHOW lock_timeout", "SELECT CONCAT(@@innodb_lock_wait_timeout, 's')"))[0]
		}
		e.Must(e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error {
			err := e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
				return errorOf(tx.ExecContext(ctx, harness.Touch(1)))
			}, retry.LockTimeout(time.Microsecond))
			require.ErrorIs(e, err, sqlock.ErrLocked)
			require.Equal(e, "45s", setting(tx))

			e.Must(e.Runner.Do(ctx, func(_ context.Context, tx *retry.Tx) error {
				require.Equal(e, e.Pick("1500ms", "2s"), setting(tx))
				return nil
			}, retry.LockTimeout(1500*time.Millisecond)))
			require.Equal(e, "45s", setting(tx))
			return nil
		}, retry.LockTimeout(45*time.Second)))
	})
}

func TestCancellingEndsAWaitInAJoinedTransaction(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(2)
		holder, own := e.Hold(harness.Touch(2)), must(e.DB.BeginTx(e.Ctx, nil))(e)
		e.Exec(own, harness.Touch(1))
		ctx, _ := e.Runner.Join(e.Ctx, own)
		ctx, cancel := context.WithCancel(ctx)
		wait := harness.Go(func() error { return errorOf(e.Lab.Accounts.AddBalance(ctx, 2, 1)) })
		e.AwaitWaiters(1)
		cancel()
		require.ErrorIs(e, wait(), context.Canceled)
		require.Error(e, own.Commit())
		requireWaiterGone(e, holder)
	})
}

func TestAnInnerDoThatIsCancelledAlreadySendsNothing(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Must(e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error {
			cancelled, cancel := context.WithCancel(ctx)
			cancel()
			require.ErrorIs(e, e.Runner.Do(cancelled, func(context.Context, *retry.Tx) error { return errOwn }), context.Canceled)
			return e.Audit(ctx, tx, "a")
		}))
	})
}
