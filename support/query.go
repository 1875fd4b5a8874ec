package support

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/handle"
	"github.com/sqlock/sqlock/internal/relay"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/retry"
)

// Queries is where portable queries run.
type Queries struct{ binding }

// OpenQueries binds portable queries to a runner.
func OpenQueries(runner *retry.Runner) Queries { return Queries{binding{runner: runner}} }

// In returns the queries bound to a transaction.
func (q Queries) In(tx *retry.Tx) Queries {
	q.scope = handle.Unwrap[txn.Scope](tx)
	return q
}

// A Query is one call of a portable query, whose rows are R.
type Query[R any] struct {
	Name string
	// MySQL serves MariaDB too.
	PostgreSQL, MySQL Statement[R]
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

type list []any

// List returns the argument for a sqlc.slice, which is one parameter for each item.
func List[T any](items []T) any {
	args := make(list, len(items))
	for i, item := range items {
		args[i] = item
	}
	return args
}

// One returns a query's first row.
func One[R any](ctx context.Context, on Queries, query Query[R]) (row R, err error) {
	return result(&row, query.run(ctx, on, func(ctx context.Context, db txn.Statements, s Statement[R]) error {
		found, err := db.Scan(ctx, s.SQL, s.Args, s.targets(&row)...)
		if err == nil && !found {
			return fmt.Errorf("%w: %s", sqlock.ErrNotFound, query.Name)
		}
		return err
	}))
}

// Many returns all of a query's rows.
func Many[R any](ctx context.Context, on Queries, query Query[R]) (all []R, err error) {
	return result(&all, query.run(ctx, on, func(ctx context.Context, db txn.Statements, s Statement[R]) error {
		all = []R{}
		return db.Read(ctx, s.SQL, s.Args, relay.All, func(cells relay.Row) error {
			var row R
			err := cells.Scan(s.targets(&row)...)
			all = append(all, row)
			return err
		})
	}))
}

// Exec runs a query for its effect.
func Exec(ctx context.Context, on Queries, query Query[NoRows]) (outcome sql.Result, err error) {
	return result(&outcome, query.run(ctx, on, func(ctx context.Context, db txn.Statements, s Statement[NoRows]) (err error) {
		outcome, err = db.ExecContext(ctx, s.SQL, s.Args...)
		return err
	}))
}

// RowsAffected is Exec that returns the driver's count.
func RowsAffected(ctx context.Context, on Queries, query Query[NoRows]) (int64, error) {
	outcome, err := Exec(ctx, on, query)
	if err != nil {
		return 0, err
	}
	return outcome.RowsAffected()
}

// run gives a write a transaction, as the repositories do.
func (q Query[R]) run(ctx context.Context, on Queries, fn func(context.Context, txn.Statements, Statement[R]) error) error {
	s := q.MySQL
	if on.runner.Dialect() == sqlock.PostgreSQL {
		s = q.PostgreSQL
	}
	if s.SQL == "" {
		return fmt.Errorf("sqlock: %s was not generated for %s; add a sql entry for that engine", q.Name, on.runner.Dialect())
	}
	s = s.expanded()
	if !txn.MayWrite(s.SQL) && on.readsAlone(ctx) {
		watch := on.pool().WatchCall(ctx, "", q.Name)
		err := fn(ctx, on.pool().Statements, s)
		watch.EndIn(nil, err)
		return sqlock.Classify(err)
	}
	return on.transact(ctx, nil, on.pool().Watched("", q.Name, func(ctx context.Context, scope *txn.Scope) error {
		return fn(ctx, scope.Statements, s)
	}))
}

// expanded returns the statement with its arguments as the driver needs them.
func (s Statement[R]) expanded() Statement[R] {
	args, done, rest := make([]any, 0, len(s.Args)), "", s.SQL
	for _, arg := range s.Args {
		switch arg := arg.(type) {
		case list:
			before, marker, _ := strings.Cut(rest, "/*SLICE:")
			_, rest, _ = strings.Cut(marker, "*/?")
			if done, args = done+before, append(args, arg...); len(arg) == 0 {
				done += "NULL"
			} else {
				done += strings.Repeat(",?", len(arg))[1:]
			}
		case json.RawMessage:
			// Some driver settings send bytes as binary, which JSON columns refuse.
			args = append(args, sql.NullString{String: string(arg), Valid: arg != nil})
		default:
			args = append(args, arg)
		}
	}
	s.SQL, s.Args = done+rest, args
	return s
}

func (s Statement[R]) targets(row *R) []any {
	fields := s.Fields(row)
	for i, field := range fields {
		fields[i] = nullableJSON(field)
	}
	return fields
}
