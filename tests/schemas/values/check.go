package values

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	_ "github.com/go-sql-driver/mysql" // A driver.
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib" // A driver.
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/pgxtx"
	"github.com/sqlock/sqlock/retry"
)

// RunVariable is the environment variable that has a Run, as JSON.
const RunVariable = "SQLOCK_VALUES_RUN"

// A Run is one driver on one database.
type Run struct {
	Driver, DSN string
	// Native has the runner on a pgxpool.
	Native bool
	// Report is the file for a line on each edge, which says how the server has stored it.
	Report string
}

// Check tries every edge on a generated package. columns has each table's Columns.
func Check[Store, Tx any](t *testing.T, newStore func(*retry.Runner) *Store, inTx func(*Store, context.Context, func(context.Context, *Tx) error, ...retry.Option) error, columns ...any) {
	var run Run
	require.NoError(t, json.Unmarshal([]byte(os.Getenv(RunVariable)), &run))
	db, err := sql.Open(run.Driver, run.DSN)
	require.NoError(t, err)
	defer db.Close()
	runner := run.newRunner(t, db)
	store, types := newStore(runner), MySQL
	if runner.Dialect() == sqlock.PostgreSQL {
		types = PostgreSQL
	}
	var report strings.Builder
	for n, sqlType := range types {
		member := strings.ToUpper(Table(n))
		for i, edge := range sqlType.Edges {
			t.Run(fmt.Sprint(sqlType.SQL, " ", i), func(t *testing.T) {
				x := &trial{T: t, db: db, dialect: runner.Dialect(), table: Table(n), sqlType: sqlType, columns: reflect.ValueOf(columns[n])}
				x.repository = reflect.ValueOf(store).Elem().FieldByName(member)
				x.inTx = func(fn func(repository reflect.Value)) {
					require.NoError(t, inTx(store, t.Context(), func(_ context.Context, tx *Tx) error {
						fn(reflect.ValueOf(tx).Elem().FieldByName(member))
						return nil
					}))
				}
				fmt.Fprintf(&report, "%s, %v: %s\n", sqlType.SQL, edge, x.try(edge))
			})
		}
	}
	require.NoError(t, os.WriteFile(run.Report, []byte(report.String()), 0o600))
}

func (run Run) newRunner(t *testing.T, db *sql.DB) *retry.Runner {
	if !run.Native {
		runner, err := retry.New(t.Context(), db, retry.Config{})
		require.NoError(t, err)
		return runner
	}
	pool, err := pgxpool.New(t.Context(), run.DSN)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	runner, err := pgxtx.New(t.Context(), pool, retry.Config{})
	require.NoError(t, err)
	return runner.Runner
}

// A trial is one edge of one type.
type trial struct {
	*testing.T
	db                  *sql.DB
	dialect             sqlock.Dialect
	table               string
	sqlType             Type
	repository, columns reflect.Value
	inTx                func(func(repository reflect.Value))
}

// try returns the edge as the server has stored it.
func (x *trial) try(edge any) string {
	params := reflect.New(x.repository.MethodByName("Insert").Type().In(1)).Elem()
	a, b := params.FieldByName("A"), params.FieldByName("B")
	a.Set(x.field(a.Type(), edge))
	key := a
	if x.sqlType.Unkeyed {
		key = params.FieldByName("ID")
	}
	x.insertAndFind(params, key) // With NULL.
	b.Set(x.field(b.Type(), edge))
	stored := x.insertAndFind(params, key)

	x.call(x.repository, "Patch", key, x.columns.FieldByName("B").MethodByName("To").Call([]reflect.Value{b})[0])
	x.call(x.repository, "Put", params)
	require.Equal(x, stored, x.stored(), "To and Put store what Insert did")
	return stored
}

func (x *trial) insertAndFind(params, key reflect.Value) (stored string) {
	_, err := x.db.ExecContext(x.Context(), "DELETE FROM "+x.table)
	require.NoError(x, err)
	x.call(x.repository, "Insert", params)
	stored = x.stored()

	for _, name := range []string{"A", "B"} {
		if column := x.columns.FieldByName(name); column.IsValid() && column.MethodByName("Is").IsValid() {
			x.Log(name + ".Is")
			x.call(x.repository, "Patch", key, column.MethodByName("Is").Call([]reflect.Value{params.FieldByName(name)})[0])
		}
	}
	x.call(x.repository, "GetOrInsert", params)
	row := x.call(x.repository, "Get", key)
	row = x.call(x.repository, "Update", withOtherRaised(row))
	row = x.call(x.repository, "CompareAndSwap", row, withOtherRaised(row))
	x.inTx(func(repository reflect.Value) {
		keys := reflect.Append(reflect.MakeSlice(reflect.SliceOf(key.Type()), 0, 2), key, key)
		require.Equal(x, 2, x.call(repository, "LockMany", keys).Len())
	})
	require.EqualValues(x, 2, row.FieldByName("Other").Int())
	require.Equal(x, stored, x.stored(), "writes of another column leave it alone")
	return stored
}

func withOtherRaised(row reflect.Value) reflect.Value {
	changed := reflect.New(row.Type()).Elem()
	changed.Set(row)
	changed.FieldByName("Other").SetInt(row.FieldByName("Other").Int() + 1)
	return changed
}

func (x *trial) field(goType reflect.Type, edge any) reflect.Value {
	value, err := fieldFor(goType, x.sqlType.SQL, edge)
	require.NoError(x, err)
	return value
}

// call returns the first result of a method that must succeed.
func (x *trial) call(repository reflect.Value, name string, args ...reflect.Value) reflect.Value {
	results := repository.MethodByName(name).Call(append([]reflect.Value{reflect.ValueOf(x.Context())}, args...))
	if err, failed := results[len(results)-1].Interface().(error); failed {
		x.Fatalf("%s: %v", name, err)
	}
	return results[0]
}

// stored returns the table's only row, as the server spells it.
func (x *trial) stored() string {
	spell := "%s::text"
	switch {
	case x.dialect == sqlock.PostgreSQL:
	case strings.HasPrefix(x.sqlType.SQL, "float"):
		spell = "CAST(CAST(%s AS DOUBLE) AS CHAR)"
	default:
		spell = "CAST(%s AS BINARY)"
	}
	var rows int
	var a, b sql.NullString
	query := fmt.Sprintf("SELECT count(*) OVER (), "+spell+", "+spell+" FROM %s", "a", "b", x.table)
	require.NoError(x, x.db.QueryRowContext(x.Context(), query).Scan(&rows, &a, &b))
	require.Equal(x, 1, rows)
	if b.Valid {
		require.Equal(x, a, b, "a nullable column stores the same")
	}
	return fmt.Sprintf("%q, nullable set: %t", a.String, b.Valid)
}
