package txn

import (
	"context"
	"database/sql"
	"errors"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/driverconn"
	"github.com/sqlock/sqlock/internal/relay"
)

// A call is one statement's hold on a connection.
type call struct {
	ctx  context.Context
	pool *Pool
	on   sqlock.DBTX
	// own is the connection, if the statement is sqlock's own and can be run again. Only those are cached.
	own *lease
	// uncached is set if the statement must be prepared anew.
	uncached bool
	// galera is set inside a transaction on a node of such a cluster.
	galera bool
	// end is told the statement's outcome, and returns the error that the user is to see.
	end func(error) error
	// opened, if set, is told of rows that outlive the statement's method.
	opened func(*relay.Cursor)

	args []any
	// temporary is a statement that was prepared for this call alone.
	temporary *sql.Stmt
	// reused is set if the statement may have been prepared by an earlier call.
	reused bool
	// answered is set once the server has begun to send rows.
	answered bool
}

// finish must be called once. It returns the error that the user is to see.
func (c *call) finish(err error) error {
	if c.temporary != nil && !errors.Is(err, errPanic) { // After a panic, Close might block.
		_ = c.temporary.Close()
	}
	return c.end(err)
}

// noRows is the limit for a statement that is run for its effect.
const noRows = -1

func (c *call) bind(args []any) { c.args = c.pool.callValuers(args) }

// run sends a query for up to limit rows or, with noRows, a statement for its effect.
func (c *call) run(statement relay.Statement, args []any, limit int) reply {
	c.bind(args)
	if c.own != nil && c.own.session.Driver == driverconn.PGX {
		statement.Text, c.reused = c.textForPGX(statement.Text), !c.uncached
	}
	if c.own != nil && !c.uncached && statement.Prepared == nil && c.own.mayCache(statement.Text) {
		if answer, ran := c.runCached(statement.Text, limit); ran {
			return answer
		}
	}
	if limit == noRows {
		result, err := c.exec(statement)
		return reply{result: result, err: err}
	}
	rows, err := c.query(statement)
	if err != nil {
		return reply{err: err}
	}
	all, err := relay.ReadRows(rows, limit)
	return reply{rows: all, err: err}
}

// runCached reports false, having sent nothing, if the cache has no room for the statement.
func (c *call) runCached(query string, limit int) (_ reply, ran bool) {
	l := c.own
	partition := l.partitionName()
	args, err := directArguments(l.driverConn, c.args)
	if err != nil {
		return reply{err: err}, true
	}
	answer := l.directly(c.ctx, func() reply {
		stmt, reused, err := l.cached(c.ctx, partition, query)
		if stmt == nil {
			return reply{err: err, unsent: err == nil}
		}
		if c.galera {
			if err := confirmOpenDirectly(c.ctx, l.driverConn); err != nil {
				return reply{err: err}
			}
		}
		answer := runDirectly(c.ctx, stmt, args, limit)
		answer.reused = reused
		return answer
	})
	c.reused = answer.reused
	return answer, !answer.unsent
}

// prepared returns the statement to run, or nil to send the text.
func (c *call) prepared(statement relay.Statement) (*sql.Stmt, error) {
	if c.galera && statement.Prepared == nil && len(c.args) > 0 {
		return c.prepareOnGalera(statement.Text)
	}
	return statement.Prepared, nil
}

func (c *call) exec(statement relay.Statement) (sql.Result, error) {
	switch prepared, err := c.prepared(statement); {
	case err != nil:
		return nil, err
	case prepared != nil:
		return prepared.ExecContext(c.ctx, c.args...)
	}
	return c.on.ExecContext(c.ctx, statement.Text, c.args...)
}

func (c *call) query(statement relay.Statement) (rows *sql.Rows, err error) {
	prepared, err := c.prepared(statement)
	switch {
	case err != nil:
		return nil, err
	case prepared != nil:
		rows, err = prepared.QueryContext(c.ctx, c.args...)
	default:
		rows, err = c.on.QueryContext(c.ctx, statement.Text, c.args...)
	}
	c.answered = err == nil
	return rows, err
}
