package suite

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/sqlc-dev/pqtype"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/gen/postgresql"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/lab/gen/myonly"
	"github.com/sqlock/sqlock/tests/lab/gen/pgonly"
)

func TestInsertUsesDefaultsForWhatIsLeftOut(t *testing.T) {
	harness.Each(t, func(e *env) {
		p := newProduct(e, "a")
		require.NotEqual(e, uuid.Nil, p.ID)
		require.NotZero(e, p.CreatedAt)
		require.Equal(e, shop.Product{
			ID: p.ID, SKU: "a", Name: "Lamp", Price: "0.00", Status: postgresql.ProductStatusDraft,
			Version: 1, CreatedAt: p.CreatedAt, UpdatedAt: p.UpdatedAt,
		}, p)

		order := must(e.Shop.Orders.Insert(e.Ctx, shop.InsertOrderParams{ProductID: p.ID, Quantity: 3, UnitPrice: "0.10"}))(e)
		require.Equal(e, "0.30", order.Total.String)

		first, second := must(e.Lab.Tickets.Insert(e.Ctx, lab.InsertTicketParams{}))(e), must(e.Lab.Tickets.Insert(e.Ctx, lab.InsertTicketParams{Open: new(false)}))(e)
		require.Equal(e, lab.Ticket{ID: first.ID + 1, Open: false}, second)
		require.True(e, first.Open)
	})
}

func TestValuesComeBackAsTheyWereGiven(t *testing.T) {
	harness.Each(t, func(e *env) {
		id, at := uuid.New(), time.Date(2030, 1, 2, 3, 4, 5, 678901000, time.UTC)
		p := must(e.Shop.Products.Insert(e.Ctx, shop.InsertProductParams{
			ID: &id, SKU: "a", Name: `it's "a" \ % ? $1 🎉 `, Price: new(long(e, "12345678901234567.89")), Status: new(postgresql.ProductStatusActive),
			Description: sql.NullString{Valid: true}, CreatedAt: &at,
			Attributes: pqtype.NullRawMessage{RawMessage: json.RawMessage(`{"a": ["é"]}`), Valid: true},
		}))(e)
		for _, got := range []shop.Product{p, must(e.Shop.Products.Get(e.Ctx, id))(e), must(e.Shop.Products.Update(e.Ctx, p))(e)} {
			require.Equal(e, []any{id, `it's "a" \ % ? $1 🎉 `, long(e, "12345678901234567.89"), postgresql.ProductStatusActive, sql.NullString{Valid: true}},
				[]any{got.ID, got.Name, got.Price, got.Status, got.Description})
			require.True(e, at.Equal(got.CreatedAt))
			require.JSONEq(e, `{"a": ["é"]}`, string(got.Attributes.RawMessage))
		}

		blob := must(e.Lab.Blobs.Insert(e.Ctx, lab.InsertBlobParams{ID: []byte{0, '\'', 255}, Weight: sql.NullFloat64{Float64: 0.1, Valid: true}}))(e)
		blob = must(e.Lab.Blobs.Update(e.Ctx, blob))(e)
		require.Equal(e, []any{[]byte{0, '\'', 255}, []byte(nil), 0.1}, []any{blob.ID, blob.Extra, blob.Weight.Float64})
		require.Empty(e, blob.Body)
	})
}

func TestEveryShopRepositoryRunsEveryStatement(t *testing.T) {
	harness.Each(t, func(e *env) {
		key := newStock(e, 5)
		order := must(e.Shop.Orders.Insert(e.Ctx, shop.InsertOrderParams{ProductID: key.ProductID, Quantity: 1, UnitPrice: "2"}))(e)
		job := must(e.Shop.Jobs.Insert(e.Ctx, shop.InsertJobParams{Kind: "mail"}))(e)
		require.JSONEq(e, "{}", string(job.Payload))

		e.Must(e.Shop.Tx(e.Ctx, func(ctx context.Context, tx *shop.Tx) error {
			require.Equal(e, job, must(tx.Jobs.Lock(ctx, job.ID))(e))
			must(tx.Jobs.Modify(ctx, job.ID, func(j *shop.Job) error { j.Attempts++; return nil }))(e)
			require.EqualValues(e, 1, must(tx.Jobs.Get(ctx, job.ID))(e).Attempts)

			must(tx.Orders.Modify(ctx, order.ID, func(o *shop.Order) error { o.Quantity = 4; return nil }))(e)
			order = must(tx.Orders.Update(ctx, must(tx.Orders.Lock(ctx, order.ID))(e)))(e)
			require.Equal(e, "8.00", order.Total.String)
			e.Must(tx.Orders.Delete(ctx, order))

			must(tx.Stocks.Modify(ctx, key, func(s *shop.Stock) error { s.Reserved = 2; return nil }))(e)
			stock := must(tx.Stocks.Update(ctx, must(tx.Stocks.Lock(ctx, key))(e)))(e)
			require.Equal(e, shop.Stock{ProductID: key.ProductID, Warehouse: "main", Quantity: 5, Reserved: 2, Version: 3}, stock)
			e.Must(tx.Stocks.Delete(ctx, stock))

			must(tx.Products.Modify(ctx, key.ProductID, func(p *shop.Product) error { p.Name = "Desk"; return nil }))(e)
			return tx.Products.Delete(ctx, must(tx.Products.Lock(ctx, key.ProductID))(e))
		}, retry.Isolation(sql.LevelReadCommitted))) // It reads both before and after its locks.
		require.ErrorIs(e, errorOf(e.Shop.Products.Get(e.Ctx, key.ProductID)), sqlock.ErrNotFound)
		require.ErrorIs(e, errorOf(e.Shop.Stocks.Get(e.Ctx, key)), sqlock.ErrNotFound)
		require.ErrorIs(e, errorOf(e.Shop.Orders.Get(e.Ctx, order.ID)), sqlock.ErrNotFound)
	})
}

func TestAwkwardNamesAreQuoted(t *testing.T) {
	harness.Each(t, func(e *env) {
		row := must(e.Lab.OrderLines.Insert(e.Ctx, lab.InsertOrderLineParams{Key: "k"}))(e)
		row.Select = sql.NullString{String: "s", Valid: true}
		row = must(e.Lab.OrderLines.Update(e.Ctx, row))(e)
		require.Equal(e, lab.OrderLine{Key: "k", Select: row.Select, ABC1: 7, Rev: 2}, row)
		e.Must(e.Lab.OrderLines.Delete(e.Ctx, row))
	})
}

func TestDecimalKeysAreComparedExactly(t *testing.T) {
	harness.Each(t, func(e *env) {
		levels := []string{long(e, "12345678901234567.88"), long(e, "12345678901234567.89")}
		for _, level := range levels {
			must(e.Lab.Rates.Insert(e.Ctx, lab.InsertRateParams{Level: level}))(e)
		}
		must(e.Lab.Rates.Modify(e.Ctx, levels[1], func(r *lab.Rate) error { r.Label = "x"; return nil }))(e)
		require.Equal(e, []string{"", "x"}, harness.Column[string](e, e.Other, "SELECT label FROM rates ORDER BY level"))
	})
}

func TestATakenKeyNamesItsTableAndConstraint(t *testing.T) {
	harness.Each(t, func(e *env) {
		newProduct(e, "' for key 'x")
		row, err := e.Shop.Products.Insert(e.Ctx, shop.InsertProductParams{SKU: "' for key 'x"})
		var exists *sqlock.ExistsError
		require.ErrorAs(e, err, &exists)
		require.ErrorIs(e, err, sqlock.ErrExists)
		require.Equal(e, []string{"products", e.Pick("products_sku_key", "sku")}, []string{exists.Table, exists.Constraint})
		require.Zero(e, row)
		requireDriverError(e, err)
	})
}

func TestModifyWritesOnlyWhatChanged(t *testing.T) {
	harness.On(t, alsoUnderSnapshotIsolation(harness.All), func(e *env) {
		e.Accounts(1)
		deposit := sync.OnceFunc(func() { e.Exec(e.Other, "UPDATE accounts SET balance = 9") }) // Older code, which leaves the version alone.
		row := must(e.Lab.Accounts.Modify(e.Ctx, 1, func(a *lab.Account) error {
			deposit()
			a.Owner = "ann"
			return nil
		}))(e)
		require.Equal(e, lab.Account{ID: 1, Owner: "ann", Balance: 9, Version: 2}, row)

		must(e.Lab.Blobs.Insert(e.Ctx, lab.InsertBlobParams{ID: []byte("k"), Body: []byte("abc")}))(e)
		blob := must(e.Lab.Blobs.Modify(e.Ctx, []byte("k"), func(b *lab.Blob) error { b.Body[0] = 'x'; return nil }))(e)
		require.Equal(e, "xbc", string(blob.Body), "an edit in place is a change")
	})
}

func TestInATransactionModifyLocksARowThatHasNoVersion(t *testing.T) {
	harness.Each(t, func(e *env) {
		must(e.Lab.Tallies.Insert(e.Ctx, lab.InsertTallyParams{ID: 1}))(e)
		must(e.Lab.Tallies.Modify(e.Ctx, 1, func(*lab.Tally) error {
			require.True(e, e.IsLocked("SELECT * FROM tallies"))
			return nil
		}, retry.MaxAttempts(1)))(e)
		e.Must(errors.Join(harness.Together(20, func(int) error {
			return errorOf(e.Lab.Tallies.Modify(e.Ctx, 1, func(t *lab.Tally) error { t.Hits++; return nil }))
		})...))
		require.EqualValues(e, 20, e.Int("SELECT hits FROM tallies"))
	})
}

func TestModifyStoresNothingAfterABadCallback(t *testing.T) {
	harness.Each(t, func(e *env) {
		order := must(e.Shop.Orders.Insert(e.Ctx, shop.InsertOrderParams{ProductID: newProduct(e, "a").ID, Quantity: 1, UnitPrice: "1"}))(e)
		for message, change := range map[string]func(*shop.Order) error{
			"id cannot be changed":      func(o *shop.Order) error { o.ID++; return nil },
			"version cannot be changed": func(o *shop.Order) error { o.Version.Int32++; return nil },
			"total cannot be changed":   func(o *shop.Order) error { o.Total.String = "5"; return nil },
			errOwn.Error():              func(o *shop.Order) error { o.Quantity++; return errOwn },
		} {
			require.ErrorContains(e, errorOf(e.Shop.Orders.Modify(e.Ctx, order.ID, change)), message)
		}
		require.Panics(e, func() { _, _ = e.Shop.Orders.Modify(e.Ctx, order.ID, func(*shop.Order) error { panic("no") }) })
		require.Equal(e, order, must(e.Shop.Orders.Get(e.Ctx, order.ID))(e))
	})
}

func TestAWriteReturnsItsOwnRowNotALaterOne(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		balances := make([]int64, 40)
		e.Must(errors.Join(harness.Together(len(balances), func(i int) error {
			row, err := e.Lab.Accounts.Modify(e.Ctx, 1, deposit(1))
			balances[i] = row.Balance
			return err
		})...))
		want := make([]int64, len(balances))
		for i := range want {
			want[i] = int64(i + 1)
		}
		require.ElementsMatch(e, want, balances)
	})
}

func TestLockHoldsTheRowUntilTheTransactionEnds(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(2)
		e.Hold(harness.Touch(2))
		err := e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error {
			// A Tx's repositories are in it whatever the context.
			must(tx.Accounts.Lock(e.Ctx, 1))(e)
			require.True(e, e.AccountIsLocked(1))
			require.ErrorIs(e, errorOf(tx.Accounts.Lock(ctx, 2, pessimistic.SkipLocked)), sqlock.ErrNotFound)
			require.ErrorContains(e, errorOf(tx.Accounts.Lock(ctx, 2, pessimistic.SkipLocked, pessimistic.NoWait)), "not both")
			return errorOf(tx.Accounts.Lock(ctx, 2, pessimistic.NoWait))
		})
		require.ErrorIs(e, err, sqlock.ErrLocked)
		require.False(e, e.AccountIsLocked(1))
	})
}

func TestARepositoryNamesTheEngineThatItLacks(t *testing.T) {
	harness.On(t, mysqlTargets, func(e *env) {
		require.ErrorContains(e, errorOf(pgonly.New(e.Runner).WarehouseBins.Get(e.Ctx, 1)), "warehouse.bins was not generated for "+string(e.Dialect))
	})
}

func TestArraysIdentitiesAndOtherSchemas(t *testing.T) {
	harness.On(t, postgresTargets, func(e *env) {
		bins := pgonly.New(e.Runner).WarehouseBins
		bin := must(bins.Insert(e.Ctx, pgonly.InsertWarehouseBinParams{}))(e)
		require.Equal(e, []any{[]string{}, []int32(nil)}, []any{bin.Tags, bin.Sizes})
		bin.Tags, bin.Sizes = []string{`a,"b`, "c"}, []int32{1}
		must(bins.Update(e.Ctx, bin))(e)
		bin = must(bins.Modify(e.Ctx, bin.ID, func(b *pgonly.WarehouseBin) error { b.Sizes[0]++; return nil }))(e)
		require.Equal(e, []any{[]string{`a,"b`, "c"}, []int32{2}}, []any{bin.Tags, bin.Sizes})
	})
}

func TestUnsignedKeysNullJSONAndOnUpdate(t *testing.T) {
	harness.On(t, mysqlTargets, func(e *env) {
		meters := myonly.New(e.Runner).Meters
		long := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)
		meter := must(meters.Insert(e.Ctx, myonly.InsertMeterParams{ID: new(uint64(math.MaxInt64 + 5)), Reading: new(uint64(math.MaxUint64)), Touched: &long}))(e)
		require.Nil(e, meter.Settings)
		meter = must(meters.Update(e.Ctx, meter))(e)
		require.Equal(e, uint64(math.MaxUint64), meter.Reading)
		require.True(e, meter.Touched.After(long), "Update leaves an ON UPDATE column to the server")
		require.Greater(e, must(meters.Insert(e.Ctx, myonly.InsertMeterParams{}))(e).ID, meter.ID)
	})
}

func TestBeginRunsFirstEvenForARead(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		begun := 0
		e.Use(retry.Config{Begin: func(ctx context.Context, tx *retry.Tx) error {
			if begun++; begun == 4 {
				return errOwn
			}
			return errorOf(tx.ExecContext(ctx, harness.Touch(1)))
		}})
		require.EqualValues(e, 1, account(e, 1).Balance)
		n, err := attempts(e, func(ctx context.Context, _ *retry.Tx, _ int) error {
			require.EqualValues(e, 2, must(e.Lab.Accounts.Get(ctx, 1))(e).Balance)
			return sqlock.ErrConflict
		})
		require.ErrorIs(e, err, errOwn)
		require.Equal(e, 2, n)
	})
}
