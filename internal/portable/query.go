// Package portable runs the queries that are generated once for all engines.
package portable

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/method"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/runner"
	"github.com/sqlock/sqlock/internal/sqltext"
	"github.com/sqlock/sqlock/internal/store/stores"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// Queries is where portable queries run.
type Queries struct{ method.Binding }

// Open binds portable queries to a runner.
func Open(on *runner.Runner) Queries { return Queries{method.Binding{Runner: on}} }

// In returns the queries bound to a transaction.
func (qs Queries) In(scope *txn.Scope) Queries {
	qs.Scope = scope
	return qs
}

// Engine returns the runner's engine, which decides which form of a query is used.
func (qs Queries) Engine() *engine.Engine { return qs.Runner.Pool().Engine() }

// A Query is one call of a portable query. Its SQL is empty if it was not generated for the engine.
type Query struct {
	Name, SQL string
	Args      []any
	// Native is set if the arguments and the rows have pgx's own types.
	Native bool
	// Fields takes a pointer to a row, and returns what to scan each column into.
	Fields func(row any) []any
}

// A List is the argument for a sqlc.slice, which is one parameter for each item.
type List []any

// One reads a query's first row.
func (qs Queries) One(ctx context.Context, q Query, row any) error {
	return value.ResetOn(row, qs.run(ctx, q, func(ctx context.Context, db txn.Statements, statement backend.Statement) error {
		statement.Limit = 1
		reply, err := db.Send(ctx, statement, func(cells record.Row) error { return q.scan(cells, row) })
		if err == nil && len(reply.Rows) == 0 {
			return fmt.Errorf("%w: %s", sqlock.ErrNotFound, q.Name)
		}
		return err
	}))
}

// Many reads all of a query's rows into the slice that rows points to.
func (qs Queries) Many(ctx context.Context, q Query, rows any) error {
	rowType := reflect.TypeOf(rows).Elem().Elem()
	return value.ResetOn(rows, qs.run(ctx, q, func(ctx context.Context, db txn.Statements, statement backend.Statement) error {
		statement.Limit = record.All
		var all []any
		_, err := db.Send(ctx, statement, func(cells record.Row) error {
			row := reflect.New(rowType).Interface()
			all = append(all, row)
			return q.scan(cells, row)
		})
		table.CopyAll(rows, all)
		return err
	}))
}

// Exec runs a query for its effect.
func (qs Queries) Exec(ctx context.Context, q Query) (outcome sql.Result, err error) {
	err = qs.run(ctx, q, func(ctx context.Context, db txn.Statements, statement backend.Statement) error {
		reply, err := db.Send(ctx, statement, nil)
		outcome = reply.Result
		return err
	})
	if err != nil {
		return nil, err
	}
	return outcome, nil
}

// run calls send with the query's statement. A query that may write always runs in a
// transaction, as the repositories' writes do.
func (qs Queries) run(ctx context.Context, q Query, send func(context.Context, txn.Statements, backend.Statement) error) error {
	if q.Native {
		if _, err := stores.NativeTypes(qs.Runner.Pool(), q.Name); err != nil {
			return err
		}
	}
	if q.SQL == "" {
		return fmt.Errorf("sqlock: %s was not generated for %s; add a sql entry for that engine", q.Name, qs.Engine().Name)
	}
	statement, pool := q.expanded(), qs.Runner.Pool()
	if !qs.Engine().Dialect.Read(statement.Text).Any(sqltext.MayWrite) && qs.ReadsAlone(ctx) {
		clock := pool.Observer().StartCall(ctx, "", q.Name)
		err := backend.UntilCurrent(func() (bool, error) { return false, send(ctx, pool.Statements, statement) })
		clock.EndIn(nil, err)
		return sqlock.Classify(err)
	}
	c := method.Call{Binding: qs.Binding, Operation: q.Name, Work: func(ctx context.Context, scope *txn.Scope) error {
		return send(ctx, scope.Statements, statement)
	}}
	return c.Run(ctx)
}

// expanded returns the statement with its arguments as the driver needs them.
func (q Query) expanded() backend.Statement {
	args, done, rest := make([]any, 0, len(q.Args)), "", q.SQL
	for _, arg := range q.Args {
		switch arg := arg.(type) {
		case List:
			before, marker, _ := strings.Cut(rest, "/*SLICE:")
			_, rest, _ = strings.Cut(marker, "*/?")
			done, args = done+before, append(args, arg...)
			if len(arg) == 0 {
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
	return backend.Statement{Text: done + rest, Args: args, Native: q.Native, Author: backend.User}
}

func (q Query) scan(cells record.Row, row any) error {
	value.Reset(row) // An earlier attempt may have filled it.
	fields := q.Fields(row)
	for i, field := range fields {
		fields[i] = value.NullableJSON(field)
	}
	return cells.Scan(fields...)
}
