package suite

import (
	"context"
	"database/sql"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	labmysql "github.com/sqlock/sqlock/tests/lab/gen/mysql"
	labpostgresql "github.com/sqlock/sqlock/tests/lab/gen/postgresql"
	labsqlite "github.com/sqlock/sqlock/tests/lab/gen/sqlite"
)

// describe returns all that a caller can learn from a query.
func describe(e *env, db sqlock.DBTX, query string, args ...any) (seen []any) {
	rows := must(db.QueryContext(e.Ctx, e.SQL(query), args...))(e)
	defer rows.Close()
	for more := true; more; more = rows.NextResultSet() {
		types := must(rows.ColumnTypes())(e)
		for _, column := range types {
			if e.Native { // No driver is under it, and pgx's own for database/sql adds to these details between releases.
				seen = append(seen, column.Name(), column.DatabaseTypeName(), column.ScanType())
			} else {
				seen = append(seen, *column)
			}
		}
		for rows.Next() {
			cells := make([]any, len(types))
			for i := range cells {
				cells[i] = new(any)
			}
			e.Must(rows.Scan(cells...))
			seen = append(seen, cells...)
		}
	}
	e.Must(rows.Err())
	return seen
}

func TestRowsLookJustAsTheDriversDo(t *testing.T) {
	harness.Each(t, func(e *env) {
		newProduct(e, "a")
		newProduct(e, "b")
		compare := func(db *sql.DB, query string, args ...any) {
			bare := db
			if e.Pooled {
				bare = e.Pool(e.Database.Server)
			}
			want, runner := describe(e, bare, query, args...), e.RunnerOn(db, retry.Config{})
			require.Equal(e, want, describe(e, runner, query, args...))
			e.Must(runner.Do(e.Ctx, func(_ context.Context, tx *retry.Tx) error {
				require.Equal(e, want, describe(e, tx, query, args...))
				require.Equal(e, want, describe(e, tx.SQL(), query, args...))
				return nil
			}))
		}
		compare(e.DB, "SELECT * FROM products WHERE name = ? ORDER BY sku", "Lamp")
		compare(e.DB, "SELECT * FROM products WHERE name = ?", "none")
		const twoResults = "SELECT sku FROM products ORDER BY sku; SELECT 1, 2"
		switch e.Driver {
		case "mysql":
			compare(e.Pool(e.Database.With("multiStatements=true")), twoResults)
		case "postgres":
			compare(e.DB, twoResults)
		}
	})
}

func TestARowCanBeScannedAfterLaterStatements(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Must(e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error {
			first, second := tx.QueryRowContext(ctx, "SELECT 1"), tx.QueryRowContext(ctx, "SELECT 2")
			var a, b int
			e.Must(second.Scan(&b))
			e.Must(first.Scan(&a))
			require.Equal(e, []int{1, 2}, []int{a, b})
			return nil
		}))
	})
}

func TestSqlcsPreparedQueriesJoinTheTransaction(t *testing.T) {
	type queries interface {
		InsertAudit(ctx context.Context, note string) error
	}
	harness.Each(t, func(e *env) {
		e.LimitPool(1)
		var q queries
		var withTx func(*sql.Tx) queries
		switch {
		case e.SQLite():
			prepared := must(labsqlite.Prepare(e.Ctx, e.Runner))(e)
			defer func() { e.Must(prepared.Close()) }()
			q, withTx = prepared, func(tx *sql.Tx) queries { return prepared.WithTx(tx) }
		case e.Postgres():
			prepared := must(labpostgresql.Prepare(e.Ctx, e.Runner))(e)
			defer func() { e.Must(prepared.Close()) }()
			q, withTx = prepared, func(tx *sql.Tx) queries { return prepared.WithTx(tx) }
		default:
			prepared := must(labmysql.Prepare(e.Ctx, e.Runner))(e)
			defer func() { e.Must(prepared.Close()) }()
			q, withTx = prepared, func(tx *sql.Tx) queries { return prepared.WithTx(tx) }
		}
		onPool := must(e.DB.Prepare("SELECT 1"))(e)
		defer onPool.Close()

		err := e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error {
			e.Must(q.InsertAudit(ctx, "by context"))
			e.Must(withTx(tx.SQL()).InsertAudit(e.Ctx, "by WithTx"))
			return errorOf(tx.SQL().Stmt(onPool).Exec())
		})
		require.ErrorContains(e, err, "prepare it on the Runner")
		e.Must(q.InsertAudit(e.Ctx, "alone"))
		require.Equal(e, []string{"alone"}, e.Audits())
	})
}
