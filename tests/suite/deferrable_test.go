package suite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/pgonly"
)

func slot(id int64, code string) pgonly.InsertWarehouseSlotParams {
	return pgonly.InsertWarehouseSlotParams{ID: id, Code: code, Hits: 1}
}

func TestRacersForADeferrableKeyAllCount(t *testing.T) {
	for _, level := range []sql.IsolationLevel{sql.LevelReadCommitted, sql.LevelRepeatableRead} {
		t.Run(level.String(), func(t *testing.T) {
			harness.On(t, postgresTargets, func(e *env) {
				// At READ COMMITTED a racer waits its turn, so a deadlock would show.
				e.Use(retry.Config{MaxAttempts: map[bool]int{true: 1, false: 100}[level == sql.LevelReadCommitted]})
				store, hit := pgonly.New(e.Runner), pgonly.WarehouseSlotColumns.Hits.Add(1)
				race := func(call func(ctx context.Context, tx *pgonly.Tx, i int64) error) {
					e.Must(errors.Join(harness.Together(8, func(i int) error {
						return store.Tx(e.Ctx, func(ctx context.Context, tx *pgonly.Tx) error { return call(ctx, tx, int64(i)) }, retry.Isolation(level))
					})...))
				}
				race(func(ctx context.Context, tx *pgonly.Tx, i int64) error {
					return errorOf(tx.WarehouseSlots.Put(ctx, slot(1, fmt.Sprint(i)), hit))
				})
				race(func(ctx context.Context, tx *pgonly.Tx, i int64) error {
					return errorOf(tx.WarehouseSlots.ByCode.Put(ctx, slot(10+i, "shared"), hit))
				})
				var created atomic.Int64
				race(func(ctx context.Context, tx *pgonly.Tx, i int64) error {
					_, isNew, err := tx.WarehouseSlots.GetOrInsert(ctx, slot(100, fmt.Sprint("new", i)))
					if isNew {
						created.Add(1)
					}
					return err
				})
				require.EqualValues(e, 1, created.Load())
				require.Equal(e, []int{8, 8, 1}, harness.Column[int](e, e.Other, "SELECT hits FROM warehouse.slots ORDER BY id"))
				require.ErrorIs(e, errorOf(store.WarehouseSlots.Put(e.Ctx, slot(200, "shared"))), sqlock.ErrExists)
			})
		})
	}
}

// A twin of the winner's row would deadlock with a racer who is already changing that row:
// the twin's check waits for the change, and the check of the changed row waits for the twin.
func TestTheLosersOfARaceForADeferrableKeyInsertNoTwin(t *testing.T) {
	const losers = 4
	harness.On(t, postgresTargets, func(e *env) {
		e.Use(retry.Config{MaxAttempts: 1})
		e.Alter(`CREATE SEQUENCE inserts;
			CREATE FUNCTION count_insert() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM nextval('inserts'); RETURN NEW; END $$;
			CREATE TRIGGER count_insert BEFORE INSERT ON warehouse.slots FOR EACH ROW EXECUTE FUNCTION count_insert()`)
		store, columns := pgonly.New(e.Runner), pgonly.WarehouseSlotColumns
		var waits []func() error
		e.Must(store.Tx(e.Ctx, func(ctx context.Context, tx *pgonly.Tx) error {
			must(tx.WarehouseSlots.Put(ctx, slot(1, "winner")))(e)
			for i := range losers {
				code := fmt.Sprint("loser", i)
				waits = append(waits, harness.Go(func() error {
					// A change to an indexed column makes the server check the row's keys again.
					return errorOf(store.WarehouseSlots.Put(e.Ctx, slot(1, code), columns.Code.To(code), columns.Hits.Add(1)))
				}))
			}
			e.AwaitWaiters(losers)
			return nil
		}))
		e.Must(errors.Join(awaitAll(waits)...))
		require.Equal(e, []int{1 + losers}, harness.Column[int](e, e.Other, "SELECT hits FROM warehouse.slots"))
		require.Equal(e, []int{1}, harness.Column[int](e, e.Other, "SELECT last_value FROM inserts WHERE is_called"))
	})
}

func TestAPutThatMeetsADeferrableKeyNewerThanItsSnapshotIsRetried(t *testing.T) {
	harness.On(t, postgresTargets, func(e *env) {
		attempts := 0
		e.Must(pgonly.New(e.Runner).Tx(e.Ctx, func(ctx context.Context, tx *pgonly.Tx) error {
			if attempts++; attempts == 1 {
				require.ErrorIs(e, errorOf(tx.WarehouseSlots.Get(ctx, 1)), sqlock.ErrNotFound)
				e.Exec(e.Other, "INSERT INTO warehouse.slots VALUES (1, 'theirs', 5)")
			}
			return errorOf(tx.WarehouseSlots.Put(ctx, slot(1, "ours"), pgonly.WarehouseSlotColumns.Hits.Add(1)))
		}, retry.Isolation(sql.LevelRepeatableRead)))
		require.Equal(e, []int{6}, harness.Column[int](e, e.Other, "SELECT hits FROM warehouse.slots"))
	})
}

func TestPutLeavesAKeyDeferred(t *testing.T) {
	harness.On(t, postgresTargets, func(e *env) {
		e.Must(pgonly.New(e.Runner).Tx(e.Ctx, func(ctx context.Context, tx *pgonly.Tx) error {
			slots := tx.WarehouseSlots
			must(slots.Put(ctx, slot(1, "a")))(e)
			must(slots.Insert(ctx, slot(1, "twin")))(e)
			must(slots.Put(ctx, slot(2, "b")))(e)
			e.Exec(tx, "UPDATE warehouse.slots SET id = 3 WHERE code = 'twin'")
			return nil
		}, retry.Isolation(sql.LevelRepeatableRead), retry.MaxAttempts(1)))
		require.Equal(e, []string{"a", "b", "twin"}, harness.Column[string](e, e.Other, "SELECT code FROM warehouse.slots ORDER BY id"))
	})
}

func TestPutAndGetOrInsertBesideADeferrableExclusion(t *testing.T) {
	harness.On(t, postgresTargets, func(e *env) {
		deliveries := pgonly.New(e.Runner).WarehouseDeliveries
		must(deliveries.Put(e.Ctx, pgonly.InsertWarehouseDeliveryParams{ID: 1, Hours: "[1,5)"}))(e)
		_, created, err := deliveries.GetOrInsert(e.Ctx, pgonly.InsertWarehouseDeliveryParams{ID: 2, Hours: "[5,7)"})
		e.Must(err)
		require.True(e, created)
		require.ErrorContains(e, errorOf(deliveries.Put(e.Ctx, pgonly.InsertWarehouseDeliveryParams{ID: 3, Hours: "[4,6)"})), "deliveries_hours_excl")
	})
}

func TestADeferrableKeyOrExclusionFailsOnlyItsOwnCombinedInsert(t *testing.T) {
	harness.On(t, postgresTargets, func(e *env) {
		store := pgonly.New(e.Runner)
		release := harness.OccupyWith(e, func(hold func() error) error {
			return store.CombinedTx(e.Ctx, pgonly.CombinedKeys{}, func(*pgonly.CombinedTx) error { return hold() })
		})
		var waits []func() error
		for i, call := range []struct {
			slot  int64
			hours string
		}{{1, "[1,2)"}, {1, "[2,3)"}, {2, "[1,9)"}, {3, "[3,4)"}} {
			wait := harness.Enqueue(e.Ctx, e, func(ctx context.Context) (any, error) {
				return nil, store.CombinedTx(ctx, pgonly.CombinedKeys{}, func(tx *pgonly.CombinedTx) error {
					tx.WarehouseSlots.Insert(slot(call.slot, fmt.Sprint(i)))
					tx.WarehouseDeliveries.Insert(pgonly.InsertWarehouseDeliveryParams{ID: int64(i), Hours: call.hours})
					return nil
				})
			})
			waits = append(waits, func() error { return errorOf(wait()) })
		}
		release()
		errs := awaitAll(waits)
		e.Must(errors.Join(errs[0], errs[3]))
		require.ErrorIs(e, errs[1], sqlock.ErrExists)
		require.ErrorContains(e, errs[2], "deliveries_hours_excl")
		require.Equal(e, []int{0, 3}, harness.Column[int](e, e.Other, "SELECT id FROM warehouse.deliveries ORDER BY id"))
	})
}
