package txn

import (
	"context"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/snapshot"
)

// This file connects an attempt to its snapshot.View.

// host is an attempt as its view sees it.
type host struct{ *Scope }

func (h host) Lose(cause error) { h.attempt.Lose(cause) }

// CanRestart reports whether a conflict would be followed by another attempt.
func (a *Attempt) CanRestart() bool { return a.options.Later > 0 }

// BeforeRead comes before a plain read whose rows the caller gets. If that read may not run, BeforeRead fails s.
func (s *Scope) BeforeRead(ctx context.Context) error {
	err := s.attempt.view.CheckRead(ctx, s)
	if err != nil {
		s.Note(err)
	}
	return err
}

// NoteSnapshot records that one of sqlock's own statements has read a table without a lock.
func (s *Scope) NoteSnapshot() { s.attempt.view.NoteBegun() }

// MayHaveSnapshot reports whether a plain read could now give rows that are older than the latest commits.
func (s *Scope) MayHaveSnapshot() bool {
	v := &s.attempt.view
	return v.Kept() && (v.Begun() || v.Written() || v.Adopted)
}

// AvoidsSnapshot reports whether the transaction has no snapshot yet, and would be better off without one.
func (s *Scope) AvoidsSnapshot(ctx context.Context) (bool, error) {
	v := &s.attempt.view
	if !v.Kept() || v.Begun() {
		return false, nil
	}
	err := v.CatchUp(ctx, s)
	return !v.Begun(), err
}

// Peek is snapshot.View.Peek.
func (s *Scope) Peek(ctx context.Context, read func() error) (peeked bool, _ error) {
	return s.attempt.view.Peek(ctx, s, read)
}

// Glance is Peek where that is possible. Otherwise it calls read all the same, and notes the snapshot.
func (s *Scope) Glance(ctx context.Context, read func() error) error {
	if peeked, err := s.Peek(ctx, read); peeked || err != nil {
		return err
	}
	s.NoteSnapshot()
	return read()
}

// HasWritten reports whether the transaction may have written a user's table. It is true where nobody has kept track.
func (s *Scope) HasWritten() bool { return s.attempt.view.Written() || !s.attempt.view.Kept() }

func (c *call) keepViewBefore() error {
	v := &c.scope.attempt.view
	if !v.Kept() {
		return nil
	}
	r := c.request.forView()
	err := v.Before(c.ctx, c.querier(), c.scope, &r)
	c.request.effects = r.Effects
	return err
}

// keepViewAfter returns a statement's error, with that of any read from an old snapshot which the statement has hidden.
func (c *call) keepViewAfter(failure error) error {
	a, r := c.scope.attempt, c.request.forView()
	if !a.view.Kept() || failure != nil && (!engine.FromServer(failure) || a.losesTransaction(failure)) {
		return failure
	}
	if failure = Outcome(failure, a.view.After(c.ctx, c.querier(), r, failure != nil)); failure == nil && r.LocksForUser() {
		a.view.NoteLock(c.scope, a.view.LockOf(r, a.pool.resendLock))
	}
	return failure
}

func (r request) forView() snapshot.Request {
	return snapshot.Request{Flight: r.flight, Effects: r.effects, ByUser: r.author == backend.User}
}

func (a *Attempt) checkLastWrites() error {
	if a.Lost() || !a.view.OwesCheck() || !a.guard.beginTidying() {
		return nil
	}
	defer a.guard.endStatement(a.root, nil, itsDo)
	return backend.MatchContext(a.ctx, a.view.CheckLastWrites(a.ctx, a.querier()))
}

// querier is for the questions of whoever has the connection to itself.
func (a *Attempt) querier() engine.Querier { return backend.Querier{Sender: notingSender{a}} }

type notingSender struct{ attempt *Attempt }

func (s notingSender) Send(ctx context.Context, flight ...backend.Statement) ([]backend.Reply, error) {
	s.attempt.view.NoteSent(flight)
	return s.attempt.tx.Sender().Send(ctx, flight...)
}
