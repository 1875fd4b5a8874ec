package txn

import (
	"context"
	"database/sql"
	"errors"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/servererr"
)

// start runs a statement outside a transaction on a pinned connection, because
// the pool repeats a statement whose connection closed, even after it has run.
func (p *Pool) start(ctx context.Context, query string) (*call, error) {
	if scope := From(ctx, p.key); scope != nil {
		return scope.start(ctx, query)
	}
	l, err := p.lease(ctx, pingIfIdle)
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		l.release()
		return nil, err
	}
	stop := l.cutAfter(ctx, cancelGrace)
	c := &call{ctx: ctx, pool: p, on: l.conn}
	c.end = func(err error) error {
		stop()
		if err == nil {
			l.session.note(query)
		}
		return l.judgeAlone(c, query, err)
	}
	return c, nil
}

// judgeAlone ends the lease of a statement that commits by itself. If it may
// write, its error is definite only with proof that it was not applied.
func (l *lease) judgeAlone(c *call, query string, err error) error {
	if RefusedWrite(err) && l.confirmsDemotion(err) {
		l.discard()
		l.pool.evict(c.ctx)
		return err
	}
	_, largest := sizes(query, c.args)
	tooLarge := l.session.maxPacket > 0 && largest > l.session.maxPacket
	maxPacket := l.session.maxPacket
	alive := l.endAlone(err)
	switch {
	case err == nil:
		return nil
	case tooLarge && !alive:
		return MatchContext(c.ctx, explainTooLarge(err, maxPacket))
	case !MayWrite(query) || refusedAlone(err, alive, c.answered) && !commitsInParts(query, l.pool.Dialect):
		return MatchContext(c.ctx, err)
	case c.ctx.Err() != nil:
		return cancelledWrite{&sqlock.CommitUnknownError{Cause: err}, c.ctx.Err()}
	}
	return &sqlock.CommitUnknownError{Cause: err}
}

// refusedAlone reports whether err proves that a statement outside a transaction was not applied.
func refusedAlone(err error, alive, answered bool) bool {
	if _, fromServer := servererr.First(err); fromServer {
		return refusedStatement(err, alive)
	}
	// The driver itself objected. Until the rows come, that can only be to the arguments.
	return alive && !answered
}

// A cancelledWrite is unknown, and also matches its context's error, which callers test for.
type cancelledWrite struct {
	*sqlock.CommitUnknownError
	reason error
}

func (e cancelledWrite) Unwrap() []error { return []error{e.CommitUnknownError, e.reason} }

// endAlone ends the lease of a statement outside a transaction, and reports whether the connection outlived it.
func (l *lease) endAlone(err error) (alive bool) {
	switch {
	case errors.Is(err, errPanic):
		l.cut()
		go l.abandon() // It may block, and must not hide the panic.
		return false
	case err == nil || l.survived(err):
		l.release()
		return true
	}
	l.abandon()
	return false
}

// PrepareContext returns a statement of the attempt in ctx. Without one, the
// statement joins the attempt in the context of each execution.
func (p *Pool) PrepareContext(ctx context.Context, query string) (*sql.Stmt, error) {
	if scope := From(ctx, p.key); scope != nil {
		return scope.PrepareContext(ctx, query)
	}
	if err := p.checkStatement(ctx, query); err != nil {
		return nil, err
	}
	return p.hub.Prepare(ctx, query)
}

// checkStatement has the server prepare a statement and forget it. Without the
// transaction, a pooler might send the two to different sessions.
func (p *Pool) checkStatement(ctx context.Context, query string) error {
	errChecked := errors.New("checked")
	_, err := p.Run(ctx, Options{ReadOnly: p.Dialect == sqlock.PostgreSQL}, func(ctx context.Context, scope *Scope) error {
		if _, err := scope.Prepare(ctx, query); err != nil {
			return err
		}
		return errChecked // The rollback closes the statement.
	})
	if errors.Is(err, errChecked) {
		return ctx.Err()
	}
	return err
}
