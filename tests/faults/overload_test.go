package faults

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
	"github.com/sqlock/sqlock/tests/lab/gen/combined"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
)

func TestOthersGoOnWithoutACallbackThatIsOverdue(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Accounts(1)
		accounts, total := combined.New(e.Runner).Accounts, int64(0)
		adding := func(ctx context.Context) (int64, error) { return accounts.AddBalance(ctx, 1, 1) }
		for _, inBatch := range []bool{false, true} {
			for _, expires := range []bool{true, false} {
				ctx, cancel := context.WithCancel(e.Ctx)
				stall := harness.NewGate()
				slow := func(ctx context.Context) (lab.Account, error) {
					return accounts.Modify(ctx, 1, func(a *lab.Account) error { stall.Pass(); a.Balance += 100; return nil })
				}
				var waitForSlow func() error
				if inBatch {
					release := harness.OccupyBriefly(e.Ctx, e, accounts, 1)
					wait := harness.Enqueue(ctx, e, slow)
					waitForSlow = func() error { return errorOf(wait()) }
					release()
				} else {
					waitForSlow = harness.Go(func() error { return errorOf(slow(ctx)) })
				}
				<-stall.Reached
				if expires {
					cancel()
				}
				var ended atomic.Bool
				others := harness.Go(func() error {
					defer ended.Store(true)
					return errors.Join(harness.Together(3, func(int) error { return errorOf(adding(e.Ctx)) })...)
				})
				e.AwaitInProcess("the others have ended", ended.Load)
				stall.Open()
				e.Must(others())
				if total += 3; expires {
					require.ErrorIs(e, waitForSlow(), context.Canceled)
				} else {
					e.Must(waitForSlow())
					total += 100
				}
				cancel()
				require.Equal(e, total, e.Int("SELECT balance FROM accounts"))
			}
		}
	})
}

func TestCallersWhoGiveUpLeaveNoCrowdOnTheServer(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		const poolSize = 4
		e.Accounts(1)
		e.LimitPool(poolSize)
		holder := e.Hold(harness.Touch(1))
		var done atomic.Bool
		callers := harness.Go(func() error {
			defer done.Store(true)
			harness.Together(400, func(i int) error {
				for range 8 {
					ctx, cancel := context.WithTimeout(e.Ctx, time.Duration(50+i/4)*time.Millisecond)
					_ = e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error { return errorOf(tx.ExecContext(ctx, harness.Touch(1))) })
					cancel()
				}
				return nil
			})
			return nil
		})
		most := int64(0)
		e.Await("the callers have given up", func() bool {
			most = max(most, e.Waiters())
			return done.Load()
		})
		e.Must(callers())
		require.Positive(e, most)
		require.LessOrEqual(e, most, int64(3*poolSize))
		e.AwaitWaiters(0)
		e.Must(holder.Rollback())
	})
}

func TestACrowdOnOneRowLeavesThePoolToOthers(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		const crowd, poolSize = 300, 8
		e.Accounts(2)
		e.LimitPool(poolSize)
		// Turns soon become overdue, as they would after 2 s.
		e.SetTurn(10 * time.Millisecond)
		holder := e.Hold(harness.Touch(1))
		modify := func() error { return errorOf(e.Lab.Accounts.Modify(e.Ctx, 1, addOne)) }
		// A turn that becomes overdue in its callback lets one more call in, and a busy machine can cause
		// that. So the Modify calls that may wait at the server get there before anybody queues behind them.
		first := harness.Go(modify)
		e.AwaitWaiters(1)
		second := harness.Go(modify)
		e.AwaitWaiters(2)
		callers := harness.Go(func() error {
			return errors.Join(harness.Together(crowd-2, func(i int) error {
				if i%2 == 0 {
					return errorOf(e.Lab.Accounts.AddBalance(e.Ctx, 1, 1))
				}
				return modify()
			})...)
		})
		const atServer = poolSize/2 + poolSize/4
		e.AwaitWaiters(atServer)
		e.AwaitInProcess("the rest wait in the process", func() bool { return e.Queued() == crowd-atServer })
		for range 50 {
			e.Must(errorOf(e.Lab.Accounts.Modify(e.Ctx, 2, addOne)))
		}
		require.EqualValues(e, atServer, e.Waiters())
		e.Must(errors.Join(holder.Rollback(), first(), second(), callers()))
		require.EqualValues(e, crowd, e.Int("SELECT balance FROM accounts WHERE id = 1"))
	})
}

func TestOneCallsSlowStatementDoesNotHoldUpTheCallsBeforeIt(t *testing.T) {
	harness.On(t, harness.Only(harness.Plain, sqlock.PostgreSQL), func(e *env) {
		e.Accounts(1)
		e.Alter(`CREATE FUNCTION allowed(owner text) RETURNS boolean LANGUAGE sql AS $$ SELECT owner = '' OR pg_advisory_xact_lock(1) IS NOT NULL $$;
			ALTER TABLE accounts ADD CHECK (allowed(owner))`)
		holder, accounts := e.Hold("SELECT pg_advisory_xact_lock(1)"), combined.New(e.Runner).Accounts
		soon, cancel := context.WithTimeout(e.Ctx, 5*time.Second)
		defer cancel()
		release := harness.OccupyBriefly(e.Ctx, e, accounts, 1)
		innocent := harness.Enqueue(soon, e, func(ctx context.Context) (int64, error) { return accounts.AddBalance(ctx, 1, 1) })
		slow := harness.Enqueue(e.Ctx, e, func(ctx context.Context) (lab.Account, error) {
			return accounts.Modify(ctx, 1, func(a *lab.Account) error { a.Owner = "Ann"; return nil })
		})
		release()
		e.Must(errorOf(innocent()))
		e.Must(errors.Join(holder.Rollback(), errorOf(slow())))
	})
}
