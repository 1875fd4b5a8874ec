package sandbox

import (
	"context"
	"database/sql"
	"sync"

	"github.com/sqlock/sqlock/internal/backend"
)

const savepoint = "sqlock_sandbox"

// A conn is one turn in the real transaction, under a savepoint. It is its own backend.Tx.
type conn struct {
	backend.Sender
	pool *pool
	link backend.Link

	mu sync.Mutex
	// open is set until the savepoint has ended.
	open     bool
	readOnly bool
	released sync.Once
}

func (c *conn) Unwrap() backend.Sender { return c.Sender }
func (c *conn) Link() *backend.Link    { return &c.link }
func (c *conn) WentBack() bool         { return false }
func (c *conn) Discard()               { c.Release() }

func (c *conn) Release() {
	c.released.Do(func() {
		_ = c.end(false) // The pool keeps the error for its next call.
		<-c.pool.turn
	})
}

// Begin accepts any isolation level and ignores it, since calls take turns.
func (c *conn) Begin(_ context.Context, options sql.TxOptions) (backend.Tx, error) {
	if options.ReadOnly && c.pool.sql.ReadOnly != "" {
		c.readOnly = true
		return c, c.pool.mustRun(c.pool.sql.ReadOnly)
	}
	return c, nil
}

func (c *conn) Commit(context.Context) error   { return c.end(true) }
func (c *conn) Rollback(context.Context) error { return c.end(false) }

// EndAlone implements backend.Simulated.
func (c *conn) EndAlone(outcome error) error {
	if outcome == nil {
		return c.end(true)
	}
	_ = c.end(false)
	return outcome
}

// end closes the savepoint, unless that has been done.
func (c *conn) end(commit bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.open {
		return nil
	}
	c.open = false
	if c.readOnly && c.pool.sql.Writable != "" {
		if err := c.pool.mustRun(c.pool.sql.Writable); err != nil {
			return err
		}
	}
	var refused error
	if commit {
		refused = c.pool.checkForeignKeys()
	}
	if commit && c.pool.sql.Commit != "" {
		refused = c.pool.run(c.pool.sql.Commit)
	}
	if !commit || refused != nil {
		if err := c.pool.mustRun("ROLLBACK TO SAVEPOINT " + savepoint); err != nil {
			return err
		}
	}
	if err := c.pool.mustRun("RELEASE SAVEPOINT " + savepoint); err != nil {
		return err
	}
	return refused
}
