package suite

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
)

func modifying[R, K any](rows harness.Modifier[R, K], key K, change func(*R) error, opts ...retry.Option) func(context.Context) (R, error) {
	return func(ctx context.Context) (R, error) { return rows.Modify(ctx, key, change, opts...) }
}

func TestCallsOnARowTakeTurnsWithoutAConnectionOrARetry(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Accounts(2)
		release := harness.Occupy(e, e.Lab.Accounts, 1)
		var runs atomic.Int64
		var waits []func() (lab.Account, error)
		for range 40 {
			// Another store on the runner shares the queue.
			waits = append(waits, harness.Enqueue(e.Ctx, e, modifying(lab.New(e.Runner).Accounts, 1, func(a *lab.Account) error { runs.Add(1); return deposit(1)(a) })))
		}
		require.Equal(e, 1, e.InUse())
		must(e.Lab.Accounts.Modify(e.Ctx, 2, deposit(1)))(e)
		release()
		for i, wait := range waits {
			require.Equal(e, lab.Account{ID: 1, Balance: int64(i + 1), Version: int64(i + 2)}, must(wait())(e))
		}
		require.EqualValues(e, 40, runs.Load())
	})
}

func TestAQueuedCallSeesAWriteFromOutsideTheQueue(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Accounts(1)
		release, g := harness.Occupy(e, e.Lab.Accounts, 1), harness.NewGate()
		first := harness.Enqueue(e.Ctx, e, modifying(e.Lab.Accounts, 1, deposit(1)))
		second := harness.Enqueue(e.Ctx, e, modifying(e.Lab.Accounts, 1, func(a *lab.Account) error { g.Pass(); return deposit(10)(a) }))
		release()
		<-g.Reached
		must(e.Lab.Accounts.AddBalance(e.Ctx, 1, 100))(e)
		g.Open()
		require.Equal(e, []int64{1, 111}, []int64{must(first())(e).Balance, must(second())(e).Balance})
	})
}

func TestAWaitInTheQueueEnds(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Accounts(1)
		release := harness.Occupy(e, e.Lab.Accounts, 1)
		defer release()

		ctx, cancel := context.WithCancel(e.Ctx)
		cancelled := harness.Enqueue(ctx, e, modifying(e.Lab.Accounts, 1, deposit(100)))
		cancel()
		require.ErrorIs(e, errorOf(cancelled()), context.Canceled)
		require.ErrorIs(e, errorOf(e.Lab.Accounts.Modify(e.Ctx, 1, deposit(100), retry.LockTimeout(time.Millisecond))), sqlock.ErrLocked)
	})
}

func TestACallbackThatWaitsForItsOwnRowIsOvertaken(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Accounts(1)
		e.SetTurn(10 * time.Millisecond)
		// Each level waits for the next, and there are more levels than a row may have at the server.
		var nest func(levels int) error
		nest = func(levels int) error {
			return errorOf(e.Lab.Accounts.Modify(e.Ctx, 1, func(*lab.Account) error {
				if levels == 0 {
					return errOwn
				}
				return nest(levels - 1)
			}))
		}
		require.ErrorIs(e, nest(10), errOwn)
	})
}

func TestACallInATransactionDoesNotQueue(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Accounts(1)
		accounts := combining(e)
		defer harness.Occupy(e, accounts, 1)()
		e.Must(e.Runner.Do(e.Ctx, func(ctx context.Context, _ *retry.Tx) error {
			return errors.Join(errorOf(accounts.Modify(ctx, 1, deposit(1))), errorOf(accounts.AddBalance(ctx, 1, 1)))
		}))
		require.EqualValues(e, 2, account(e, 1).Balance)
	})
}

func TestAPanicInItsTurnFreesTheQueue(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Accounts(1)
		release := harness.Occupy(e, e.Lab.Accounts, 1)
		panicked := harness.Enqueue(e.Ctx, e, recovering(modifying(e.Lab.Accounts, 1, func(*lab.Account) error { panic(errOwn) })))
		after := harness.Enqueue(e.Ctx, e, modifying(e.Lab.Accounts, 1, deposit(1)))
		release()
		require.Equal(e, errOwn, must(panicked())(e))
		require.EqualValues(e, 1, must(after())(e).Balance)
	})
}

// recovering makes a call return what it panicked with.
func recovering[R any](call func(context.Context) (R, error)) func(context.Context) (any, error) {
	return func(ctx context.Context) (recovered any, err error) {
		defer func() { recovered = recover() }()
		return nil, errorOf(call(ctx))
	}
}
