package stdsql

import (
	"context"
	"database/sql"
	"database/sql/driver"

	"github.com/sqlock/sqlock/internal/backend"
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

// An answer is what came of a statement that was to be cached.
type answer struct {
	backend.Reply
	err error
	use cacheUse
}

// A cachedRun is one run of a statement from the cache.
type cachedRun struct {
	conn        *conn
	ctx         context.Context
	key         statementKey
	args        []driver.NamedValue
	limit       int
	confirmOpen bool
}

func (r cachedRun) run() answer {
	stmt, use, err := r.conn.cached(r.ctx, r.key)
	if stmt != nil && r.confirmOpen {
		err = r.conn.confirmOpenDirectly(r.ctx)
	}
	if stmt == nil || err != nil {
		return answer{err: err, use: use}
	}
	reply, err := runDirectly(r.ctx, stmt, r.args, r.limit)
	return answer{reply, err, use}
}

// runAside stops waiting a grace period after the context has ended. To cancel a prepared
// statement, lib/pq opens a second connection, which may be silent too.
func (r cachedRun) runAside() answer {
	giveUp := make(chan struct{})
	defer backend.AfterGrace(r.ctx, backend.CancelGrace+backend.QuickGrace, func() { close(giveUp) })()
	got, inTime := backend.Aside(giveUp, r.run, nil)
	if !inTime {
		r.conn.leftBehind.Store(true)
		return answer{err: r.ctx.Err()}
	}
	return got
}

// sendCached runs a statement from the cache, with sole use of the driver's connection.
func (c *conn) sendCached(ctx context.Context, statement backend.Statement, confirmOpen bool) (got answer) {
	args, err := directArguments(c.driverConn, statement.Args)
	if err != nil {
		return answer{err: err}
	}
	work := cachedRun{c, ctx, keyOf(statement), args, statement.Limit, confirmOpen}

	c.direct.Lock()
	defer c.direct.Unlock()
	if err := ctx.Err(); err != nil {
		return answer{err: err}
	}
	if c.closing {
		return answer{err: sql.ErrTxDone}
	}
	// On an error or a panic, Raw would close the connection, and wait for the transaction to end.
	var panicked any
	err = c.pinned.Raw(func(any) error {
		defer func() { panicked = recover() }()
		if ctx.Done() == nil || c.link.Driver.HeedsContext() {
			got = work.run()
		} else {
			got = work.runAside()
		}
		return nil
	})
	if panicked != nil {
		panic(panicked)
	}
	if err != nil {
		return answer{err: err}
	}
	return got
}

func runDirectly(ctx context.Context, stmt directStatement, args []driver.NamedValue, limit int) (reply backend.Reply, err error) {
	if limit == 0 {
		reply.Result, err = stmt.ExecContext(ctx, args)
		return reply, err
	}
	rows, err := stmt.QueryContext(ctx, args)
	if err == nil {
		reply.Rows, err = readDriverRows(rows, limit)
		err = backend.AfterAnswer(err)
	}
	return reply, err
}
