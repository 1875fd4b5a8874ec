package suite

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/hostile"
)

func TestAKeyFromAnotherPartitionNeverGetsTheReceipt(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Install()
		unpartitioned := e.Runner
		e.Use(retry.Config{Partition: harness.TenantOf})
		a, b := harness.WithTenant(e.Ctx, "a"), harness.WithTenant(e.Ctx, "b")
		once := func(ctx context.Context, on *retry.Runner, key string) (string, error) {
			order, _, err := retry.Once(ctx, on, key, nil, func(ctx context.Context, _ *retry.Tx) (string, error) {
				return "order of " + harness.TenantOf(ctx), nil
			})
			return order, err
		}
		must(once(a, e.Runner, "1"))(e)
		require.Equal(e, "order of a", must(once(a, e.Runner, "1"))(e))
		require.ErrorIs(e, errorOf(once(b, e.Runner, "1")), sqlock.ErrKeyReused)
		require.ErrorIs(e, errorOf(once(e.Ctx, e.Runner, "1")), sqlock.ErrKeyReused, "the empty name is a name too")
		require.ErrorIs(e, e.Runner.Do(b, func(ctx context.Context, _ *retry.Tx) error {
			return e.Runner.Do(ctx, func(context.Context, *retry.Tx) error { return nil }, retry.IdempotencyKey("1"))
		}), sqlock.ErrKeyReused)

		if !e.Wrapped { // That target's runners always have a Partition.
			require.Equal(e, "order of a", must(once(b, unpartitioned, "1"))(e))
			must(once(a, unpartitioned, "2"))(e)
			require.Equal(e, "order of a", must(once(b, e.Runner, "2"))(e))
		}
	})
}

func TestAKeyThatABatchStoredKeepsItsPartition(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, harness.Plain, func(e *env) {
		e.Install()
		e.AddHostileTables()
		e.Exec(e.Other, "INSERT INTO wallets (id, units) VALUES (1, 0)")
		batches := new(batchCounter)
		e.Use(retry.Config{Partition: harness.TenantOf, Observer: batches})
		wallets := hostile.New(e.Runner).Wallets
		add := func(tenant string) error {
			ctx := harness.WithTenant(e.Ctx, tenant)
			release := harness.OccupyAs(ctx, e, wallets, 1)
			var waits []func() (int32, error)
			for _, key := range []string{"1", "2"} {
				waits = append(waits, harness.Enqueue(ctx, e, func(ctx context.Context) (int32, error) {
					return wallets.AddUnits(ctx, 1, 1, retry.IdempotencyKey(key))
				}))
			}
			release()
			_, _ = waits[0]()
			return errorOf(waits[1]())
		}
		e.Must(add("a"))
		require.Positive(e, batches.calls.Load())
		require.ErrorIs(e, add("a"), sqlock.ErrAlreadyApplied)
		require.ErrorIs(e, add("b"), sqlock.ErrKeyReused)
		require.EqualValues(e, 2, e.Int("SELECT units FROM wallets"))
	})
}

func TestWithBeginAndNoPartitionKeysAreRefused(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Install()
		e.Use(retry.Config{Begin: func(context.Context, *retry.Tx) error { return nil }})
		n, err := attempts(e, func(context.Context, *retry.Tx, int) error { return nil }, retry.IdempotencyKey("1"))
		require.ErrorContains(e, err, "set Config.Partition")
		require.Zero(e, n)
	})
}
