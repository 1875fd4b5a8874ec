package relay

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"sync/atomic"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/record"
)

// conn relays to the transaction that it is bound to, or else to the hub's target.
type conn struct {
	record.Inert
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
	return (&stmt{conn: c, text: query}).ExecContext(ctx, args)
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return (&stmt{conn: c, text: query}).QueryContext(ctx, args)
}

func (c *conn) PrepareContext(ctx context.Context, query string) (_ driver.Stmt, err error) {
	s := &stmt{conn: c, text: query}
	// Tx.Stmt prepares one of the hub's statements again here, and keeps the result after the transaction
	// has ended. So such a statement is kept as text, and is not prepared in the real transaction.
	s.shared = c.hub.share(query, c.bound == nil)
	if !s.shared {
		if s.prepared, err = Prepare(ctx, c.bound, query); err != nil {
			return nil, final(err)
		}
	}
	return s, nil
}

type stmt struct {
	record.Inert
	conn *conn
	text string
	// prepared is the driver's real statement, if there is one.
	prepared *sql.Stmt
	// shared is set for a statement of the hub's, which belongs to no transaction.
	shared bool
}

func (s *stmt) NumInput() int { return -1 }

func (s *stmt) target() backend.Guard {
	if s.conn.bound != nil {
		return s.conn.bound
	}
	return s.conn.hub.target
}

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	result, err := Exec(ctx, s.target(), s.with(args))
	return result, final(err)
}

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	statement := s.with(args)
	statement.Tentative = ctx.Done() != nil
	opened, err := open(watched(ctx), s.target(), statement)
	if err != nil {
		return nil, final(err)
	}
	if statement.Tentative && opened.tentative {
		return &tentativeCursor{finalCursor{opened}, ctx, readsOneRow()}, nil
	}
	return finalCursor{opened}, nil
}

func (s *stmt) Close() error {
	if s.prepared != nil {
		return final(s.prepared.Close())
	}
	if s.shared {
		s.conn.hub.unshare(s.text)
	}
	return nil
}

func (s *stmt) with(named []driver.NamedValue) backend.Statement {
	args := make([]any, len(named))
	for i, arg := range named {
		if args[i] = arg.Value; arg.Name != "" {
			args[i] = sql.Named(arg.Name, arg.Value)
		}
	}
	return backend.Statement{Text: s.text, Args: args, Prepared: s.prepared}
}

// final hides driver.ErrBadConn, on which database/sql would run the statement
// again and drop the in-memory connection.
func final(err error) error {
	if errors.Is(err, driver.ErrBadConn) {
		return errors.New(err.Error())
	}
	return err
}

type finalCursor struct{ *cursor }

func (c finalCursor) Close() error { return final(c.cursor.Close()) }
