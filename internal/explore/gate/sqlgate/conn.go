package sqlgate

import (
	"context"
	"database/sql/driver"
	"errors"

	"github.com/sqlock/sqlock/internal/explore/gate"
)

// A driverConn is what a driver's connection has to offer.
type driverConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
}

type conn struct {
	inner   driverConn
	gate    gate.Gate
	session int64
}

// BehindGate lets a runner treat the connection as the driver's own, so that it sends what it would send in production.
func (c *conn) BehindGate() driver.Conn { return c.inner }

// pass calls send once the gate allows it. send returns a number of rows.
func (c *conn) pass(ctx context.Context, text string, args []driver.NamedValue, send func() (int64, error)) error {
	statement := gate.Statement{Text: text}
	for _, arg := range args {
		statement.Args = append(statement.Args, arg.Value)
	}
	leave, err := c.gate.Enter(ctx, gate.Request{
		Statements: []gate.Statement{statement}, Session: c.session,
		SendFirst: func(text string) { _, _ = c.inner.ExecContext(ctx, text, nil) },
	})
	if err != nil {
		return err
	}
	var rows int64
	defer func() { leave(gate.Reply{Rows: []int64{rows}, Err: err}) }()
	rows, err = send()
	return err
}

func (c *conn) passExec(ctx context.Context, text string, args []driver.NamedValue, exec func() (driver.Result, error)) (result driver.Result, _ error) {
	err := c.pass(ctx, text, args, func() (_ int64, err error) {
		if result, err = exec(); err != nil {
			return 0, err
		}
		affected, _ := result.RowsAffected() // Not every statement has a count.
		return affected, nil
	})
	return result, err
}

func (c *conn) passQuery(ctx context.Context, text string, args []driver.NamedValue, query func() (*rows, error)) (driver.Rows, error) {
	var read *rows
	err := c.pass(ctx, text, args, func() (_ int64, err error) {
		if read, err = query(); err != nil {
			return 0, err
		}
		return int64(len(read.sets[0].rows)), read.err
	})
	if read == nil {
		return nil, err
	}
	return read, nil // An error among the rows comes from Next, as it does from the driver.
}

func (c *conn) ExecContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Result, error) {
	return c.passExec(ctx, text, args, func() (driver.Result, error) {
		result, err := c.inner.ExecContext(ctx, text, args)
		if !errors.Is(err, driver.ErrSkip) {
			return result, err
		}
		once := &statement{conn: c, text: text} // It has to be prepared, and that is a part of the same step.
		defer once.release()
		return once.exec(ctx, args)
	})
}

func (c *conn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	return c.passQuery(ctx, text, args, func() (*rows, error) { return c.query(ctx, text, args) })
}

func (c *conn) query(ctx context.Context, text string, args []driver.NamedValue) (*rows, error) {
	read, err := readAll(c.inner.QueryContext(ctx, text, args))
	if !errors.Is(err, driver.ErrSkip) {
		return read, err
	}
	once := &statement{conn: c, text: text}
	defer once.release()
	return once.query(ctx, args)
}

func (c *conn) Prepare(text string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), text)
}

func (c *conn) PrepareContext(_ context.Context, text string) (driver.Stmt, error) {
	if beginsCopy.MatchString(text) {
		return &copyIn{statement: statement{conn: c, text: text}}, nil
	}
	return &statement{conn: c, text: text}, nil
}

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	inner, err := c.inner.BeginTx(ctx, options)
	if err != nil {
		return nil, err
	}
	return tx{c, inner}, nil
}

type tx struct {
	conn  *conn
	inner driver.Tx
}

func (t tx) Commit() error   { return t.end("COMMIT", t.inner.Commit) }
func (t tx) Rollback() error { return t.end("ROLLBACK", t.inner.Rollback) }

func (t tx) end(text string, send func() error) error {
	sent := false
	err := t.conn.pass(context.Background(), text, nil, func() (int64, error) {
		sent = true
		return 0, send()
	})
	if !sent { // database/sql takes the transaction to have ended.
		return errors.Join(err, t.inner.Rollback())
	}
	return err
}

func (c *conn) Close() error { return c.inner.Close() }

func (c *conn) CheckNamedValue(value *driver.NamedValue) error {
	if checker, ok := c.inner.(driver.NamedValueChecker); ok {
		return checker.CheckNamedValue(value)
	}
	return driver.ErrSkip
}

func (c *conn) Ping(ctx context.Context) error {
	if pinger, ok := c.inner.(driver.Pinger); ok {
		return pinger.Ping(ctx)
	}
	return nil
}

func (c *conn) ResetSession(ctx context.Context) error {
	if resetter, ok := c.inner.(driver.SessionResetter); ok {
		return resetter.ResetSession(ctx)
	}
	return nil
}

func (c *conn) IsValid() bool {
	validator, ok := c.inner.(driver.Validator)
	return !ok || validator.IsValid()
}
