package pgxnative

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sqlock/sqlock/internal/backend"
)

type conn struct {
	sender
	pinned        *pgxpool.Conn
	link          *backend.Link
	tracesFlights bool
}

func (c *conn) Link() *backend.Link { return c.link }
func (c *conn) WentBack() bool      { return false }

var isolationLevels = map[sql.IsolationLevel]pgx.TxIsoLevel{
	sql.LevelReadUncommitted: pgx.ReadUncommitted,
	sql.LevelReadCommitted:   pgx.ReadCommitted,
	sql.LevelRepeatableRead:  pgx.RepeatableRead,
	sql.LevelSerializable:    pgx.Serializable,
}

func (c *conn) Begin(ctx context.Context, options sql.TxOptions) (backend.Tx, error) {
	native := pgx.TxOptions{IsoLevel: isolationLevels[options.Isolation]}
	if options.ReadOnly {
		native.AccessMode = pgx.ReadOnly
	}
	begun, err := c.raw.BeginTx(ctx, native)
	if err != nil {
		return nil, c.markIfBroken(err)
	}
	return &tx{sender: sender{target: begun, raw: c.raw, turn: c.turn, inTransaction: true}, begun: begun}, nil
}

func (c *conn) Release() {
	if !c.turn.take() {
		c.tearOut()
		return
	}
	c.link.Exchange.Restore()
	c.pinned.Release()
}

func (c *conn) Discard() {
	if !c.turn.take() {
		c.tearOut()
		return
	}
	c.link.CloseSocketAfterPGX()
	// pgx's Close writes a last message to the server, which may block.
	defer time.AfterFunc(backend.QuickGrace, c.link.CloseSocket).Stop()
	_ = c.raw.Close(context.Background())
	c.pinned.Release() // The pool sees that it is closed, and runs its hooks.
}

// tearOut frees the connection's place in the pool without touching the pgx.Conn, because users' code is stuck inside that.
func (c *conn) tearOut() {
	c.pinned.Hijack()
	c.link.CloseSocket()
}

type tx struct {
	sender
	begun pgx.Tx
}

// Adopt wraps a transaction that the caller began.
func Adopt(begun pgx.Tx) backend.Tx {
	return &tx{sender: sender{target: begun, raw: begun.Conn(), turn: newTurn(), inTransaction: true}, begun: begun}
}

// Unguarded returns pgx's own transaction, or nil if from is not one of this back end's.
func Unguarded(from backend.Sender) pgx.Tx {
	if t, ok := backend.Real(from).(*tx); ok {
		return t.begun
	}
	return nil
}

func (t *tx) Commit(ctx context.Context) error {
	return t.commit(func() error { return t.begun.Commit(ctx) })
}

func (t *tx) Rollback(ctx context.Context) error {
	return t.rollBack(func() error { return t.begun.Rollback(ctx) })
}

// commit calls send to commit. It also detects what has been done to the transaction
// through pgx.Tx.Conn, which the guard does not see.
func (s *sender) commit(send func() error) error {
	if !s.turn.take() {
		return &backend.OwnFault{Reason: "COMMIT was not sent", Cause: errInUse, NotApplied: true}
	}
	defer s.turn.giveBack()
	s.over = true
	switch wire := s.raw.PgConn(); {
	case wire.IsBusy():
		return &backend.OwnFault{Reason: "COMMIT was not sent, because rows or a batch are still open on the connection", NotApplied: true}
	case s.inTransaction && !wire.IsClosed() && wire.TxStatus() == idle:
		return backend.ErrEnded
	}
	err := send()
	if errors.Is(err, pgx.ErrTxCommitRollback) {
		return &backend.OwnFault{Reason: "a statement had failed", Cause: err, NotApplied: true}
	}
	return s.markIfBroken(err)
}

func (s *sender) rollBack(send func() error) error {
	if !s.turn.await() {
		return errInUse
	}
	defer s.turn.giveBack()
	s.over = true
	if s.closeOpen != nil {
		s.closeOpen()
		s.closeOpen = nil
	}
	return send()
}
