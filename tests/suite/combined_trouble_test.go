package suite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/observe"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/books"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/load"
	"github.com/sqlock/sqlock/tests/proxy"
)

func holdFund(id int) string { return fmt.Sprintf("SELECT * FROM funds WHERE id = %d FOR UPDATE", id) }

func TestAHeldRowDelaysOnlyTheCombinedCallsThatNameIt(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, harness.Plain, func(e *env) {
		counter := withFunds(e, 5)
		holder := e.Hold(holdFund(5))
		held := func(reference string, opts ...retry.Option) combinedCall {
			return paying(load.Payment{Reference: reference, From: 1, To: 5, Units: 1}, append(opts, retry.IdempotencyKey(reference))...)
		}
		// No limit of a batch's can run out in this test, so whatever returns has not waited for the row.
		release := occupyLane(e)
		waits := enqueueAll(e, append([]combinedCall{held("a"), held("b")}, payments(8, 4)...))
		release()
		e.Must(errors.Join(awaitAll(waits[2:])...))
		require.EqualValues(e, 2, counter.commits.Load())
		e.AwaitWaiters(1)

		e.Must(load.NthPayment(8, 4).Make(e.Ctx, e.Runner))
		require.ErrorIs(e, held("c", retry.LockTimeout(time.Millisecond)).run(e.Ctx, e), sqlock.ErrLocked)
		e.Must(holder.Rollback())
		e.Must(errors.Join(awaitAll(waits[:2])...))
		require.EqualValues(e, 11, load.Audit(e))
	})
}

func TestACombinedCallThatWaitsForARowCanBeCancelledOrTimeOut(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		withFunds(e, 2)
		holder, p := e.Hold(holdFund(2)), load.Payment{Reference: "a", From: 1, To: 2, Units: 1}
		require.ErrorIs(e, p.Make(e.Ctx, e.Runner, retry.IdempotencyKey("a"), retry.LockTimeout(200*time.Millisecond)), sqlock.ErrLocked)
		e.AwaitWaiters(0)

		ctx, cancel := context.WithCancel(e.Ctx)
		wait := harness.Go(func() error { return p.Make(ctx, e.Runner, retry.IdempotencyKey("a")) })
		e.AwaitWaiters(1)
		cancel()
		require.ErrorIs(e, wait(), context.Canceled)
		e.AwaitWaiters(0)
		e.Must(holder.Rollback())
		e.Must(p.Make(e.Ctx, e.Runner, retry.IdempotencyKey("a")))
		require.EqualValues(e, 1, load.Audit(e))
	})
}

func TestAHeldKeyOrUniqueValueDoesNotStopTheOtherCombinedCalls(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		withFunds(e, 5)
		holding := harness.NewGate()
		holder := harness.Go(func() error {
			return books.New(e.Runner).Tx(e.Ctx, func(ctx context.Context, tx *books.Tx) error {
				_, err := tx.Transfers.Insert(ctx, books.InsertTransferParams{Reference: "held", Amount: "0"})
				holding.Pass()
				return errors.Join(err, errOwn)
			}, retry.IdempotencyKey("held"))
		})
		<-holding.Reached
		byKey := paying(load.NthPayment(100, 4), retry.IdempotencyKey("held"))
		byValue := onFunds(func(tx *books.CombinedTx) error {
			tx.Transfers.InsertThen(books.InsertTransferParams{Reference: "held", Amount: "0"}, func(books.Transfer) error { return errOwn })
			return nil
		}, 5)
		var stuck []func() error
		for i, c := range []combinedCall{byKey, byValue} {
			release := occupyLane(e)
			e.SetTurn(2 * time.Second)
			waits := enqueueAll(e, append([]combinedCall{c}, payments(8, 4)[4*i:][:4]...))
			release()
			e.Must(errors.Join(awaitAll(waits[1:])...))
			stuck = append(stuck, waits[0])
		}
		holding.Open()
		require.ErrorIs(e, holder(), errOwn)
		e.Must(stuck[0]())
		require.ErrorIs(e, stuck[1](), errOwn)
		require.EqualValues(e, 9, load.Audit(e))
	})
}

func TestABatchThatMeetsTheServersLockTimeoutIsNotHalved(t *testing.T) {
	harness.On(t, harness.Only(harness.Plain, sqlock.PostgreSQL), func(e *env) {
		counter := withFunds(e, 5)
		e.Use(retry.Config{
			Observer:  counter,
			Partition: func(context.Context) string { return "" },
			Begin: func(ctx context.Context, tx *retry.Tx) error {
				return errorOf(tx.ExecContext(ctx, "SET LOCAL lock_timeout = '250ms'"))
			},
		})
		holder := e.Hold("INSERT INTO transfers (reference, amount) VALUES ('held', 0)")
		release := occupyLane(e)
		stuck := onFunds(func(tx *books.CombinedTx) error {
			tx.Transfers.Insert(books.InsertTransferParams{Reference: "held", Amount: "0"})
			return nil
		}, 5)
		// Each of these has its own row, so nothing else can time out.
		calls := []combinedCall{stuck}
		for id := int64(1); id < 5; id++ {
			calls = append(calls, onFunds(func(tx *books.CombinedTx) error { return errorOf(tx.Funds.AddMoves(id, 1)) }, id))
		}
		waits := enqueueAll(e, calls)
		release()
		require.ErrorIs(e, waits[0](), sqlock.ErrLocked)
		e.Must(errors.Join(append(awaitAll(waits[1:]), holder.Rollback())...))
		require.EqualValues(e, []int64{1, 4}, []int64{counter.failedBatches.Load(), e.Int("SELECT sum(moves) FROM funds")})
	})
}

func TestNobodyWaitsForAnOverdueCombinedCallback(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		withFunds(e, 4)
		stalled, p := harness.NewGate(), load.NthPayment(100, 4)
		slow := harness.Go(func() error {
			return combinedCall{keys: p.Keys(), fn: func(tx *books.CombinedTx) error { defer stalled.Pass(); return p.In(tx) }}.run(e.Ctx, e)
		})
		<-stalled.Reached
		e.Must(errors.Join(harness.Together(8, func(i int) error { return load.NthPayment(int64(i), 4).Make(e.Ctx, e.Runner) })...))
		stalled.Open()
		e.Must(slow())
		require.EqualValues(e, 9, load.Audit(e))
	})
}

func TestWhenACombinedCallWithdrawsThoseThatSawItsChangeRunAgain(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		withFunds(e, 2)
		ctx, withdraw := context.WithCancel(e.Ctx)
		release := occupyLane(e)
		lending := harness.Enqueue(ctx, e, func(ctx context.Context) (any, error) {
			return nil, load.Payment{Reference: "loan", From: 1, To: 2, Units: 50}.Make(ctx, e.Runner, retry.IdempotencyKey("loan"))
		})
		waits := enqueueAll(e, []combinedCall{
			paying(load.Payment{Reference: "spend", From: 2, To: 1, Units: 120}),
			onFunds(func(*books.CombinedTx) error { withdraw(); return nil }, 1),
		})
		release()
		require.ErrorIs(e, errorOf(lending()), context.Canceled)
		require.ErrorIs(e, waits[0](), sqlock.ErrCondition)
		e.Must(waits[1]())
		require.Zero(e, load.Audit(e)+e.Int("SELECT count(*) FROM sqlock_ledger"))
	})
}

func TestCallsThatTheServerRefusesCostTheRestOfTheirBatchFewCommits(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, harness.Plain, func(e *env) {
		counter := withFunds(e, 50)
		e.Must(load.NthPayment(1000, 50).Make(e.Ctx, e.Runner))
		calls := payments(100, 50)
		calls[20], calls[21], calls[70] = paying(load.NthPayment(1000, 50)), calls[5], calls[69]
		counter.commits.Store(0)
		errs := inOneBatch(e, calls...)
		require.Equal(e, []int{97, 3}, []int{count(errs, nil), count(errs, sqlock.ErrExists)})
		require.LessOrEqual(e, counter.commits.Load(), int64(8))
		require.EqualValues(e, 98, load.Audit(e))
	})
}

func TestADeferredConstraintFailsOnlyItsOwnCombinedCall(t *testing.T) {
	harness.On(t, postgresTargets, func(e *env) {
		withFunds(e, 8)
		e.Alter("ALTER TABLE transfers DROP CONSTRAINT transfers_reference_key, ADD UNIQUE (reference) INITIALLY DEFERRED")
		calls := payments(16, 8)
		calls[11] = calls[2]
		errs := inOneBatch(e, calls...)
		require.ErrorIs(e, errs[11], sqlock.ErrExists)
		require.EqualValues(e, []int64{15, 15}, []int64{int64(count(errs, nil)), load.Audit(e)})
	})
}

func TestALostSharedCommitIsSettledByTheLedgerOrByAnyCallsKey(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, harness.Plain, func(e *env) {
		withFunds(e, 4)
		var n int64
		for _, fault := range []proxy.Fault{proxy.CutAfter, proxy.CutBefore} {
			for _, settler := range []string{"ledger", "key", "nothing"} {
				p, before := e.ThroughProxy(retry.Config{Ledger: settler == "ledger"}), load.Audit(e)
				calls := []combinedCall{paying(load.NthPayment(n, 4)), paying(load.NthPayment(n+1, 4)), paying(load.Payment{From: 1, To: 2, Units: 1000})}
				if n += 2; settler == "key" {
					calls[1].opts = []retry.Option{retry.IdempotencyKey(fmt.Sprint(n))}
				}
				var posted atomic.Bool
				p.Set(proxy.Once(func(sent []byte) bool {
					posted.CompareAndSwap(false, proxy.Has("postings")(sent))
					return posted.Load() && proxy.IsCommit(sent)
				}, fault, nil))
				errs := inOneBatch(e, calls...)
				require.ErrorIs(e, errs[2], sqlock.ErrCondition)
				outcome, applied := error(nil), int64(2)
				if settler == "nothing" {
					outcome = sqlock.ErrCommitUnknown
				}
				if settler == "nothing" && fault == proxy.CutBefore {
					applied = 0
				}
				require.Equal(e, []int64{2, applied}, []int64{int64(count(errs, outcome)), load.Audit(e) - before}, "%v, %s: %v", fault, settler, errs)
			}
		}
	})
}

// retryCounter counts the attempts that met a conflict, such as a deadlock.
type retryCounter struct{ conflicts atomic.Int64 }

func (*retryCounter) Start(ctx context.Context) context.Context { return ctx }

func (r *retryCounter) Observe(_ context.Context, event observe.Event) {
	if event.Kind == observe.Attempt && event.Outcome == observe.Conflict {
		r.conflicts.Add(1)
	}
}

func TestServicesWithOverlappingKeysNeitherDeadlockNorStarveBesideLockMany(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		const services, callers, each, funds = 4, 6, 12, 12
		withFunds(e, funds)
		retries := new(retryCounter)
		var runners []*retry.Runner
		for range services {
			runners = append(runners, e.RunnerOn(e.DB, retry.Config{Observer: retries}))
		}
		var paid atomic.Int64
		e.Must(errors.Join(harness.Together(services*callers, func(i int) error {
			runner := runners[i%services]
			for n := int64(i * each); n < int64((i+1)*each); n++ {
				p := load.NthPayment(n, funds)
				var err error
				switch i / services {
				case 0:
					err = books.New(runner).Tx(e.Ctx, func(ctx context.Context, tx *books.Tx) error {
						return errorOf(tx.Funds.LockMany(ctx, []int64{p.To, n%funds + 1, p.From, n % 2}))
					})
				case 1:
					err = onFunds(func(tx *books.CombinedTx) error {
						return errors.Join(errorOf(tx.Funds.AddMoves(p.From, 1)), errorOf(tx.Funds.AddMoves(p.To, 1)))
					}, p.From, p.To).runOn(e.Ctx, runner)
				default:
					err = p.Make(e.Ctx, runner, retry.IdempotencyKey(p.Reference))
					paid.Add(1)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})...))
		require.Equal(e, []int64{paid.Load(), 2 * services * each}, []int64{load.Audit(e), e.Int("SELECT sum(moves) FROM funds")})
		if e.Dialect != sqlock.MariaDB { // It looks for a deadlock even as it skips a row, and so can report one that never was.
			require.Zero(e, retries.conflicts.Load())
		}
	})
}

func TestTenThousandCombinedCallersStayWithinEveryLimit(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, forVolume(t, harness.Standard(harness.Plain)), func(e *env) {
		callers, funds := 10_000, 6000
		if e.SQLite() && !harness.Thorough() {
			callers, funds = 1_500, 900 // The race detector makes it slow.
		}
		counter := withFunds(e, funds)
		e.SetTurn(time.Hour) // Under the race detector a reply can wait seconds behind so many goroutines, and the batch would be taken for stuck.
		e.Must(errors.Join(harness.Together(callers, func(i int) error {
			p := load.NthPayment(int64(i), int64(funds))
			return p.Make(e.Ctx, e.Runner, retry.IdempotencyKey(p.Reference))
		})...))
		require.EqualValues(e, []int64{int64(callers), int64(callers)}, []int64{load.Audit(e), counter.combined.Load()}, "no batch may have failed: %v", counter)
		require.LessOrEqual(e, counter.largest.Load(), int64(1024))
	})
}

func TestCallsOnDifferentRowsShareACommitOnlyUnderCombineTable(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		const halfThePool, more = 12, 8
		counter := withFunds(e, halfThePool+more)
		e.Accounts(halfThePool + more)
		e.SetTurn(time.Hour)
		// Each call stays in its callback, or in a queue, until all have come.
		crowd := func(modify func(id int64, pass func()) error) {
			gate := harness.NewGate()
			var entered atomic.Int64
			var waits []func() error
			for id := int64(1); id <= halfThePool+more; id++ {
				waits = append(waits, harness.Go(func() error { return modify(id, func() { entered.Add(1); gate.Pass() }) }))
				e.AwaitInProcess("the call has come", func() bool { return entered.Load()+int64(e.Queued()) == id && entered.Load() >= min(id, halfThePool+1) })
			}
			gate.Open()
			e.Must(errors.Join(awaitAll(waits)...))
		}
		crowd(func(id int64, pass func()) error {
			return errorOf(combining(e).Modify(e.Ctx, id, func(a *lab.Account) error { pass(); return deposit(1)(a) }))
		})
		require.Zero(e, counter.combined.Load())
		crowd(func(id int64, pass func()) error {
			return errorOf(books.New(e.Runner).Funds.Modify(e.Ctx, id, func(f *books.Fund) error { pass(); f.Moves++; return nil }))
		})
		require.EqualValues(e, []int64{more, halfThePool + more}, []int64{counter.combined.Load(), e.Int("SELECT count(*) FROM funds WHERE moves = 1 AND version = 2")})
	})
}

func TestARepeatedKeyIsAnsweredThoughItsRowIsHeld(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Install()
		e.Accounts(1)
		accounts, key := combining(e), retry.IdempotencyKey("a")
		must(accounts.AddBalance(e.Ctx, 1, 1, key))(e)
		p := e.ThroughProxy(retry.Config{})
		accounts = combining(e)
		release := harness.Occupy(e, accounts, 1)
		repeated := harness.Enqueue(e.Ctx, e, modifying(accounts, 1, deposit(1), key))
		holder, asking := e.Hold(harness.Touch(1)), harness.NewGate()
		p.Set(proxy.Once(proxy.Has("sqlock_ledger"), proxy.Delay, asking.Pass))
		release()
		<-asking.Reached
		later := harness.Enqueue(e.Ctx, e, modifying(accounts, 1, deposit(10)))
		asking.Open()
		require.ErrorIs(e, errorOf(repeated()), sqlock.ErrAlreadyApplied)
		e.Must(holder.Rollback())
		require.EqualValues(e, 11, must(later())(e).Balance)
	})
}

func TestALockTimeoutDoesNotRunWhileACallWaitsBehindStrangers(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		withFunds(e, 2)
		release := occupyLane(e)
		waits := enqueueAll(e, []combinedCall{paying(load.NthPayment(0, 2), retry.LockTimeout(time.Nanosecond))})
		release()
		e.Must(waits[0]())
	})
}

func TestCombinedCallsThatWaitSinglyLeaveTheirOtherRowsAlone(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		withFunds(e, 10)
		holder, single := e.Hold(holdFund(2)), onFunds(func(*books.CombinedTx) error { return nil }, 2, 10)
		single.opts = []retry.Option{retry.Isolation(sql.LevelReadCommitted)}
		wait := harness.Go(func() error {
			return errors.Join(harness.Together(30, func(int) error { return single.run(e.Ctx, e) })...)
		})
		e.AwaitInProcess("half the pool waits at the server", func() bool { return e.Queued() == 30-12 })
		must(books.New(e.Runner).Funds.Update(e.Ctx, fund(e, 10)))(e)
		other := combinedCall{books.CombinedKeys{Funds: []int64{3, 10}}, single.fn, single.opts}
		e.Must(errors.Join(other.run(e.Ctx, e), holder.Rollback(), wait()))
	})
}

func TestAParentThatIsHeldUnderADeferredKeyDoesNotStopTheOtherCombinedCalls(t *testing.T) {
	harness.On(t, harness.Only(harness.Plain, sqlock.PostgreSQL), func(e *env) {
		withFunds(e, 3)
		e.Alter("ALTER TABLE postings ADD FOREIGN KEY (fund_id) REFERENCES funds (id) INITIALLY DEFERRED")
		holder, release := e.Hold(holdFund(3)), occupyLane(e)
		e.SetTurn(time.Second)
		waits := enqueueAll(e, []combinedCall{
			onFunds(func(tx *books.CombinedTx) error {
				tx.Postings.Insert(books.InsertPostingParams{FundID: 3, Amount: "0", Balance: "0"})
				return nil
			}, 2),
			onFunds(func(tx *books.CombinedTx) error { return errorOf(tx.Funds.AddMoves(1, 1)) }, 1),
		})
		release()
		e.Must(errors.Join(waits[1](), holder.Rollback(), waits[0]()))
	})
}

func TestTheHooksOfCombinedCallsThatRanSinglyHoldUpNobody(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		const callers = 30 // More than may go to the server at once.
		withFunds(e, 1)
		e.SetTurn(time.Hour)
		var inHooks atomic.Int64
		gate := harness.NewGate()
		single := onFunds(func(tx *books.CombinedTx) error {
			tx.AfterCommit(func(context.Context) { inHooks.Add(1); gate.Pass() })
			return nil
		}, 1)
		single.opts = []retry.Option{retry.Isolation(sql.LevelReadCommitted)}
		wait := harness.Go(func() error {
			return errors.Join(harness.Together(callers, func(int) error { return single.run(e.Ctx, e) })...)
		})
		e.AwaitInProcess("every call is in its hook", func() bool { return inHooks.Load() == callers })
		gate.Open()
		e.Must(wait())
	})
}

func TestLockTimeoutBoundsHowLongACallThatWaitsForAUniqueValueKeepsASharedRow(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		withFunds(e, 1)
		referring := func(reference string) combinedCall {
			return onFunds(func(tx *books.CombinedTx) error {
				_, err := tx.Funds.AddMoves(1, 1)
				tx.Transfers.Insert(books.InsertTransferParams{Reference: reference, Amount: "0"})
				return err
			}, 1)
		}
		holder := e.Hold("INSERT INTO transfers (reference, amount) VALUES ('held', 0)")
		stuck := referring("held")
		stuck.opts = []retry.Option{retry.LockTimeout(time.Second)}
		wait := harness.Go(func() error { return stuck.run(e.Ctx, e) })
		e.AwaitWaiters(1)
		e.Must(referring("free").run(e.Ctx, e))
		require.ErrorIs(e, wait(), sqlock.ErrLocked)
		e.Must(holder.Rollback())
		require.EqualValues(e, 1, e.Int("SELECT sum(moves) FROM funds"))
	})
}
