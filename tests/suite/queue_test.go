package suite

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/handle"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
)

// queued counts the calls that wait in the queues of the test's runner.
func queued(e *env) (n int) {
	handle.Unwrap[txn.Pool](e.Runner).Tables.Range(func(_, table any) bool {
		n += table.(interface{ Waiting() int }).Waiting()
		return true
	})
	return n
}

// enqueue returns once the call is in a row's queue, so calls line up in a known order.
func enqueue[T any](ctx context.Context, e *env, call func(context.Context) (T, error)) (wait func() (T, error)) {
	e.Helper()
	var value T
	before := queued(e)
	done := harness.Go(func() (err error) {
		value, err = call(ctx)
		return err
	})
	e.AwaitInProcess("the call is queued", func() bool { return queued(e) > before })
	return func() (T, error) {
		err := done()
		return value, err
	}
}

// A gate stops a callback until it is opened.
type gate struct {
	reached, opened chan struct{}
	once            sync.Once
}

func newGate() *gate { return &gate{reached: make(chan struct{}), opened: make(chan struct{})} }

func (g *gate) pass() {
	g.once.Do(func() { close(g.reached) })
	<-g.opened
}

func (g *gate) open() { close(g.opened) }

type modifier[R, K any] interface {
	Modify(ctx context.Context, key K, change func(*R) error, opts ...retry.Option) (R, error)
}

// occupy takes a row's turn with a call that writes nothing and locks nothing.
// Until it is released others queue, for however slow the machine is.
func occupy[R, K any](e *env, rows modifier[R, K], key K) (release func()) {
	handle.Unwrap[txn.Pool](e.Runner).MaxQueueWait = time.Hour
	g := newGate()
	wait := harness.Go(func() error { return errorOf(rows.Modify(e.Ctx, key, func(*R) error { g.pass(); return errOwn })) })
	<-g.reached
	return func() {
		g.open()
		require.ErrorIs(e, wait(), errOwn)
	}
}

func modifying[R, K any](rows modifier[R, K], key K, change func(*R) error, opts ...retry.Option) func(context.Context) (R, error) {
	return func(ctx context.Context) (R, error) { return rows.Modify(ctx, key, change, opts...) }
}

func TestCallsOnARowTakeTurnsWithoutAConnectionOrARetry(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Accounts(2)
		release := occupy(e, e.Lab.Accounts, 1)
		var runs atomic.Int64
		var waits []func() (lab.Account, error)
		for range 40 {
			// Another store on the runner shares the queue.
			waits = append(waits, enqueue(e.Ctx, e, modifying(lab.New(e.Runner).Accounts, 1, func(a *lab.Account) error { runs.Add(1); return deposit(1)(a) })))
		}
		require.Equal(e, 1, e.DB.Stats().InUse)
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
		release, g := occupy(e, e.Lab.Accounts, 1), newGate()
		first := enqueue(e.Ctx, e, modifying(e.Lab.Accounts, 1, deposit(1)))
		second := enqueue(e.Ctx, e, modifying(e.Lab.Accounts, 1, func(a *lab.Account) error { g.pass(); return deposit(10)(a) }))
		release()
		<-g.reached
		must(e.Lab.Accounts.AddBalance(e.Ctx, 1, 100))(e)
		g.open()
		require.Equal(e, []int64{1, 111}, []int64{must(first())(e).Balance, must(second())(e).Balance})
	})
}

func TestAWaitInTheQueueEnds(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Accounts(1)
		release := occupy(e, e.Lab.Accounts, 1)
		defer release()

		ctx, cancel := context.WithCancel(e.Ctx)
		cancelled := enqueue(ctx, e, modifying(e.Lab.Accounts, 1, deposit(100)))
		cancel()
		require.ErrorIs(e, errorOf(cancelled()), context.Canceled)
		require.ErrorIs(e, errorOf(e.Lab.Accounts.Modify(e.Ctx, 1, deposit(100), retry.LockTimeout(time.Millisecond))), sqlock.ErrLocked)
	})
}

func TestACallbackThatWaitsForItsOwnRowIsOvertaken(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Accounts(1)
		handle.Unwrap[txn.Pool](e.Runner).MaxQueueWait = 10 * time.Millisecond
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
		defer occupy(e, accounts, 1)()
		e.Must(e.Runner.Do(e.Ctx, func(ctx context.Context, _ *retry.Tx) error {
			return errors.Join(errorOf(accounts.Modify(ctx, 1, deposit(1))), errorOf(accounts.AddBalance(ctx, 1, 1)))
		}))
		require.EqualValues(e, 2, account(e, 1).Balance)
	})
}

func TestAPanicInItsTurnFreesTheQueue(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Accounts(1)
		release := occupy(e, e.Lab.Accounts, 1)
		panicked := enqueue(e.Ctx, e, recovering(modifying(e.Lab.Accounts, 1, func(*lab.Account) error { panic(errOwn) })))
		after := enqueue(e.Ctx, e, modifying(e.Lab.Accounts, 1, deposit(1)))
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
