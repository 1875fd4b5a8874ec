package pgxgate

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/sqlock/sqlock/internal/explore/gate"
)

// A tracer holds each query, batch and COPY in the hook that comes before it.
type tracer struct{ gate gate.Gate }

// A passage is a request on its way. Its context carries it to the hook that ends it.
type passage struct {
	// leave is nil once it has been called, or if the gate has refused the request.
	leave func(gate.Reply)
	reply gate.Reply
}

type passageKey struct{}

func (t tracer) enter(ctx context.Context, conn *pgx.Conn, statements ...gate.Statement) context.Context {
	wire := conn.PgConn()
	leave, err := t.gate.Enter(ctx, gate.Request{
		Statements: statements, Session: int64(wire.PID()), Lingers: true,
		SendFirst: func(text string) { _ = wire.Exec(ctx, text).Close() },
	})
	if err != nil { // A hook has no other way to refuse.
		refused, cancel := context.WithCancelCause(ctx)
		cancel(err)
		ctx = refused
	}
	return context.WithValue(ctx, passageKey{}, &passage{leave: leave})
}

func passageOf(ctx context.Context) *passage { return ctx.Value(passageKey{}).(*passage) }

func (p *passage) note(rows int64, err error) *passage {
	p.reply.Rows, p.reply.Err = append(p.reply.Rows, rows), cmp.Or(p.reply.Err, err)
	return p
}

func (p *passage) end(err error) {
	if p.leave != nil {
		p.leave(gate.Reply{Rows: p.reply.Rows, Err: cmp.Or(p.reply.Err, err)})
		p.leave = nil
	}
}

func statementOf(text string, args []any) gate.Statement {
	return gate.Statement{Text: text, Args: slices.DeleteFunc(slices.Clone(args), func(arg any) bool {
		switch arg.(type) {
		case pgx.QueryExecMode, pgx.QueryResultFormats, pgx.QueryResultFormatsByOID:
			return true
		}
		return false
	})}
}

func (t tracer) TraceQueryStart(ctx context.Context, conn *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	return t.enter(ctx, conn, statementOf(query.SQL, query.Args))
}

func (tracer) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, result pgx.TraceQueryEndData) {
	passageOf(ctx).note(result.CommandTag.RowsAffected(), result.Err).end(nil)
}

func (t tracer) TraceBatchStart(ctx context.Context, conn *pgx.Conn, batch pgx.TraceBatchStartData) context.Context {
	var statements []gate.Statement
	for _, query := range batch.Batch.QueuedQueries {
		statements = append(statements, statementOf(query.SQL, query.Arguments))
	}
	return t.enter(ctx, conn, statements...)
}

func (tracer) TraceBatchQuery(ctx context.Context, _ *pgx.Conn, result pgx.TraceBatchQueryData) {
	passageOf(ctx).note(result.CommandTag.RowsAffected(), result.Err)
}

func (tracer) TraceBatchEnd(ctx context.Context, _ *pgx.Conn, result pgx.TraceBatchEndData) {
	passageOf(ctx).end(result.Err)
}

func (t tracer) TraceCopyFromStart(ctx context.Context, conn *pgx.Conn, into pgx.TraceCopyFromStartData) context.Context {
	return t.enter(ctx, conn, gate.Statement{Text: "COPY " + into.TableName.Sanitize() + " (" + strings.Join(into.ColumnNames, ", ") + ") FROM STDIN"})
}

func (tracer) TraceCopyFromEnd(ctx context.Context, _ *pgx.Conn, result pgx.TraceCopyFromEndData) {
	passageOf(ctx).note(result.CommandTag.RowsAffected(), result.Err).end(nil)
}
