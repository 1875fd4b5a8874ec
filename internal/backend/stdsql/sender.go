package stdsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/backend/driverconn"
	"github.com/sqlock/sqlock/internal/engine"
)

// A sender runs statements on a connection or in a transaction.
type sender struct {
	pool *Pool
	// conn is nil in a transaction that the caller began.
	conn *conn
	on   sqlock.DBTX
	// confirmsOpen is set in a transaction that the server may abort in silence. See galera.go.
	confirmsOpen bool
	// temporary was prepared for the last statement alone, whose rows may have outlived its call.
	temporary *sql.Stmt
}

// Send takes a round trip for each statement, as database/sql has no pipeline.
func (s *sender) Send(ctx context.Context, flight ...backend.Statement) ([]backend.Reply, error) {
	if s.conn != nil && s.conn.leftBehind.Load() {
		return nil, driver.ErrBadConn
	}
	replies := make([]backend.Reply, len(flight))
	for i, statement := range flight {
		if statement.Native {
			return nil, backend.ErrNeedsPGX
		}
		statement.Args = s.pool.callValuers(statement.Args)
		var err error
		if replies[i], err = s.send(ctx, statement); err != nil {
			return nil, s.explainSize(err, statement)
		}
	}
	return replies, nil
}

// send takes one of sqlock's own statements from a cache, if it may.
func (s *sender) send(ctx context.Context, statement backend.Statement) (backend.Reply, error) {
	if statement.Reuse == nil || s.conn == nil {
		return s.sendText(ctx, statement)
	}
	reply, err := s.sendOwn(ctx, statement)
	if engine.Has(err, engine.TooManyPrepared) { // The statement has not run.
		s.conn.giveWay(ctx)
		return s.sendText(ctx, statement)
	}
	return reply, err
}

func (s *sender) sendOwn(ctx context.Context, statement backend.Statement) (backend.Reply, error) {
	reuse := statement.Reuse
	if s.conn.mayCache(statement) {
		if answer := s.conn.sendCached(ctx, statement, s.confirmsOpen); answer.use != noRoom {
			return answer.Reply, s.conn.blameCache(ctx, answer.err, statement, answer.use == reused)
		}
	}
	pgxCaches := s.conn.link.Driver == driverconn.PGX
	if pgxCaches {
		statement.Text = reuse.TextForPGX(statement.Text)
	}
	reply, err := s.sendText(ctx, statement)
	return reply, s.conn.blameCache(ctx, err, statement, pgxCaches && !reuse.Fresh)
}

func (s *sender) sendText(ctx context.Context, statement backend.Statement) (reply backend.Reply, _ error) {
	if statement.Limit > 0 {
		rows, err := s.query(ctx, statement)
		if err != nil {
			return reply, err
		}
		reply.Rows, err = readRows(rows, statement.Limit)
		return reply, backend.AfterAnswer(err)
	}
	prepared, err := s.preparedForm(ctx, statement)
	switch {
	case err != nil:
	case prepared != nil:
		reply.Result, err = prepared.ExecContext(ctx, statement.Args...)
	default:
		reply.Result, err = s.on.ExecContext(ctx, statement.Text, statement.Args...)
	}
	return reply, err
}

func (s *sender) Open(ctx context.Context, statement backend.Statement) (*sql.Rows, error) {
	statement.Args = s.pool.callValuers(statement.Args)
	rows, err := s.query(ctx, statement)
	if err != nil {
		return nil, s.explainSize(err, statement)
	}
	return rows, nil
}

func (s *sender) query(ctx context.Context, statement backend.Statement) (*sql.Rows, error) {
	prepared, err := s.preparedForm(ctx, statement)
	switch {
	case err != nil:
		return nil, err
	case prepared != nil:
		return prepared.QueryContext(ctx, statement.Args...)
	}
	return s.on.QueryContext(ctx, statement.Text, statement.Args...)
}

func (s *sender) Prepare(ctx context.Context, text string) (*sql.Stmt, error) {
	stmt, err := s.on.PrepareContext(ctx, text)
	if err != nil {
		return nil, err
	}
	return stmt, s.confirmOpen(ctx)
}

// explainSize adds the reason to a lost connection if the statement was larger than
// max_allowed_packet. Drivers do not pass that reason on.
func (s *sender) explainSize(err error, statement backend.Statement) error {
	if s.conn == nil {
		return err
	}
	limit := s.conn.maxPacket()
	if limit == 0 {
		return err
	}
	total, largest := sizes(statement)
	if total > limit && backend.IsNetworkError(err) || largest > limit && !engine.FromServer(err) {
		reason := fmt.Sprintf("the statement is larger than the server's max_allowed_packet of %d bytes", limit)
		return &backend.OwnFault{Reason: reason, Cause: err, NotApplied: largest > limit}
	}
	return err
}
