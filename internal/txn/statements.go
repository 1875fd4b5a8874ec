package txn

import (
	"context"
	"database/sql"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/record"
)

// Statements is how all of sqlock's own statements leave. A Scope, a Pool and an Autocommit each embed it,
// and differ only in what they admit. It is an engine.Querier.
type Statements struct{ admitter admitter }

// An admitter decides whether a statement may run now, and gives it a connection.
type admitter interface {
	start(ctx context.Context, r request) (ownCall, error)
}

// An ownCall also says whether its statement may be cached.
type ownCall interface {
	backend.Call
	reuse() *backend.Reuse
}

// Send runs one statement. If each is set it is given every row, and its error or its panic counts as the statement's.
func (s Statements) Send(ctx context.Context, statement backend.Statement, each func(record.Row) error) (reply backend.Reply, _ error) {
	replies, err := s.send(ctx, []backend.Statement{statement}, each)
	if len(replies) > 0 {
		reply = replies[0]
	}
	return reply, err
}

// SendAll runs statements in order until one fails, in one round trip if the driver can.
func (s Statements) SendAll(ctx context.Context, flight []backend.Statement) ([]backend.Reply, error) {
	return s.send(ctx, flight, nil)
}

// send gives each the rows of the first statement.
func (s Statements) send(ctx context.Context, flight []backend.Statement, each func(record.Row) error) (replies []backend.Reply, err error) {
	r := request{flight: flight}
	for _, statement := range flight {
		r.author = max(r.author, statement.Author)
	}
	c, err := s.admitter.start(ctx, r)
	if err != nil {
		return nil, err
	}
	outcome := backend.ErrPanic
	defer func() { err = c.Finish(outcome) }()
	reuse := c.reuse()
	for i := range flight {
		flight[i].Reuse = reuse
	}
	replies, err = c.Sender().Send(c.Context(), flight...)
	err = backend.Explain(err, flight...)
	for i := 0; each != nil && err == nil && i < len(replies[0].Rows); i++ {
		c.NoteAnswered()
		err = each(replies[0].Rows[i])
	}
	outcome = err
	return replies, err
}

// Exec runs a statement for its effect.
func (s Statements) Exec(ctx context.Context, query string, args ...any) (sql.Result, error) {
	reply, err := s.Send(ctx, backend.Statement{Text: query, Args: args}, nil)
	return reply.Result, err
}

// Read returns up to limit rows of a query.
func (s Statements) Read(ctx context.Context, query string, args []any, limit int) ([]record.Row, error) {
	reply, err := s.Send(ctx, backend.Statement{Text: query, Args: args, Limit: limit}, nil)
	return reply.Rows, err
}

// Scan reads the first row of a query into targets, and reports whether there was one.
func (s Statements) Scan(ctx context.Context, query string, args []any, targets ...any) (found bool, _ error) {
	reply, err := s.Send(ctx, backend.Statement{Text: query, Args: args, Limit: 1}, func(row record.Row) error { return row.Scan(targets...) })
	return err == nil && len(reply.Rows) > 0, err
}

// Send is like Statements.Send, but lets some statements lock rows that are newer than the snapshot. Every statement
// of a Private attempt may, since the attempt has none of the caller's reads to keep in step with its writes.
func (s *Scope) Send(ctx context.Context, statement backend.Statement, each func(record.Row) error) (backend.Reply, error) {
	if a := s.attempt; a.options.Private || statement.PastSnapshot {
		statement.Text = a.pool.Engine().PastSnapshot(statement.Text)
	}
	return s.Statements.Send(ctx, statement, each)
}
