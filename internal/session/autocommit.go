package session

import (
	"context"
	"errors"
	"time"

	"github.com/sqlock/sqlock/internal/backend"
)

// This file serves a call that keeps one session for several statements outside a transaction.

// IsLikelyAlive reports whether a statement is likely to be answered, and can be cut off if it is not.
// answered is set if the session has replied since it was taken.
func (s *Session) IsLikelyAlive(answered bool) bool {
	recent := answered || time.Since(s.link.Released) < trustIdleFor
	return recent && s.link.Socket != nil && !s.link.HasSpoken()
}

// AsCommit returns the context for a statement that commits. It outlasts the caller's by a little, since a known outcome is worth the wait.
func (s *Session) AsCommit() (_ context.Context, done func()) {
	if s.ctx.Done() == nil {
		return s.ctx, func() {}
	}
	return context.WithoutCancel(s.ctx), backend.AfterGrace(s.ctx, backend.ReplyGrace, s.Cut)
}

// Outlives reports whether the session can go on after a statement's error. If it cannot, it has been given up.
func (s *Session) Outlives(err error) bool {
	if errors.Is(err, backend.ErrPanic) {
		return s.EndStatement(err)
	}
	if s.survived(err) {
		return true
	}
	s.abandon()
	return false
}

// Begin begins a transaction, which takes over the session. If that fails, the session has been given up.
func (s *Session) Begin(options Options) (*Tx, error) {
	t := newTx(s.ctx, options)
	ctx := s.forQuickWork(&t.alarm)
	err := t.beginOn(ctx, s, options)
	t.alarm.clear()
	if err != nil {
		s.discardUnready()
		t.forget()
		return nil, s.pool.explainBegin(s.ctx, MarkIfGone(s.ctx, err))
	}
	return t, nil
}
