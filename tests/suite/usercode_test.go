package suite

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"log/slog"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/observe"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/hostile"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/lab/money"
)

// ways are those in which users' code can fail to return.
var ways = map[string]func(){"panic": func() { panic(errOwn) }, "Goexit": runtime.Goexit}

// survive runs a call on a goroutine of its own, and reports whether it returned.
func survive(call func()) (returned bool) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() { _ = recover() }()
		call()
		returned = true
	}()
	<-done
	return returned
}

type observerFunc func()

func (o observerFunc) Start(ctx context.Context) context.Context { o(); return ctx }
func (o observerFunc) Observe(context.Context, observe.Event)    { o() }

type batchObserver func()

func (batchObserver) Start(ctx context.Context) context.Context { return ctx }

func (o batchObserver) Observe(_ context.Context, event observe.Event) {
	if event.Kind == observe.Batch {
		o()
	}
}

func TestAnObserverCannotChangeAnOutcome(t *testing.T) {
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(io.Discard, nil)))
	harness.On(t, harness.Plain, func(e *env) {
		e.Accounts(1)
		stall := harness.NewGate()
		defer stall.Open()
		total := int64(0)
		for _, misbehave := range []func(){ways["panic"], ways["Goexit"], stall.Pass} {
			for _, observer := range []observe.Observer{batchObserver(misbehave), observerFunc(misbehave)} {
				e.Use(retry.Config{Observer: observer})
				_, errs := lineUp(e, combining(e), deposit(1), deposit(1), deposit(1))
				e.Must(errors.Join(errors.Join(errs...), errorOf(e.Lab.Accounts.AddBalance(e.Ctx, 1, 1))))
				total += 4
				require.Equal(e, total, account(e, 1).Balance)
			}
		}
	})
}

type valuerFunc func()

func (v valuerFunc) Value() (driver.Value, error) { v(); return int64(1), nil }

var askers = map[string]func(ctx context.Context, tx *retry.Tx, query string, arg any){
	"Exec": func(ctx context.Context, tx *retry.Tx, query string, arg any) { _, _ = tx.ExecContext(ctx, query, arg) },
	"Query": func(ctx context.Context, tx *retry.Tx, query string, arg any) {
		_ = drain(tx.QueryContext(ctx, query, arg))
	},
	"QueryRow": func(ctx context.Context, tx *retry.Tx, query string, arg any) { tx.QueryRowContext(ctx, query, arg) },
}

func TestAValuerThatDoesNotReturnFreesTheLocksAndTheConnection(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		query := e.SQL("SELECT id FROM accounts WHERE id = ?")
		for name, ask := range askers {
			run := func(ctx context.Context, misbehave func()) error {
				return e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
					e.Exec(tx, harness.Touch(1))
					ask(ctx, tx, query, valuerFunc(misbehave))
					return nil
				})
			}
			for way, misbehave := range ways {
				require.False(e, survive(func() { _ = run(e.Ctx, misbehave) }))
				require.False(e, e.AccountIsLocked(1), "%s in %s", way, name)
			}
			ctx, cancel := context.WithCancel(e.Ctx)
			stall := harness.NewGate()
			wait := harness.Go(func() error { return run(ctx, stall.Pass) })
			<-stall.Reached
			cancel()
			e.Await("the lock is free", func() bool { return !e.AccountIsLocked(1) })
			stall.Open()
			require.ErrorIs(e, wait(), context.Canceled)
		}
		require.False(e, survive(func() { e.Runner.QueryRowContext(e.Ctx, query, valuerFunc(ways["panic"])) }))
		require.Zero(e, account(e, 1).Balance)
	})
}

func TestAScannerThatDoesNotReturnFailsOnlyItsOwnCall(t *testing.T) {
	// The purse starts at 100.01, and only the guilty calls ever make these amounts.
	money.Traps.Store(&map[int64]func(){666: ways["panic"], 667: ways["Goexit"]})
	defer money.Traps.Store(nil)
	harness.On(t, harness.Plain, func(e *env) {
		purses := hostileStore(e).Purses
		for _, cents := range []int64{666, 667} {
			spoil := func(p *hostile.Purse) error { p.Balance = money.Cents(cents); return nil }
			keepsTransaction := retry.MaxAttempts(2) // A write that commits by itself is scanned afterwards.
			require.False(e, survive(func() { _, _ = purses.Modify(e.Ctx, 1, spoil, keepsTransaction) }))
			require.False(e, survive(func() { _, _ = purses.Insert(e.Ctx, hostile.InsertPurseParams{ID: 2, Balance: money.Cents(cents)}) }))
			require.False(e, e.IsLocked("SELECT * FROM purses"))

			release := harness.Occupy(e, purses, 1)
			before := harness.Enqueue(e.Ctx, e, modifying(purses, 1, spend(1)))
			guilty := harness.Enqueue(e.Ctx, e, func(ctx context.Context) (bool, error) {
				return survive(func() { _, _ = purses.Modify(ctx, 1, spoil) }), nil
			})
			after := harness.Enqueue(e.Ctx, e, modifying(purses, 1, spend(1)))
			release()
			require.False(e, must(guilty())(e))
			e.Must(errors.Join(errorOf(before()), errorOf(after())))
		}
		require.EqualValues(e, 9997, e.Int("SELECT ROUND(SUM(balance) * 100) FROM purses"))
	})
}

func TestAHookThatDoesNotReturnLeavesTheCommitAndTheOtherHooks(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		for way, misbehave := range ways {
			ran := false
			require.False(e, survive(func() {
				_ = e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error {
					tx.AfterCommit(func(context.Context) { misbehave() })
					tx.AfterCommit(func(context.Context) { ran = true })
					return e.Audit(ctx, tx, way)
				})
			}))
			require.True(e, ran)
		}
		require.Len(e, e.Audits(), len(ways))
	})
}

func TestBeginAndItsHooksCannotChangeASharedOutcome(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Accounts(1)
		total := int64(0)
		for _, misbehave := range ways {
			for _, inHook := range []bool{false, true} {
				var begun atomic.Int64
				hooked := make(chan error, 1)
				e.Use(retry.Config{Partition: harness.TenantOf, Begin: func(_ context.Context, tx *retry.Tx) error {
					switch isBatch := begun.Add(1) == 2; {
					case isBatch && inHook:
						tx.AfterCommit(func(ctx context.Context) { hooked <- ctx.Err(); misbehave() })
					case isBatch:
						misbehave()
					}
					return nil
				}})
				_, errs := lineUp[lab.Account](e, combining(e), deposit(1), deposit(1))
				e.Must(errors.Join(errs...))
				if inHook {
					e.Must(<-hooked)
				}
				total += 2
				require.Equal(e, total, account(e, 1).Balance)
			}
		}
	})
}
