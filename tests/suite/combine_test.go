package suite

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/observe"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/combined"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/proxy"
)

func combining(e *env) combined.AccountRepository { return combined.New(e.Runner).Accounts }

// A document's edits column counts the writes to it.
var documentKey = lab.DocumentKey{Tenant: 1, ID: 1}

func newDocument(e *env) {
	must(e.Lab.Documents.Insert(e.Ctx, lab.InsertDocumentParams{Tenant: 1, ID: 1}))(e)
}

func viewing(e *env, delta int64, opts ...retry.Option) func(context.Context) (int32, error) {
	return func(ctx context.Context) (int32, error) {
		return e.Lab.Documents.AddViews(ctx, documentKey, delta, opts...)
	}
}

func retitling(e *env, title string) func(context.Context) (lab.Document, error) {
	return modifying(e.Lab.Documents, documentKey, func(d *lab.Document) error { d.Title = text(title); return nil })
}

func TestQueuedCallsAreAppliedInOrder(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.Each(t, func(e *env) {
		newDocument(e)
		release := harness.Occupy(e, e.Lab.Documents, documentKey)
		first := harness.Enqueue(e.Ctx, e, viewing(e, 4))
		edited := harness.Enqueue(e.Ctx, e, modifying(e.Lab.Documents, documentKey, func(d *lab.Document) error { d.Views.Int32++; return nil }))
		overflowed := harness.Enqueue(e.Ctx, e, viewing(e, math.MaxInt32))
		refused := harness.Enqueue(e.Ctx, e, modifying(e.Lab.Documents, documentKey, func(d *lab.Document) error { d.Title = text("dropped"); return errOwn }))
		rekeyed := harness.Enqueue(e.Ctx, e, modifying(e.Lab.Documents, documentKey, func(d *lab.Document) error { d.ID++; return nil }))
		last := harness.Enqueue(e.Ctx, e, viewing(e, -2))
		release()

		want := lab.Document{ID: 1, Tenant: 1, Views: sql.NullInt32{Int32: 5, Valid: true}, Edits: 2, Version: 3}
		require.Equal(e, want, must(edited())(e))
		require.Equal(e, []int32{4, 3}, []int32{must(first())(e), must(last())(e)})
		require.ErrorIs(e, errorOf(overflowed()), sqlock.ErrOverflow)
		require.ErrorIs(e, errorOf(refused()), errOwn)
		require.ErrorContains(e, errorOf(rekeyed()), "part of the key")
		want.Views.Int32, want.Edits, want.Version = 3, 3, 4
		require.Equal(e, want, must(e.Lab.Documents.Get(e.Ctx, documentKey))(e))
	})
}

func TestCombinedCallsKeepACounterWithinItsBounds(t *testing.T) {
	harness.Each(t, func(e *env) {
		key := newStock(e, 3)
		release := harness.Occupy(e, e.Shop.Stocks, key)
		take := func(units int64) func() (int32, error) {
			return harness.Enqueue(e.Ctx, e, func(ctx context.Context) (int32, error) { return e.Shop.Stocks.AddQuantity(ctx, key, -units) })
		}
		two, twoMore := take(2), take(2)
		byModify := harness.Enqueue(e.Ctx, e, modifying(e.Shop.Stocks, key, func(s *shop.Stock) error { s.Quantity -= 2; return nil }))
		one := take(1)
		release()
		require.Equal(e, []int32{1, 0}, []int32{must(two())(e), must(one())(e)})
		require.ErrorIs(e, errorOf(twoMore()), sqlock.ErrCondition)
		require.ErrorIs(e, errorOf(byModify()), sqlock.ErrCondition)
	})
}

func TestEachCombinedCallEditsItsOwnDeepCopy(t *testing.T) {
	harness.Each(t, func(e *env) {
		key := []byte("k")
		must(e.Lab.Blobs.Insert(e.Ctx, lab.InsertBlobParams{ID: key, Body: []byte("....")}))(e)
		release := harness.Occupy(e, e.Lab.Blobs, key)
		mark := func(at int, err error) func() (lab.Blob, error) {
			return harness.Enqueue(e.Ctx, e, modifying(e.Lab.Blobs, key, func(b *lab.Blob) error { b.Body[at] = 'x'; return err }))
		}
		first, refused := mark(0, nil), mark(1, errOwn)
		panicked := harness.Enqueue(e.Ctx, e, recovering(modifying(e.Lab.Blobs, key, func(b *lab.Blob) error { b.Body[2] = 'x'; panic(errOwn) })))
		last := mark(3, nil)
		release()
		require.Equal(e, []string{"x...", "x..x"}, []string{string(must(first())(e).Body), string(must(last())(e).Body)})
		require.ErrorIs(e, errorOf(refused()), errOwn)
		require.Equal(e, errOwn, must(panicked())(e))
		require.Equal(e, must(last())(e), must(e.Lab.Blobs.Get(e.Ctx, key))(e))
	})
}

func TestWhenTheCombinedWriteFailsEvenARefusedCallRunsAgainAlone(t *testing.T) {
	harness.Each(t, func(e *env) {
		newDocument(e)
		must(e.Lab.Documents.Insert(e.Ctx, lab.InsertDocumentParams{ID: 2, Title: text("taken")}))(e)
		release := harness.Occupy(e, e.Lab.Documents, documentKey)
		innocent, guilty := harness.Enqueue(e.Ctx, e, viewing(e, 1)), harness.Enqueue(e.Ctx, e, retitling(e, "taken"))
		misled := harness.Enqueue(e.Ctx, e, modifying(e.Lab.Documents, documentKey, func(d *lab.Document) error {
			if d.Title.Valid {
				return errOwn
			}
			return nil
		}))
		release()
		require.ErrorIs(e, errorOf(guilty()), sqlock.ErrExists)
		e.Must(errors.Join(errorOf(innocent()), errorOf(misled())))
		require.EqualValues(e, 3, must(e.Lab.Documents.Get(e.Ctx, documentKey))(e).Version)
	})
}

func TestCancellingWithdrawsACallUntilTheWriteIsSent(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Accounts(1)
		p, accounts := e.ThroughProxy(retry.Config{}), combining(e)
		editing, committing := harness.NewGate(), harness.NewGate()
		p.Set(proxy.Once(proxy.IsCommit, proxy.Delay, committing.Pass))
		early, withdraw := context.WithCancel(e.Ctx)
		late, cancelLate := context.WithCancel(e.Ctx)

		release := harness.Occupy(e, accounts, 1)
		withdrawn, sent := harness.Enqueue(early, e, modifying(accounts, 1, deposit(100))), harness.Enqueue(late, e, modifying(accounts, 1, deposit(1)))
		var delivered atomic.Bool
		refused := harness.Enqueue(e.Ctx, e, func(ctx context.Context) (lab.Account, error) {
			defer delivered.Store(true)
			return accounts.Modify(ctx, 1, func(*lab.Account) error { editing.Pass(); return errOwn })
		})
		release()

		<-editing.Reached
		withdraw()
		require.ErrorIs(e, errorOf(withdrawn()), context.Canceled)
		editing.Open()

		<-committing.Reached
		cancelLate()
		require.Zero(e, account(e, 1).Balance)
		require.False(e, delivered.Load(), "a refusal came before the commit")
		committing.Open()
		require.Equal(e, lab.Account{ID: 1, Balance: 1, Version: 2}, must(sent())(e))
		require.ErrorIs(e, errorOf(refused()), errOwn)
		require.Equal(e, must(sent())(e), account(e, 1))
	})
}

func TestABatchThatNobodyWantsStopsWaitingForTheRow(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Accounts(1)
		accounts := combining(e)
		release := harness.Occupy(e, accounts, 1)
		ctx, cancel := context.WithCancel(e.Ctx)
		wait := harness.Enqueue(ctx, e, modifying(accounts, 1, deposit(1)))
		holder := e.Hold(harness.Touch(1))
		release()
		e.AwaitWaiters(1)
		cancel()
		require.ErrorIs(e, errorOf(wait()), context.Canceled)
		e.AwaitWaiters(0)
		e.Must(holder.Rollback())
		require.EqualValues(e, 2, must(accounts.AddBalance(e.Ctx, 1, 2))(e))
	})
}

func TestALostReplyToACombinedWriteIsUnknownOrSettledForEveryCall(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Install()
		e.Accounts(1)
		for _, outcome := range []error{sqlock.ErrCommitUnknown, nil} {
			p, accounts := e.ThroughProxy(retry.Config{Ledger: outcome == nil}), combining(e)
			before, release := account(e, 1).Balance, harness.Occupy(e, accounts, 1)
			p.Set(proxy.Once(proxy.IsCommit, proxy.CutAfter, nil))
			first, second := harness.Enqueue(e.Ctx, e, modifying(accounts, 1, deposit(1))), harness.Enqueue(e.Ctx, e, modifying(accounts, 1, deposit(1)))
			release()
			require.Equal(e, 2, count([]error{errorOf(first()), errorOf(second())}, outcome))
			require.Equal(e, before+2, account(e, 1).Balance)
		}
	})
}

func TestCallsWithAKeyCombineButNotWithAnIsolationOrUnderBegin(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, harness.Plain, func(e *env) {
		e.Install()
		e.Accounts(1)
		threeCalls := func(config retry.Config, opts func(key string) []retry.Option) *commitCounter {
			counter := new(commitCounter)
			config.Observer = counter
			e.Use(config)
			accounts := combining(e)
			release := harness.Occupy(e, accounts, 1)
			var waits []func() (lab.Account, error)
			for _, key := range []string{"a", "b", "c"} {
				waits = append(waits, harness.Enqueue(e.Ctx, e, modifying(accounts, 1, deposit(1), opts(key)...)))
			}
			release()
			for _, wait := range waits {
				must(wait())(e)
			}
			return counter
		}
		none := func(string) []retry.Option { return nil }
		keyed := threeCalls(retry.Config{}, func(key string) []retry.Option { return []retry.Option{retry.IdempotencyKey(key)} })
		isolated := threeCalls(retry.Config{}, func(string) []retry.Option { return []retry.Option{retry.Isolation(sql.LevelReadCommitted)} })
		underBegin := threeCalls(retry.Config{Begin: func(context.Context, *retry.Tx) error { return nil }}, none)
		require.Equal(e, []int{3, 3, 3, 3}, []int{
			threeCalls(retry.Config{}, none).went(fastestWay(e), ""), keyed.went(fastestWay(e), ""),
			isolated.went(observe.Singly, "Isolation"), underBegin.went(observe.Singly, "partition"),
		})
		require.EqualValues(e, 1, keyed.commits.Load())
	})
}

func TestRandomBatchesGiveWhatTheModelGivesOneCallAtATime(t *testing.T) {
	seedRapid(t)
	harness.Each(t, func(e *env) {
		rapid.Check(e.T, func(t *rapid.T) {
			e.Exec(e.Other, "DELETE FROM documents")
			newDocument(e)
			m := model{1: must(e.Lab.Documents.Get(e.Ctx, documentKey))(e)}
			var calls []func() (check func())
			for range rapid.IntRange(1, 12).Draw(t, "calls") {
				if delta := deltas.Draw(t, "delta"); rapid.Bool().Draw(t, "add") {
					row, err := m.write(documentKey, addViews(delta))
					calls = append(calls, func() func() {
						wait := harness.Enqueue(e.Ctx, e, viewing(e, delta))
						return func() { agree(row.Views.Int32, err)(t)(wait()) }
					})
					continue
				}
				change := overwrite(inputs.Draw(t, "row"))
				row, err := m.write(documentKey, change)
				calls = append(calls, func() func() {
					wait := harness.Enqueue(e.Ctx, e, modifying(e.Lab.Documents, documentKey, change))
					return func() { agree(row, err)(t)(wait()) }
				})
			}
			release := harness.Occupy(e, e.Lab.Documents, documentKey)
			var checks []func()
			for _, call := range calls {
				checks = append(checks, call())
			}
			release()
			for _, check := range checks {
				check()
			}
			agree(m[1], nil)(t)(e.Lab.Documents.Get(e.Ctx, documentKey))
		})
	})
}
