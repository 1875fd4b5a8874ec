package txn

import (
	"context"
	"errors"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/session"
)

// This file is the door for statements outside a transaction. Each has a pinned connection,
// because a pool may repeat a statement whose connection closed, even after it has run.

// A loneCall is a statement that commits by itself.
type loneCall struct {
	pool    *Pool
	session *session.Session
	ctx     context.Context
	texts   []string
	stopCut func()
	// answered is set once the server has begun to send rows.
	answered bool
}

// Start implements backend.Guard.
func (p *Pool) Start(ctx context.Context, texts ...string) (backend.Call, error) {
	if scope := p.ScopeIn(ctx); scope != nil {
		return scope.Start(ctx, texts...)
	}
	if Fenced(ctx) && slices.ContainsFunc(texts, engine.MayWrite) {
		leases, err := p.covering(ctx, LeasesIn(ctx))
		if err != nil {
			return nil, BlameLease(ctx, err)
		}
		if len(leases) > 0 {
			return p.startFenced(ctx, texts)
		}
	}
	c, err := p.start(ctx, texts)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (p *Pool) start(ctx context.Context, texts []string) (ownCall, error) {
	if scope := p.ScopeIn(ctx); scope != nil {
		return scope.start(ctx, texts)
	}
	if err := p.screen(texts); err != nil {
		return nil, err
	}
	s, err := p.sessions.TakeForStatement(ctx)
	if err != nil {
		return nil, err
	}
	return &loneCall{pool: p, session: s, ctx: ctx, texts: texts, stopCut: s.CutAfter(ctx)}, nil
}

func (c *loneCall) Context() context.Context { return c.ctx }
func (c *loneCall) Sender() backend.Sender   { return c.session.Sender() }
func (c *loneCall) InTransaction() bool      { return false }
func (c *loneCall) NoteAnswered()            { c.answered = true }
func (c *loneCall) KeepOpen(func())          {}
func (c *loneCall) reuse() *backend.Reuse    { return nil }

// Finish gives up the connection. If the statement may write, its error is
// ErrCommitUnknown unless there is proof that it was not applied.
func (c *loneCall) Finish(err error) error {
	c.stopCut()
	err = c.session.Outcome(err)
	if err == nil {
		for _, text := range c.texts {
			c.session.Note(text, c.pool.Engine().ChangesOf(text))
		}
	}
	if c.session.EndIfDemoted(err) {
		return err
	}
	alive := c.session.EndStatement(err)
	switch {
	case err == nil || !slices.ContainsFunc(c.texts, engine.MayWrite) || c.wasRefused(err, alive):
		return backend.MatchContext(c.ctx, err)
	case c.ctx.Err() != nil:
		return cancelledWrite{&sqlock.CommitUnknownError{Cause: err}, c.ctx.Err()}
	}
	return &sqlock.CommitUnknownError{Cause: err}
}

func (c *loneCall) wasRefused(err error, alive bool) bool {
	if c.answered && !engine.FromServer(err) {
		err = backend.Answered(err)
	}
	return !slices.ContainsFunc(c.texts, c.pool.Engine().CommitsInParts) && provesRefusal(c.pool.Engine(), err, alive)
}

// provesRefusal reports whether err shows that a statement which commits by itself was not applied.
func provesRefusal(e *engine.Engine, err error, alive bool) bool {
	switch {
	case backend.KnowsNotApplied(err):
		return true
	case errors.Is(err, backend.ErrAnswered):
		return false
	case engine.FromServer(err):
		return e.RefusedStatement(err, alive)
	}
	// The error is the driver's own. If the connection is alive and no rows have come, the
	// driver can only have refused the arguments.
	return alive
}

// A cancelledWrite is an ErrCommitUnknown that also matches its context's error, which callers test for.
type cancelledWrite struct {
	*sqlock.CommitUnknownError
	reason error
}

func (e cancelledWrite) Unwrap() []error { return []error{e.CommitUnknownError, e.reason} }
