package suite

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/lab/gen/myonly"
)

// eachSQLMode also runs test where MySQL clamps numbers instead of refusing them.
func eachSQLMode(e *env, test func()) {
	test()
	if !e.Postgres() {
		e.DB = e.Pool(e.Database.With("sql_mode=''"))
		e.Use(retry.Config{})
		test()
	}
}

// checkRange walks a counter that is at 0 to both ends of its range, and back.
func checkRange[N int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64](
	e *env, add func(context.Context, int64, int64, ...retry.Option) (N, error), lowest, highest N,
) {
	e.Helper()
	for _, end := range []N{highest, lowest} {
		steps := []int64{int64(end / 2), int64(end / 2), int64(end - end/2*2)}
		var value N
		for _, step := range steps {
			value = must(add(e.Ctx, 1, step))(e)
		}
		require.Equal(e, end, value)
		outward := []int64{1, math.MaxInt64}
		if end == lowest {
			outward = []int64{-1, math.MinInt64}
		}
		for _, delta := range outward {
			require.ErrorIs(e, errorOf(add(e.Ctx, 1, delta)), sqlock.ErrOverflow, "%d + %d", end, delta)
		}
		require.Equal(e, end, must(add(e.Ctx, 1, 0))(e))
		for _, step := range steps {
			value = must(add(e.Ctx, 1, -step))(e)
		}
		require.Zero(e, value)
	}
}

func TestCountersStopAtTheEndsOfEveryWidth(t *testing.T) {
	harness.Each(t, func(e *env) {
		must(e.Lab.Gauges.Insert(e.Ctx, lab.InsertGaugeParams{ID: 1, Lives: 1}))(e)
		eachSQLMode(e, func() {
			checkRange(e, e.Lab.Gauges.AddSmall, math.MinInt16, math.MaxInt16)
			checkRange(e, e.Lab.Gauges.AddMedium, math.MinInt32, math.MaxInt32)
			checkRange(e, e.Lab.Gauges.AddLarge, math.MinInt64, math.MaxInt64)
			if e.Postgres() {
				return
			}
			dials := myonly.New(e.Runner).Dials
			must(dials.Put(e.Ctx, myonly.InsertDialParams{ID: 1}))(e)
			checkRange(e, dials.AddS8, math.MinInt8, math.MaxInt8)
			checkRange(e, dials.AddS24, -1<<23, 1<<23-1)
			checkRange(e, dials.AddU8, 0, math.MaxUint8)
			checkRange(e, dials.AddU16, 0, math.MaxUint16)
			checkRange(e, dials.AddU24, 0, 1<<24-1)
			checkRange(e, dials.AddU32, 0, math.MaxUint32)
			checkRange(e, dials.AddU64, 0, math.MaxUint64)
			require.ErrorIs(e, errorOf(dials.Patch(e.Ctx, 1, myonly.DialColumns.S24.To(1<<23))), sqlock.ErrOverflow)
		})
	})
}

func TestEveryWriteKeepsACounterWithinItsBounds(t *testing.T) {
	harness.Each(t, func(e *env) {
		key, S := newStock(e, 3), shop.StockColumns
		stock := must(e.Shop.Stocks.Get(e.Ctx, key))(e)
		negative, params := stock, shop.InsertStockParams{ProductID: key.ProductID, Warehouse: "other", Quantity: new(int32(-1))}
		negative.Quantity = -1
		e.Must(e.Shop.Tx(e.Ctx, func(ctx context.Context, tx *shop.Tx) error {
			for i, err := range []error{
				errorOf(tx.Stocks.AddQuantity(ctx, key, -4)),
				errorOf(tx.Stocks.Patch(ctx, key, S.Reserved.Add(4), S.Quantity.Add(-4))),
				errorOf(tx.Stocks.Patch(ctx, key, S.Quantity.To(-1))),
				errorOf(tx.Stocks.Update(ctx, negative)),
				errorOf(tx.Stocks.Modify(ctx, key, func(s *shop.Stock) error { s.Quantity -= 4; return nil })),
				errorOf(tx.Stocks.Insert(ctx, params)),
				errorOf(tx.Stocks.InsertMany(ctx, []shop.InsertStockParams{{ProductID: key.ProductID}, params})),
				errorOf(tx.Stocks.Put(ctx, params)),
			} {
				var refused *sqlock.ConditionError
				require.ErrorAs(e, err, &refused, i)
				require.Equal(e, []any{"quantity", key.ProductID}, []any{refused.Column, refused.Key.(shop.StockKey).ProductID})
			}
			require.Equal(e, stock, must(tx.Stocks.Get(ctx, key))(e))
			return errorOf(tx.Stocks.Patch(ctx, key, S.Quantity.Add(-3), S.Reserved.Add(3)))
		}))
		require.Equal(e, []int{3}, harness.Column[int](e, e.Other, "SELECT reserved - quantity FROM stocks"))
	})
}

func TestANullCounterIsZeroAndBoundsAreOnTheResult(t *testing.T) {
	harness.Each(t, func(e *env) {
		G := lab.GaugeColumns
		e.Exec(e.Other, "INSERT INTO gauges (id, level) VALUES (1, 9)")
		must(e.Lab.Gauges.Patch(e.Ctx, 1, G.Medium.Is(sql.NullInt32{Valid: true}), G.Medium.AtMost(sql.NullInt32{})))(e)
		require.EqualValues(e, -2, must(e.Lab.Gauges.AddMedium(e.Ctx, 1, -2))(e))
		require.ErrorIs(e, errorOf(e.Lab.Gauges.AddLevel(e.Ctx, 1, -1)), sqlock.ErrCondition, "8 is still above 5")
		require.EqualValues(e, -5, must(e.Lab.Gauges.AddLevel(e.Ctx, 1, -14))(e))
	})
}

func TestAnIncrementSurvivesAnotherWritersSave(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		loaded := account(e, 1)
		must(e.Lab.Accounts.AddBalance(e.Ctx, 1, 1))(e)
		loaded.Owner = "ann"
		require.ErrorIs(e, errorOf(e.Lab.Accounts.Update(e.Ctx, loaded)), sqlock.ErrStale)

		// Another process, so that the two calls cannot take turns in memory.
		other, runs := lab.New(e.RunnerOn(e.Pool(e.Database.Server), retry.Config{})), 0
		saved := must(e.Lab.Accounts.Modify(e.Ctx, 1, func(a *lab.Account) error {
			if runs++; runs == 1 {
				must(other.Accounts.AddBalance(e.Ctx, 1, 1))(e)
			}
			a.Owner = "ann"
			return nil
		}))(e)
		require.Equal(e, lab.Account{ID: 1, Owner: "ann", Balance: 2, Version: 4}, saved)

		must(e.Lab.Tallies.Insert(e.Ctx, lab.InsertTallyParams{ID: 1}))(e)
		add, await := meanwhile(e, "UPDATE tallies SET hits = hits + 1")
		must(e.Lab.Tallies.Modify(e.Ctx, 1, func(t *lab.Tally) error {
			add()
			t.Label = "x"
			return nil
		}))(e)
		await()
		require.Equal(e, lab.Tally{ID: 1, Hits: 1, Label: "x"}, must(e.Lab.Tallies.Get(e.Ctx, 1))(e))
	})
}

func TestConcurrentAddsEachGetTheirOwnValue(t *testing.T) {
	harness.Each(t, func(e *env) {
		key := newStock(e, 20)
		left := make([]int32, 30)
		errs := harness.Together(len(left), func(i int) (err error) {
			left[i], err = e.Shop.Stocks.AddQuantity(e.Ctx, key, -1)
			return err
		})
		seen := map[int32]bool{}
		for i, err := range errs {
			if !errors.Is(err, sqlock.ErrCondition) {
				e.Must(err)
				seen[left[i]] = true
			}
		}
		require.Equal(e, []int{20, 10}, []int{len(seen), count(errs, sqlock.ErrCondition)})
	})
}

func TestACountersValueIsRightBesideTriggers(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Alter(e.Pick(`
			CREATE FUNCTION double_hits() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.hits := NEW.hits * 2; RETURN NEW; END $$;
			CREATE TRIGGER doubling BEFORE UPDATE ON tallies FOR EACH ROW EXECUTE FUNCTION double_hits()`, `
			CREATE TRIGGER doubling BEFORE UPDATE ON tallies FOR EACH ROW SET NEW.hits = NEW.hits * 2;
			CREATE TRIGGER noting AFTER UPDATE ON tallies FOR EACH ROW INSERT INTO tickets () VALUES ()`, `
			CREATE TRIGGER doubling AFTER UPDATE ON tallies BEGIN UPDATE tallies SET hits = hits * 2 WHERE id = NEW.id; END`))
		must(e.Lab.Tallies.Insert(e.Ctx, lab.InsertTallyParams{ID: 1}))(e)
		require.EqualValues(e, 6, must(e.Lab.Tallies.AddHits(e.Ctx, 1, 3))(e))
		require.EqualValues(e, 14, must(e.Lab.Tallies.Put(e.Ctx, lab.InsertTallyParams{ID: 1}, lab.TallyColumns.Hits.Add(1)))(e).Hits)
	})
}
