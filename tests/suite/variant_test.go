package suite

import (
	"context"
	"database/sql"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/gen/mysql"
	"github.com/sqlock/sqlock/gen/postgresql"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/gen/sqlite"
	"github.com/sqlock/sqlock/optlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/lab/gen/myonly"
	"github.com/sqlock/sqlock/tests/lab/gen/myqueries"
	labmysql "github.com/sqlock/sqlock/tests/lab/gen/mysql"
	"github.com/sqlock/sqlock/tests/lab/gen/pgonly"
	"github.com/sqlock/sqlock/tests/lab/gen/pgqueries"
	labpostgresql "github.com/sqlock/sqlock/tests/lab/gen/postgresql"
	labsqlite "github.com/sqlock/sqlock/tests/lab/gen/sqlite"
)

// call runs one of sqlc's methods by name, since each engine's package has its
// own types. Fields are those of its parameter struct, or its only parameter.
func call(ctx context.Context, e *env, name string, fields ...any) (result reflect.Value, err error) {
	packages := []any{mysql.New(e.Runner), labmysql.New(e.Runner), myqueries.New(e.Runner)}
	if e.Postgres() {
		packages = []any{postgresql.New(e.Runner), labpostgresql.New(e.Runner), pgqueries.New(e.Runner)}
	}
	if e.SQLite() {
		packages = []any{sqlite.New(e.Runner), labsqlite.New(e.Runner)}
	}
	var method reflect.Value
	for i := 0; !method.IsValid(); i++ {
		method = reflect.ValueOf(packages[i]).MethodByName(name)
	}
	args := []reflect.Value{reflect.ValueOf(ctx)}
	if len(fields) == 1 {
		args = append(args, reflect.ValueOf(fields[0]))
	} else if len(fields) > 1 {
		args = append(args, reflect.New(method.Type().In(1)).Elem())
		for i, field := range fields {
			args[1].Field(i).Set(reflect.ValueOf(field))
		}
	}
	results := method.Call(args)
	err, _ = results[1].Interface().(error)
	return results[0], err
}

func callVersioned(e *env, name string, fields ...any) error {
	result, err := call(e.Ctx, e, name+"Versioned", fields...)
	if result.CanInt() {
		return optlock.Check(result.Int(), err)
	}
	return errorOf(optlock.CheckRow(result, err))
}

// checkLockingVariants runs a query's three variants on a free row and on a held one.
func checkLockingVariants(e *env, name, row string, fields ...any) {
	e.Helper()
	run := func(suffix string, then func()) (found bool, err error) {
		err = e.Runner.Do(e.Ctx, func(ctx context.Context, _ *retry.Tx) error {
			result, err := call(ctx, e, name+suffix, fields...)
			found = err == nil && (result.Kind() != reflect.Slice || result.Len() > 0)
			then()
			return err
		})
		return found, err
	}
	for _, suffix := range []string{"", "NoWait", "SkipLocked"} {
		require.True(e, must(run(suffix, func() {
			require.True(e, e.IsLocked(row), name+suffix)
			if strings.HasSuffix(name, "ForShare") {
				_, err := call(e.Ctx, e, name+"NoWait", fields...)
				require.NoError(e, err, "another reader gets in")
			}
		}))(e), name+suffix)
	}

	if e.SQLite() { // The transaction waits for a holder as it begins, and so the query never meets one.
		return
	}
	holder := e.Hold(row + " FOR UPDATE")
	require.ErrorIs(e, errorOf(run("NoWait", func() {})), sqlock.ErrLocked, name)
	found, err := run("SkipLocked", func() {})
	require.False(e, found, name)
	if err != nil {
		require.ErrorIs(e, err, sqlock.ErrNotFound)
	}
	e.Must(holder.Rollback())
}

func TestTheShopsLockingVariantsLock(t *testing.T) {
	harness.Each(t, func(e *env) {
		key := newStock(e, 1)
		checkLockingVariants(e, "GetProductForUpdate", "SELECT * FROM products", key.ProductID)
		checkLockingVariants(e, "GetProductForShare", "SELECT * FROM products", key.ProductID)
		checkLockingVariants(e, "GetStockForUpdate", "SELECT * FROM stocks", key.ProductID, key.Warehouse)
		checkLockingVariants(e, "ListStocksForUpdate", "SELECT * FROM stocks", key.ProductID)
	})
}

func TestLockingVariantsOfJoinsCTEsAndComments(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Exec(e.Other, "INSERT INTO accounts (id, balance) VALUES (1, 500)")
		e.Exec(e.Other, "INSERT INTO audits VALUES ('a', 1)")
		checkLockingVariants(e, "AuditedAccountsForUpdate", "SELECT * FROM accounts")
		checkLockingVariants(e, "RichAccountsForUpdate", "SELECT * FROM accounts")
		checkLockingVariants(e, "OtherAccountForUpdate", "SELECT * FROM accounts", int64(1))
		checkLockingVariants(e, "OtherAccountForShare", "SELECT * FROM accounts", int64(1))
	})
}

func TestTheShopsVersionedVariantsCheckAndRaise(t *testing.T) {
	harness.Each(t, func(e *env) {
		p := newProduct(e, "a")
		e.Must(callVersioned(e, "SetPrice", "5.00", p.ID, int64(1)))
		require.Equal(e, sqlock.ErrStale, callVersioned(e, "SetPrice", "6.00", p.ID, int64(1)))
		e.Must(callVersioned(e, "RenameProduct", "Desk", p.ID, int64(2)))
		require.Equal(e, sqlock.ErrStale, callVersioned(e, "RenameProduct", "Chair", p.ID, int64(2)))
		p = must(e.Shop.Products.Get(e.Ctx, p.ID))(e)
		require.Equal(e, []any{"5.00", "Desk", int64(3)}, []any{p.Price, p.Name, p.Version})

		order := must(e.Shop.Orders.Insert(e.Ctx, shop.InsertOrderParams{ProductID: p.ID, Quantity: 1, UnitPrice: "1"}))(e)
		e.Exec(e.Other, "UPDATE orders SET version = NULL")
		var none, first any = sql.NullInt32{}, sql.NullInt32{Int32: 1, Valid: true}
		if e.SQLite() {
			none, first = sql.NullInt64{}, sql.NullInt64{Int64: 1, Valid: true}
		}
		e.Must(callVersioned(e, "SetNote", sql.NullString{}, order.ID, none))
		require.Equal(e, sqlock.ErrStale, callVersioned(e, "CancelOrder", order.ID, none))
		e.Must(callVersioned(e, "CancelOrder", order.ID, first))
		require.Zero(e, e.Int("SELECT count(*) FROM orders"))
	})
}

func TestVersionedVariantsOfOrJoinsAndOwnRaises(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Exec(e.Other, "INSERT INTO accounts (id, version) VALUES (1, 5), (2, 1)")
		e.Exec(e.Other, "INSERT INTO audits VALUES ('audited', 1)")

		e.Must(callVersioned(e, "RenameEither", "either", int64(1), int64(2), int64(1)))
		require.Equal(e, lab.Account{ID: 1, Version: 5}, account(e, 1), "OR does not escape the check")
		require.Equal(e, lab.Account{ID: 2, Owner: "either", Version: 2}, account(e, 2))

		require.Equal(e, sqlock.ErrStale, callVersioned(e, "RenameAudited", int64(2)))
		e.Must(callVersioned(e, "RenameAudited", int64(5)))
		e.Must(callVersioned(e, "Deposit", int64(9), int64(1), int64(6)))
		require.Equal(e, lab.Account{ID: 1, Owner: "audited", Balance: 9, Version: 7}, account(e, 1))

		must(e.Lab.Blobs.Insert(e.Ctx, lab.InsertBlobParams{ID: []byte("k")}))(e)
		e.Exec(e.Other, "UPDATE blobs SET version = 5000000000")
		e.Must(callVersioned(e, "ClearBlobs", sql.NullInt64{Int64: 5000000000, Valid: true}))
		require.EqualValues(e, 5000000001, e.Int("SELECT version FROM blobs"))
	})
}

func TestVariantsOnATableInAnotherSchema(t *testing.T) {
	harness.On(t, postgresTargets, func(e *env) {
		bin := must(pgonly.New(e.Runner).WarehouseBins.Insert(e.Ctx, pgonly.InsertWarehouseBinParams{}))(e)
		checkLockingVariants(e, "GetBinForUpdate", "SELECT * FROM warehouse.bins", bin.ID)
		e.Must(callVersioned(e, "SetCode", "b", bin.ID, int32(1)))
		require.Equal(e, sqlock.ErrStale, callVersioned(e, "SetCode", "c", bin.ID, int32(1)))
	})
}

func TestAVersionedVariantKeepsOrderByAndLimit(t *testing.T) {
	harness.On(t, mysqlTargets, func(e *env) {
		for range 2 {
			must(myonly.New(e.Runner).Meters.Insert(e.Ctx, myonly.InsertMeterParams{}))(e)
		}
		e.Must(callVersioned(e, "ResetMeters", uint8(1)))
		require.Equal(e, []int{2, 1}, harness.Column[int](e, e.Other, "SELECT Version FROM Meters ORDER BY ID"))
	})
}
