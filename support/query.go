package support

import (
	"context"
	"database/sql"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/handle"
	"github.com/sqlock/sqlock/internal/portable"
	"github.com/sqlock/sqlock/retry"
)

// Queries is where portable queries run.
type Queries struct{ on portable.Queries }

// OpenQueries binds portable queries to a runner.
func OpenQueries(runner *retry.Runner, _ RunSqlockGenerateToMatchVersion3) Queries {
	return Queries{portable.Open(handle.Unwrap(runner))}
}

// In returns the queries bound to a transaction.
func (q Queries) In(tx *retry.Tx) Queries { return Queries{q.on.In(handle.Unwrap(tx))} }

// A Query is one call of a portable query, whose rows are R.
type Query[R any] struct {
	Name string
	// PGX is set if the parameters and the rows have pgx's own types.
	PGX bool
	// The MySQL statement is used on MariaDB too.
	PostgreSQL, MySQL, SQLite Statement[R]
}

// NoRows is the row of a query that returns none.
type NoRows struct{}

// A Statement is a query as one engine runs it.
type Statement[R any] struct {
	SQL  string
	Args []any
	// Fields returns what to scan each column into.
	Fields func(*R) []any
}

// List returns the argument for a sqlc.slice, which is one parameter for each item.
func List[T any](items []T) any {
	args := make(portable.List, len(items))
	for i, item := range items {
		args[i] = item
	}
	return args
}

func (q Query[R]) untyped(on Queries) portable.Query {
	s := engine.Choose(on.on.Engine(), &q.PostgreSQL, &q.MySQL, &q.SQLite)
	fields := s.Fields
	return portable.Query{Name: q.Name, Native: q.PGX, SQL: s.SQL, Args: s.Args, Fields: func(row any) []any { return fields(row.(*R)) }}
}

// One returns a query's first row.
func One[R any](ctx context.Context, on Queries, query Query[R]) (row R, err error) {
	err = on.on.One(ctx, query.untyped(on), &row)
	return row, err
}

// Many returns all of a query's rows.
func Many[R any](ctx context.Context, on Queries, query Query[R]) (all []R, err error) {
	err = on.on.Many(ctx, query.untyped(on), &all)
	return all, err
}

// Exec runs a query for its effect.
func Exec(ctx context.Context, on Queries, query Query[NoRows]) (sql.Result, error) {
	return on.on.Exec(ctx, query.untyped(on))
}

// RowsAffected is Exec that returns the driver's count.
func RowsAffected(ctx context.Context, on Queries, query Query[NoRows]) (int64, error) {
	outcome, err := Exec(ctx, on, query)
	if err != nil {
		return 0, err
	}
	return outcome.RowsAffected()
}

// CommandTag is Exec for a query with PGX set. It returns the text of a pgconn.CommandTag.
func CommandTag(ctx context.Context, on Queries, query Query[NoRows]) (string, error) {
	query.PGX = true
	outcome, err := Exec(ctx, on, query)
	if err != nil {
		return "", err
	}
	return outcome.(backend.Tagged).CommandTag(), nil
}
