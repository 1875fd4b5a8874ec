package suite

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/observe"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/hostile"
	"github.com/sqlock/sqlock/tests/lab/gen/hostileuntriggered"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/lab/gen/untriggered"
	"github.com/sqlock/sqlock/tests/lab/money"
	"github.com/sqlock/sqlock/tests/proxy"
)

// A wire counts what a runner with one connection sends, and can strike one message.
type wire struct {
	*proxy.Proxy
	begins atomic.Int64
}

func newWire(e *env, config retry.Config) *wire {
	w := &wire{Proxy: e.ThroughProxy(config)}
	e.LimitPool(1)
	w.strike(0, proxy.None, nil)
	return w
}

// strike has the nth message from now meet a fault.
func (w *wire) strike(n int64, fault proxy.Fault, hold func()) {
	var sent atomic.Int64
	w.Set(&proxy.Rule{Hold: hold, Choose: func(message []byte) proxy.Fault {
		if proxy.IsBegin(message) {
			w.begins.Add(1)
		}
		if sent.Add(1) == n {
			return fault
		}
		return proxy.None
	}})
}

// warmUp repeats a call until it needs no transaction, and returns how many messages it then takes.
func (w *wire) warmUp(e *env, call func(context.Context) error) (messages int64) {
	e.AwaitInProcess("the call does without a transaction", func() bool {
		begins, sends := w.begins.Load(), w.Sends.Load()
		e.Must(call(e.Ctx))
		messages = w.Sends.Load() - sends
		return w.begins.Load() == begins && messages <= 2
	})
	return messages
}

// loneWrites returns calls that add 1 to the first account, and need no transaction on this server.
func loneWrites(e *env) map[string]func(context.Context) error {
	calls := map[string]func(context.Context) error{"Modify with no_triggers": func(ctx context.Context) error {
		return errorOf(untriggered.New(e.Runner).Accounts.Modify(ctx, 1, func(a *untriggered.Account) error { a.Balance++; return nil }))
	}}
	if e.Postgres() {
		calls["Modify"] = func(ctx context.Context) error { return errorOf(e.Lab.Accounts.Modify(ctx, 1, deposit(1))) }
		calls["AddX"] = func(ctx context.Context) error { return errorOf(e.Lab.Accounts.AddBalance(ctx, 1, 1)) }
		calls["Patch"] = func(ctx context.Context) error {
			return errorOf(e.Lab.Accounts.Patch(ctx, 1, lab.AccountColumns.Balance.AtLeast(0), lab.AccountColumns.Balance.Add(1)))
		}
	}
	return calls
}

// oneMessageEach has the targets on which a cached statement is one message.
func oneMessageEach() []harness.Target {
	return append(harness.OnDrivers(withShortcuts(), "postgres", "mysql"), harness.Direct(harness.NativeOnly(withShortcuts()))...)
}

// withShortcuts returns targets on which a write can do without a transaction. Behind a pooler, lib/pq needs a setting for that.
func withShortcuts() []harness.Target {
	targets := slices.Clone(harness.Plain)
	for i, target := range targets {
		if target.Pooled && target.Driver == "postgres" {
			targets[i].Settings = []string{"binary_parameters=yes"}
		}
	}
	return targets
}

func settledBalance(e *env) int64 {
	return e.Int("SELECT balance FROM accounts WHERE id = 1 FOR UPDATE")
}

func TestAWriteWithNoTransactionIsSentOnceAndUnknownIfItsReplyIsLost(t *testing.T) {
	harness.On(t, oneMessageEach(), func(e *env) {
		e.Accounts(1)
		w := newWire(e, retry.Config{})
		for name, call := range loneWrites(e) {
			for fault, applied := range map[proxy.Fault]int64{proxy.CutBefore: 0, proxy.CutAfter: 1} {
				// The catalog's answer may run out just then, and the fault strike something that can be repeated.
				e.AwaitInProcess(name+" is struck at its write", func() bool {
					messages := w.warmUp(e, call)
					before := settledBalance(e)
					w.strike(messages, fault, nil)
					err := call(e.Ctx)
					w.strike(0, proxy.None, nil)
					if err == nil {
						require.Equal(e, before+1, settledBalance(e), name)
						return false
					}
					require.ErrorIs(e, err, sqlock.ErrCommitUnknown, name)
					require.Equal(e, before+applied, settledBalance(e), name)
					return true
				})
			}
		}
	})
}

func TestCancellingAWriteWithNoTransactionStillLearnsItsOutcome(t *testing.T) {
	harness.On(t, oneMessageEach(), func(e *env) {
		e.Accounts(1)
		w := newWire(e, retry.Config{})
		for name, call := range loneWrites(e) {
			e.AwaitInProcess(name+" is cancelled at its write", func() bool {
				messages := w.warmUp(e, call)
				before := settledBalance(e)
				ctx, cancel := context.WithCancel(e.Ctx)
				defer cancel()
				w.strike(messages, proxy.Delay, cancel)
				err := call(ctx)
				w.strike(0, proxy.None, nil)
				if err != nil {
					require.ErrorIs(e, err, context.Canceled, name)
					require.Equal(e, before, settledBalance(e), name)
					return false
				}
				require.Equal(e, before+1, settledBalance(e), name)
				return ctx.Err() != nil
			})
		}
	})
}

func TestAWriteThatFindsItsRowHeldWaitsInATransaction(t *testing.T) {
	harness.On(t, oneMessageEach(), func(e *env) {
		e.Accounts(1)
		w := newWire(e, retry.Config{})
		for name, call := range loneWrites(e) {
			w.warmUp(e, call)
			before := settledBalance(e)
			holder := e.Hold("SELECT id FROM accounts WHERE id = 1 FOR UPDATE")
			ctx, cancel := context.WithCancel(e.Ctx)
			cancelled := harness.Go(func() error { return call(ctx) })
			e.AwaitWaiters(1)
			cancel()
			require.ErrorIs(e, cancelled(), context.Canceled, name)
			e.Must(holder.Commit())
			require.Equal(e, before, settledBalance(e), name)
		}
	})
}

func TestModifyDoesNotRepeatItsCallbackForARowThatIsOnlyHeld(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		e.Use(retry.Config{MaxAttempts: 1})
		holder, runs := e.Hold("SELECT id FROM accounts WHERE id = 1 FOR UPDATE"), 0
		wait := harness.Go(func() error {
			return errorOf(untriggered.New(e.Runner).Accounts.Modify(e.Ctx, 1, func(a *untriggered.Account) error { runs++; a.Balance++; return nil }))
		})
		e.AwaitWaiters(1)
		e.Must(errors.Join(holder.Commit(), wait()))
		require.Equal(e, []int64{1, 1}, []int64{int64(runs), settledBalance(e)})
	})
}

func TestACancelledModifyGivesUpItsConnectionWhileItsCallbackBlocks(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		ctx, cancel := context.WithCancel(e.Ctx)
		err := errorOf(untriggered.New(e.Runner).Accounts.Modify(ctx, 1, func(a *untriggered.Account) error {
			cancel()
			e.AwaitInProcess("the connection is back", func() bool { return e.InUse() == 0 })
			a.Balance++
			return nil
		}))
		require.ErrorIs(e, err, context.Canceled)
		require.Zero(e, settledBalance(e))
	})
}

func TestAModifyWhoseReadWaitsForItsTableCanBeCancelled(t *testing.T) {
	harness.On(t, harness.Only(withShortcuts(), sqlock.PostgreSQL), func(e *env) {
		e.Accounts(1)
		modify := loneWrites(e)["Modify with no_triggers"]
		e.Must(modify(e.Ctx))
		migration := e.Hold("LOCK TABLE accounts")
		ctx, cancel := context.WithCancel(e.Ctx)
		wait := harness.Go(func() error { return modify(ctx) })
		e.AwaitWaiters(1)
		cancel()
		require.ErrorIs(e, wait(), context.Canceled)
		e.AwaitWaiters(0)
		e.Must(migration.Rollback())
		require.EqualValues(e, 1, settledBalance(e))
	})
}

func TestAWriteIsNotSentOnAConnectionThatTheServerHasEnded(t *testing.T) {
	harness.On(t, harness.Direct(harness.Plain), func(e *env) {
		e.Accounts(1)
		e.Use(retry.Config{MaxAttempts: 1})
		e.LimitPool(1)
		for name, call := range loneWrites(e) {
			e.Must(errors.Join(call(e.Ctx), call(e.Ctx)))
			before := settledBalance(e)
			e.KillSession(e.Runner)
			require.NoError(e, call(e.Ctx), name)
			require.Equal(e, before+1, settledBalance(e), name)
		}
	})
}

func TestATriggerThatWasJustAddedNeverFiresOutsideATransaction(t *testing.T) {
	harness.On(t, harness.Only(oneMessageEach(), sqlock.PostgreSQL), func(e *env) {
		e.Accounts(1)
		add := loneWrites(e)["AddX"]
		newWire(e, retry.Config{}).warmUp(e, add)
		e.Alter(trigger{table: "accounts", when: "BEFORE UPDATE", postgres: "INSERT INTO audits VALUES (random()); RETURN NULL;"}.sql(e))
		require.ErrorContains(e, add(e.Ctx), "skipped")
		require.Empty(e, e.Audits())
	})
}

func TestAWriteToAUniqueColumnWaitsInATransaction(t *testing.T) {
	harness.On(t, harness.Only(oneMessageEach(), sqlock.PostgreSQL), func(e *env) {
		e.Accounts(2)
		e.Alter("UPDATE accounts SET owner = id; ALTER TABLE accounts ADD UNIQUE (owner)")
		newWire(e, retry.Config{}).warmUp(e, loneWrites(e)["AddX"])
		holder := e.Hold("UPDATE accounts SET owner = 'wanted' WHERE id = 2")
		ctx, cancel := context.WithCancel(e.Ctx)
		wait := harness.Go(func() error { return errorOf(e.Lab.Accounts.Patch(ctx, 1, lab.AccountColumns.Owner.To("wanted"))) })
		e.AwaitWaiters(1)
		cancel()
		require.ErrorIs(e, wait(), context.Canceled)
		e.Must(holder.Rollback())
	})
}

func TestARowThatCannotBeScannedIsUnknownOnceItsWriteHasCommitted(t *testing.T) {
	const trapped = 770_001
	money.Traps.Store(&map[int64]func(){trapped: func() { panic(errOwn) }})
	t.Cleanup(func() { money.Traps.Store(nil) })
	harness.On(t, harness.Only(oneMessageEach(), sqlock.PostgreSQL), func(e *env) {
		e.AddHostileTables()
		e.Exec(e.Other, "INSERT INTO purses (id, balance) VALUES (1, 1)")
		w, purses := newWire(e, retry.Config{}), hostile.New(e.Runner).Purses
		set := func(cents int64) (err error) {
			defer func() {
				if recover() != nil {
					err = errOwn
				}
			}()
			return errorOf(purses.Patch(e.Ctx, 1, hostile.PurseColumns.Balance.To(money.Cents(cents))))
		}
		e.AwaitInProcess("the write needs no transaction", func() bool {
			w.warmUp(e, func(context.Context) error { return set(100) })
			err := set(trapped)
			applied := e.Int("SELECT count(*) FROM purses WHERE balance > 1") == 1
			require.ErrorIs(e, err, map[bool]error{true: sqlock.ErrCommitUnknown, false: errOwn}[applied])
			return applied
		})
	})
}

func TestClaimsWithNoTransactionTakeEachJobOnce(t *testing.T) {
	harness.On(t, harness.Only(withShortcuts(), sqlock.PostgreSQL), func(e *env) {
		const jobs, workers = 200, 4
		must(e.Shop.Jobs.InsertMany(e.Ctx, make([]shop.InsertJobParams, jobs)))(e)
		w := newWire(e, retry.Config{})
		e.LimitPool(workers)
		var taken atomic.Int64
		e.Must(errors.Join(harness.Together(workers, func(int) error {
			for {
				claimed, err := e.Shop.Jobs.ClaimReady(e.Ctx, 1)
				if taken.Add(int64(len(claimed))); err != nil || len(claimed) == 0 {
					return err
				}
			}
		})...))
		require.Equal(e, []int64{jobs, jobs}, []int64{taken.Load(), e.Int("SELECT count(*) FROM jobs WHERE state = 'running'")})
		require.Less(e, w.begins.Load(), int64(jobs/2))
	})
}

func TestTheObserverSeesAWriteWithNoTransactionAsOneAttempt(t *testing.T) {
	harness.On(t, oneMessageEach(), func(e *env) {
		e.Accounts(1)
		seen := new(recorder)
		w := newWire(e, retry.Config{Observer: seen})
		call := loneWrites(e)["Modify with no_triggers"]
		kinds := []observe.Kind{observe.Call, observe.Attempt, observe.Transaction}
		w.warmUp(e, call)
		seen.take(kinds...)
		e.Must(call(e.Ctx))
		alone := seen.take(kinds...)

		e.Use(retry.Config{Observer: seen, Begin: func(context.Context, *retry.Tx) error { return nil }})
		e.Must(call(e.Ctx))
		require.Equal(e, seen.take(kinds...), alone)
	})
}

// The calls are those of the differential test. A runner with Begin and no Partition takes no shortcut.
func TestWritesWithNoTransactionOrReadBackGiveWhatPlainOnesGive(t *testing.T) {
	harness.On(t, withShortcuts(), func(e *env) {
		e.AddHostileTables()
		w := newWire(e, retry.Config{})
		run := func(runner *retry.Runner) (results []any, messages int64) {
			e.Alter(`DELETE FROM wallets; DELETE FROM purses; DELETE FROM holders; INSERT INTO holders VALUES (1);
				INSERT INTO wallets (id, handle) VALUES (0, 'taken'), (1, NULL); INSERT INTO purses (id, balance) VALUES (1, 100.01)`)
			random, before := rand.New(rand.NewPCG(*differentialSeed, 0)), w.Sends.Load()
			store, wallets := hostile.New(runner), hostileuntriggered.New(runner).Wallets
			for i := range 40 {
				results = append(results, walletStep(random, 1)(e.Ctx, store), singleStep(random, 1)(e.Ctx, store))
				for _, options := range [][]retry.Option{nil, nil, {retry.MaxAttempts(2)}} {
					edit := walletEdit(random, 1)
					row, err := wallets.Modify(e.Ctx, 1, func(w *hostileuntriggered.Wallet) error { return edit(w) }, options...)
					results = append(results, fmt.Sprint(i, shown(row, err)))
				}
			}
			return append(results, describe(e, e.Other, "SELECT * FROM wallets ORDER BY id")...), w.Sends.Load() - before
		}
		plain, plainMessages := run(e.RunnerOn(e.DB, retry.Config{Begin: func(context.Context, *retry.Tx) error { return nil }}))
		begins := w.begins.Load()
		fast, fastMessages := run(e.Runner)
		require.Equal(e, plain, fast)
		require.Less(e, fastMessages, plainMessages)
		require.Less(e, w.begins.Load()-begins, begins-20, "too few calls did without a transaction for the test to show anything")
	})
}
