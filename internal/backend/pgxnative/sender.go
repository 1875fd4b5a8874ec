package pgxnative

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/internal/value"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
)

// target is what a pgx.Conn and a pgx.Tx have in common.
type target interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults
	CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, source pgx.CopyFromSource) (int64, error)
	Prepare(ctx context.Context, name, sql string) (*pgconn.StatementDescription, error)
}

// A sender runs statements on a connection or in a transaction.
type sender struct {
	target        target
	raw           *pgx.Conn
	turn          turn
	inTransaction bool

	// The rest belongs to whoever has the turn.

	// over is set once the transaction has begun to end.
	over bool
	// closeOpen closes the rows or the batch that are open, if any are.
	closeOpen func()
}

// The statuses with which the server ends each of its replies.
const (
	idle          = 'I'
	inFailedBlock = 'E'
)

var (
	errInUse     = fmt.Errorf("%w: its connection has been taken away", sql.ErrTxDone)
	errSwallowed = &backend.OwnFault{Reason: "a statement failed at the server, and its error was dropped"}
)

func (s *sender) native() *sender { return s }

// use gives work the connection to itself.
func (s *sender) use(work func() error) error {
	if !s.turn.take() {
		return errInUse
	}
	defer s.turn.giveBack()
	if s.over {
		return errInUse
	}
	return work()
}

// run calls statement with the turn held, as use does, and then concludes it.
func (s *sender) run(statement func() error) error {
	return s.use(func() error { return s.conclude(statement()) })
}

// conclude follows a statement, with the turn held. It compares the statement's outcome with the server's status.
func (s *sender) conclude(err error) error {
	s.closeOpen = nil
	// After the caller's own transaction has ended, its connection may have another user.
	if s.raw == nil || errors.Is(err, pgx.ErrTxClosed) {
		return err
	}
	switch wire := s.raw.PgConn(); {
	case wire.IsClosed():
		return s.markIfBroken(err)
	case wire.IsBusy():
	case s.inTransaction && wire.TxStatus() == idle:
		return errors.Join(backend.ErrEnded, err)
	case err != nil:
	case s.inTransaction && wire.TxStatus() == inFailedBlock:
		return errSwallowed
	case !s.inTransaction && wire.TxStatus() != idle:
		return backend.ErrLeftOpen
	}
	return err
}

// markIfBroken marks err with ErrBroken if the connection has closed, unless err already explains why.
func (s *sender) markIfBroken(err error) error {
	if err == nil || !s.raw.IsClosed() || engine.FromServer(err) || backend.IsNetworkError(err) ||
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	// pgx closes the connection if it cannot encode a batch's later arguments. It has asked for no commit by then.
	var unprepared interface{ SQL() string }
	if errors.As(err, &unprepared) {
		return &backend.OwnFault{Reason: "the batch was not sent", Cause: err, NotApplied: true}
	}
	return fmt.Errorf("%w: %w", backend.ErrBroken, err)
}

// Send implements backend.Sender.
func (s *sender) Send(ctx context.Context, flight ...backend.Statement) ([]backend.Reply, error) {
	replies := make([]backend.Reply, len(flight))
	if err := s.run(func() error { return s.sendFlight(ctx, flight, replies) }); err != nil {
		return nil, blameCache(ctx, err, flight)
	}
	return replies, nil
}

// sendFlight is called with the turn held.
func (s *sender) sendFlight(ctx context.Context, flight []backend.Statement, replies []backend.Reply) (err error) {
	switch {
	case len(flight) == 1:
		replies[0], err = s.sendOne(ctx, flight[0])
		return err
	case slices.ContainsFunc(flight, func(one backend.Statement) bool { return len(one.Args) > 0 || one.Limit > 0 || one.Reuse != nil }):
		return s.sendPipeline(ctx, flight, replies)
	}
	return s.sendScript(ctx, flight)
}

func blameCache(ctx context.Context, err error, flight []backend.Statement) error {
	if reuse := flight[len(flight)-1].Reuse; reuse != nil && ctx.Err() == nil {
		return reuse.Blame(err, !reuse.Fresh).Mark(err)
	}
	return err
}

func (s *sender) sendOne(ctx context.Context, statement backend.Statement) (backend.Reply, error) {
	text := statement.Reuse.TextForPGX(statement.Text)
	if statement.Limit == 0 {
		tag, err := s.target.Exec(ctx, text, arguments(nil, statement)...)
		return backend.Reply{Result: result{tag}}, err
	}
	rows, err := s.target.Query(ctx, text, queryArguments(statement)...)
	if err != nil {
		return backend.Reply{}, err
	}
	return s.readRows(rows, statement)
}

// sendScript sends a flight as one text. It prepares nothing, because a transaction that has failed would refuse that.
func (s *sender) sendScript(ctx context.Context, flight []backend.Statement) error {
	texts := make([]string, len(flight))
	for i, statement := range flight {
		texts[i] = statement.Text
	}
	_, err := s.target.Exec(ctx, strings.Join(texts, ";\n"))
	return err
}

func (s *sender) sendPipeline(ctx context.Context, flight []backend.Statement, replies []backend.Reply) (err error) {
	var batch pgx.Batch
	for _, statement := range flight {
		batch.Queue(statement.Reuse.TextForPGX(statement.Text), arguments(nil, statement)...)
	}
	results := s.target.SendBatch(ctx, &batch)
	for i := 0; err == nil && i < len(flight); i++ {
		var rows pgx.Rows
		if rows, err = results.Query(); err == nil {
			replies[i], err = s.readRows(rows, flight[i])
		}
	}
	return cmp.Or(err, results.Close())
}

// arguments appends a statement's arguments to list, in the form that pgx takes.
func arguments(list []any, statement backend.Statement) []any {
	list = slices.Grow(list, len(statement.Args))
	for _, arg := range statement.Args {
		switch arg := arg.(type) {
		case value.Opaque:
			list = append(list, arg.Value)
		case sql.NamedArg:
			list = append(list, arg.Value)
		default:
			list = append(list, arg)
		}
	}
	return list
}

func queryArguments(statement backend.Statement) []any {
	if statement.Native {
		return arguments(nil, statement)
	}
	return arguments(append(make([]any, 0, 1+len(statement.Args)), plainFormats), statement)
}

// Open implements backend.Sender.
func (s *sender) Open(ctx context.Context, statement backend.Statement) (*sql.Rows, error) {
	opened, err := s.query(ctx, statement.Text, queryArguments(statement))
	if err != nil {
		return nil, err
	}
	source, err := newDriverRows(opened)
	if err != nil {
		return nil, err
	}
	return record.SQLRows(source)
}

// query returns rows that conclude the statement when they end.
func (s *sender) query(ctx context.Context, text string, args []any) (opened *rows, err error) {
	err = s.use(func() error {
		raw, err := s.target.Query(ctx, text, args...)
		if err != nil {
			return s.conclude(err)
		}
		s.closeOpen, opened = raw.Close, newRows(s, raw)
		return nil
	})
	return opened, err
}

// Prepare only checks the statement. pgx prepares it again, if its settings say so, when it first runs.
func (s *sender) Prepare(ctx context.Context, text string) (*sql.Stmt, error) {
	return nil, s.run(func() error {
		_, err := s.target.Prepare(ctx, "", text)
		return err
	})
}

// result is a sql.Result, and backend.Tagged.
type result struct{ tag pgconn.CommandTag }

func (r result) RowsAffected() (int64, error) { return r.tag.RowsAffected(), nil }
func (r result) CommandTag() string           { return r.tag.String() }

func (result) LastInsertId() (int64, error) {
	return 0, errors.New("sqlock: PostgreSQL has no LastInsertId; use RETURNING")
}
