package stdsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"
	"sync"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/backend/driverconn"
	"github.com/sqlock/sqlock/internal/engine"
)

// lib/pq's BeginTx sends BEGIN READ WRITE. That overrides default_transaction_read_only,
// which is all that keeps writes off a blue/green copy. This file begins its transactions without those words.

// These are PostgreSQL's letters for a session outside a transaction, and for one in a transaction that has not failed.
const statusIdle, statusOpen = 'I', 'T'

func (c *conn) beginOnPQ(ctx context.Context, options sql.TxOptions) (backend.Tx, error) {
	execer, ok := c.driverConn.(driver.ExecerContext)
	if !ok || driverconn.StatusOfPQ(c.driverConn) != statusIdle {
		return c.beginThenAsk(ctx, options)
	}
	begin := "BEGIN"
	if options.Isolation != sql.LevelDefault {
		begin += " ISOLATION LEVEL " + strings.ToUpper(options.Isolation.String())
	}
	if _, err := c.pinned.ExecContext(ctx, begin); err != nil {
		return nil, err
	}
	return &pqTx{tx: newTx(c.pool, c, driverTx{c.pinned, c, execer})}, nil
}

// beginThenAsk begins through the driver, and then asks for the read-only default, which costs a
// round trip. It is for a wrapped driver, whose wrapper has to see the transaction begin and end.
func (c *conn) beginThenAsk(ctx context.Context, options sql.TxOptions) (backend.Tx, error) {
	t, err := c.beginAsUsual(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := engine.HeedReadOnlyDefault(ctx, backend.Querier{Sender: t}); err != nil {
		_ = t.Rollback(ctx)
		return nil, err
	}
	return t, nil
}

// A driverTx is a transaction that database/sql does not know of. It cannot use lib/pq's
// Commit and Rollback, which would finish the connection's last BeginTx a second time.
type driverTx struct {
	*sql.Conn
	own    *conn
	execer driver.ExecerContext
}

// Commit looks at the status first, since the server answers COMMIT with no error even if it rolls back.
func (t driverTx) Commit() error {
	return t.Raw(func(conn any) error {
		if driverconn.StatusOfPQ(conn) != statusOpen {
			return errors.Join(errors.New("sqlock: the transaction had failed or ended before COMMIT"), t.send("ROLLBACK"))
		}
		return t.send("COMMIT")
	})
}

func (t driverTx) Rollback() error {
	if t.own.leftBehind.Load() {
		return driver.ErrBadConn
	}
	return t.Raw(func(any) error { return t.send("ROLLBACK") })
}

func (t driverTx) send(statement string) error {
	_, err := t.execer.ExecContext(context.Background(), statement, nil)
	return err
}

// A pqTx does for a driverTx what sql.Tx would: it lets no statement follow the end, and closes what is open.
type pqTx struct {
	*tx
	// turn is held while a statement is sent.
	turn  sync.Mutex
	ended bool
}

func whileOpen[T any](t *pqTx, send func() (T, error)) (none T, _ error) {
	t.turn.Lock()
	defer t.turn.Unlock()
	if t.ended {
		return none, sql.ErrTxDone
	}
	return send()
}

func (t *pqTx) Send(ctx context.Context, flight ...backend.Statement) ([]backend.Reply, error) {
	return whileOpen(t, func() ([]backend.Reply, error) { return t.tx.Send(ctx, flight...) })
}

func (t *pqTx) Open(ctx context.Context, statement backend.Statement) (*sql.Rows, error) {
	return whileOpen(t, func() (*sql.Rows, error) { return t.tx.Open(ctx, statement) })
}

func (t *pqTx) Prepare(ctx context.Context, text string) (*sql.Stmt, error) {
	return whileOpen(t, func() (*sql.Stmt, error) { return t.tx.Prepare(ctx, text) })
}

func (t *pqTx) Commit(ctx context.Context) error {
	t.end()
	t.closeStatements()
	return t.tx.Commit(ctx)
}

func (t *pqTx) Rollback(ctx context.Context) error {
	t.end()
	return t.tx.Rollback(ctx)
}

func (t *pqTx) end() {
	t.turn.Lock()
	defer t.turn.Unlock()
	t.ended = true
	if t.rows != nil {
		_ = t.rows.Close()
	}
}
