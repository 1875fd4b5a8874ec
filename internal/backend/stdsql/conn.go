package stdsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/backend/driverconn"
)

type conn struct {
	sender
	pinned *sql.Conn
	// driverConn is the driver's own side of pinned.
	driverConn any
	link       *backend.Link
	// suitsPooler is set if the link's Exchange has to be restored.
	suitsPooler bool

	// direct is held while a cached statement runs, which database/sql does not know of.
	direct sync.Mutex
	// closing is set, under direct, before the transaction ends.
	closing bool
	// leftBehind is set once a statement has been given up on. The driver may still be at work on it, so nothing more may be sent.
	leftBehind atomic.Bool
}

func (c *conn) Link() *backend.Link { return c.link }

func (c *conn) Begin(ctx context.Context, options sql.TxOptions) (backend.Tx, error) {
	if c.link.Driver == driverconn.PQ && !options.ReadOnly {
		return c.beginOnPQ(ctx, options)
	}
	return c.beginAsUsual(ctx, options)
}

func (c *conn) beginAsUsual(ctx context.Context, options sql.TxOptions) (backend.Tx, error) {
	begun, err := c.pinned.BeginTx(ctx, &options)
	if err != nil {
		return nil, err
	}
	return newTx(c.pool, c, begun), nil
}

func (c *conn) Release() {
	// Closing rolls back what a user's script has left open.
	if c.Status() == backend.InTransaction {
		c.Discard()
		return
	}
	if c.suitsPooler {
		_ = c.pinned.Raw(func(any) error {
			c.link.Exchange.Restore()
			return nil
		})
	}
	_ = c.pinned.Close()
}

// Status implements backend.StatusReporter.
func (c *conn) Status() (status backend.Status) {
	if c.link.InTransaction == nil {
		return backend.Unreported
	}
	// Raw keeps a rollback on another goroutine out, and fails once the connection has been given up.
	_ = c.pinned.Raw(func(any) error {
		if status = backend.Idle; c.link.InTransaction() {
			status = backend.InTransaction
		}
		return nil
	})
	return status
}

// isHeld is false once database/sql has closed the connection, as it does on driver.ErrBadConn.
func (c *conn) isHeld() bool { return c.pinned.Raw(func(any) error { return nil }) == nil }

// WentBack relies on pgx, which gives driver.ErrBadConn only when it has sent nothing. A pgxpool then keeps the connection.
func (c *conn) WentBack() bool { return c.link.Native != nil && !c.isHeld() }

func (c *conn) Discard() {
	if !c.isHeld() {
		return
	}
	if c.link.Native != nil {
		c.link.CloseSocketAfterPGX()
	}
	// A driver may want to say goodbye, or wait for the server to.
	defer time.AfterFunc(backend.QuickGrace, c.link.CloseSocket).Stop()
	_ = c.pinned.Raw(func(any) error {
		if native := c.link.Native; native != nil {
			_ = native.Close(context.Background()) // Or a pgxpool would keep it.
		}
		return driver.ErrBadConn
	})
}

// stopDirectUse waits for a cached statement that is running, and refuses later ones.
func (c *conn) stopDirectUse() {
	c.direct.Lock()
	defer c.direct.Unlock()
	c.closing = true
}

// maxPacket returns the server's limit on the size of a packet. It returns 0 if there
// is no limit, or if a rollback may have given the link to another user.
func (c *conn) maxPacket() int {
	c.direct.Lock()
	defer c.direct.Unlock()
	if c.closing {
		return 0
	}
	return c.link.Facts.MaxPacket
}
