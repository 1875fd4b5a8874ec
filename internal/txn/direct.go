package txn

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/sqlock/sqlock/internal/relay"
)

// A sql.Stmt cannot be run on a pinned connection unless it was prepared while that one
// was pinned. So the cache holds the driver's own statements, and this file runs them.

type directStatement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// prepareDirectly returns nil, and no error, if a wrapper hides the methods that are needed.
func prepareDirectly(ctx context.Context, driverConn any, query string) (directStatement, error) {
	preparer, ok := driverConn.(driver.ConnPrepareContext)
	if !ok {
		return nil, nil
	}
	stmt, err := preparer.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	direct, ok := stmt.(directStatement)
	if !ok {
		return nil, stmt.Close()
	}
	return direct, nil
}

// A reply is what a statement gave: rows for a query, and otherwise a result.
type reply struct {
	rows   []relay.Row
	result sql.Result
	err    error
	// reused is set if an earlier call prepared the statement, and unsent if the cache had no room for it.
	reused, unsent bool
}

// directly gives work the driver's connection to itself. To cancel a prepared statement, lib/pq
// opens a second connection, which may be silent too. So after the grace, work is no longer waited for.
func (l *lease) directly(ctx context.Context, work func() reply) (answer reply) {
	l.direct.Lock()
	defer l.direct.Unlock()
	if l.closing || l.ctx.Err() != nil {
		return reply{err: MatchContext(l.ctx, sql.ErrTxDone)}
	}
	if err := ctx.Err(); err != nil {
		return reply{err: err}
	}
	var giveUp chan struct{}
	if ctx.Done() != nil && !l.session.Driver.HeedsContext() {
		giveUp = make(chan struct{})
		defer afterGrace(ctx, cancelGrace+quickGrace, func() { close(giveUp) })()
	}
	// On an error or a panic, Raw would close the connection, and wait for the transaction to end.
	var panicked any
	err := l.conn.Raw(func(any) error {
		defer func() { panicked = recover() }()
		var inTime bool
		if answer, inTime = aside(giveUp, work, nil); !inTime {
			answer = reply{err: ctx.Err()}
		}
		return nil
	})
	if panicked != nil {
		panic(panicked)
	}
	if err != nil {
		return reply{err: err}
	}
	return answer
}

// runDirectly runs a query for up to limit rows or, with noRows, a statement for its effect.
func runDirectly(ctx context.Context, stmt directStatement, args []driver.NamedValue, limit int) reply {
	if limit == noRows {
		result, err := stmt.ExecContext(ctx, args)
		return reply{result: result, err: err}
	}
	rows, err := stmt.QueryContext(ctx, args)
	if err != nil {
		return reply{err: err}
	}
	all, err := relay.ReadDriverRows(rows, limit)
	return reply{rows: all, err: err}
}

// directArguments converts arguments as database/sql would.
func directArguments(driverConn any, args []any) ([]driver.NamedValue, error) {
	checker, _ := driverConn.(driver.NamedValueChecker)
	named := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		named[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
		err := driver.ErrSkip
		if checker != nil {
			err = checker.CheckNamedValue(&named[i])
		}
		if errors.Is(err, driver.ErrSkip) {
			named[i].Value, err = driver.DefaultParameterConverter.ConvertValue(named[i].Value)
		}
		if err != nil {
			return nil, fmt.Errorf("sql: converting argument $%d type: %w", i+1, err)
		}
	}
	return named, nil
}
