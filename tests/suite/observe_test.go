package suite

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/observe"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/combined"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/proxy"
)

type recorder struct {
	mu     sync.Mutex
	events []observe.Event
}

func (r *recorder) Start(ctx context.Context) context.Context { return ctx }

func (r *recorder) Observe(_ context.Context, event observe.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, event)
}

// take describes the events of some kinds, or of all, and forgets every one.
func (r *recorder) take(kinds ...observe.Kind) (seen []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.events {
		if len(kinds) == 0 || slices.Contains(kinds, e.Kind) {
			seen = append(seen, strings.Join(strings.Fields(fmt.Sprintln(e.Kind, e.Operation, e.Table, e.Outcome)), " "))
		}
	}
	r.events = nil
	return seen
}

func TestTheObserverSeesEachAttemptAndTheTableThatWasStale(t *testing.T) {
	harness.On(t, alsoUnderSnapshotIsolation(harness.Plain), func(e *env) {
		seen := new(recorder)
		e.Accounts(1)
		e.Use(retry.Config{Observer: seen})
		interfere := sync.OnceFunc(func() { e.Exec(e.Other, "UPDATE accounts SET version = version + 1") })
		must(e.Lab.Accounts.Modify(e.Ctx, 1, func(*lab.Account) error { interfere(); return nil }))(e)
		last := seen.events[len(seen.events)-1]
		require.Equal(e, []any{2, e.Dialect, true}, []any{last.Attempts, last.Dialect, last.Duration > 0})
		require.Equal(e, []string{
			"call Modify accounts stale", "contention Modify accounts stale", "attempt stale", "backoff ok",
			"call LockStale accounts ok", "call Modify accounts ok", "attempt ok", "transaction ok",
		}, seen.take())

		require.ErrorIs(e, errorOf(e.Lab.Accounts.Update(e.Ctx, lab.Account{ID: 1})), sqlock.ErrStale)
		require.Equal(e, []string{"call Update accounts stale", "contention Update accounts stale", "attempt stale", "transaction stale"}, seen.take())
	})
}

func TestContentionIsCountedOnceWithOrWithoutATable(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		seen := new(recorder)
		e.Accounts(1)
		e.Use(retry.Config{Observer: seen})
		e.Hold(harness.Touch(1))
		require.ErrorIs(e, e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error {
			return errorOf(tx.Accounts.Lock(ctx, 1, pessimistic.NoWait))
		}), sqlock.ErrLocked)
		require.NotEmpty(e, seen.events[0].Code)
		require.ErrorIs(e, e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error {
			return errorOf(tx.ExecContext(ctx, "SELECT * FROM accounts FOR UPDATE NOWAIT"))
		}), sqlock.ErrLocked)
		require.Equal(e, []string{"contention Lock accounts locked", "contention locked"}, seen.take(observe.Contention))
	})
}

func TestTheObserverSeesQueuesAndBatches(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		seen := new(recorder)
		e.Accounts(1)
		e.Use(retry.Config{Observer: seen})
		store, rival := combined.New(e.Runner), e.Hold(harness.Touch(1))
		first := harness.Go(func() error { return errorOf(store.Accounts.AddBalance(e.Ctx, 1, 1)) })
		e.AwaitWaiters(1)
		second := harness.Enqueue(e.Ctx, e, func(ctx context.Context) (int64, error) { return store.Accounts.AddBalance(ctx, 1, 1) })
		e.Must(errors.Join(rival.Commit(), first(), errorOf(second())))
		batch := seen.events[slices.IndexFunc(seen.events, func(e observe.Event) bool { return e.Kind == observe.Batch })]
		require.Equal(e, 1, batch.Calls)
		require.Equal(e, []string{"batch accounts ok", "queue accounts ok"}, seen.take(observe.Queue, observe.Batch))
	})
}

func TestTheObserverSeesHowALostCommitWasSettled(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		seen := new(recorder)
		e.Accounts(1)
		e.InstallAll()
		p := e.ThroughProxy(retry.Config{Ledger: true, Observer: seen})
		for _, fault := range []proxy.Fault{proxy.CutAfter, proxy.CutBefore} {
			p.Set(proxy.Once(proxy.IsCommit, fault, nil))
			must(e.Lab.Accounts.AddBalance(e.Ctx, 1, 1))(e)
		}
		require.Equal(e, []string{"settle ok", "settle disconnected"}, seen.take(observe.Settle))
	})
}

func TestTheLogNamesTheTableAndNoValue(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		var everything, notable bytes.Buffer
		e.InstallAll()
		e.Use(retry.Config{Observer: observe.All(
			observe.Log(slog.New(slog.NewTextHandler(&everything, &slog.HandlerOptions{Level: slog.LevelDebug}))),
			observe.Log(slog.New(slog.NewTextHandler(&notable, nil))),
		)})
		product := newProduct(e, "secret")
		require.ErrorIs(e, e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error {
			return errors.Join(pessimistic.LockName(ctx, tx, "secret"), errorOf(e.Shop.Products.Insert(ctx, shop.InsertProductParams{SKU: "secret"})))
		}, retry.IdempotencyKey("secret")), sqlock.ErrExists)
		require.Empty(e, notable.String())
		product.Version++
		require.ErrorIs(e, e.Shop.Products.Delete(e.Ctx, product), sqlock.ErrStale)

		require.Regexp(e, `^time=\S+ level=INFO msg="sqlock contention" outcome=stale table=products operation=Delete\n$`, notable.String())
		require.Regexp(e, `msg="sqlock call" outcome=exists table=products operation=Insert code=(23505|1062|2067) duration=`, everything.String())
		require.NotContains(e, everything.String(), "secret")
		require.NotContains(e, everything.String(), product.ID.String())
	})
}
