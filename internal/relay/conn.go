package relay

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"sync/atomic"
)

// conn relays to the transaction that it is bound to, or else to the hub's target.
type conn struct {
	inert
	hub   *Hub
	bound *binding
}

// binding is the driver's side of a sql.Tx from Hub.Begin.
type binding struct {
	Transaction
	conn   *conn
	ending atomic.Bool
}

func (b *binding) Commit() error { return b.Rollback() }

func (b *binding) Rollback() error {
	b.conn.bound = nil
	if b.ending.Load() {
		return nil
	}
	return b.Refuse()
}

func (c *conn) BeginTx(ctx context.Context, _ driver.TxOptions) (driver.Tx, error) {
	c.bound = ctx.Value(transactionKey{}).(*binding)
	c.bound.conn = c
	return c.bound, nil
}

// CheckNamedValue leaves arguments as they are, for the real driver to convert.
func (c *conn) CheckNamedValue(*driver.NamedValue) error { return nil }

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return (&stmt{conn: c, Statement: Statement{Text: query}}).ExecContext(ctx, args)
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return (&stmt{conn: c, Statement: Statement{Text: query}}).QueryContext(ctx, args)
}

func (c *conn) PrepareContext(ctx context.Context, query string) (_ driver.Stmt, err error) {
	s := &stmt{conn: c, Statement: Statement{Text: query}}
	// Tx.Stmt prepares a statement of the hub again here, and keeps the result
	// for after the transaction, so that one must stay text.
	if !c.hub.share(query, c.bound == nil) {
		if s.Prepared, err = c.bound.Prepare(ctx, query); err != nil {
			return nil, final(err)
		}
	}
	return s, nil
}

type stmt struct {
	inert
	Statement
	conn *conn
}

func (s *stmt) NumInput() int { return -1 }

func (s *stmt) target() Target {
	if s.conn.bound != nil {
		return s.conn.bound
	}
	return s.conn.hub.target
}

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	result, err := s.target().Exec(ctx, s.Statement, arguments(args))
	return result, final(err)
}

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	cursor, err := s.target().Open(watched(ctx), s.Statement, arguments(args))
	if err != nil {
		return nil, final(err)
	}
	return finalCursor{cursor}, nil
}

func (s *stmt) Close() error {
	if s.Prepared != nil {
		return final(s.Prepared.Close())
	}
	s.conn.hub.unshare(s.Text)
	return nil
}

func arguments(named []driver.NamedValue) []any {
	args := make([]any, len(named))
	for i, arg := range named {
		if args[i] = arg.Value; arg.Name != "" {
			args[i] = sql.Named(arg.Name, arg.Value)
		}
	}
	return args
}

// final hides driver.ErrBadConn, on which database/sql would run the statement
// again and drop the in-memory connection.
func final(err error) error {
	if errors.Is(err, driver.ErrBadConn) {
		return errors.New(err.Error())
	}
	return err
}

type finalCursor struct{ *Cursor }

func (c finalCursor) Close() error { return final(c.Cursor.Close()) }
