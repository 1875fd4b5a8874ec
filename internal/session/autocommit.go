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
	recent := answered || s.link.Gated || time.Since(s.link.Released) < trustIdleFor
	return recent && s.link.Socket != nil && !s.link.HasSpoken()
}

// A Visit is a session on which a call sends several statements. One alarm bounds them all.
type Visit struct {
	*Session
	alarm alarm
}

// Visit gives v a session whose first statement can be sent again if the connection is dead. The caller must call Forget.
func (p *Pool) Visit(ctx context.Context, v *Visit) (err error) {
	v.alarm.watch(ctx)
	if v.Session, err = p.takeWith(ctx, &v.alarm, nil); err != nil {
		v.Forget()
	}
	return err
}

// Forget lets go of the caller's context.
func (v *Visit) Forget() { v.alarm.close() }

// ForRead returns the context for a read. Unwatch must follow. Watching one costs lib/pq two goroutines, so there a quick read is left
// to finish, as BEGIN is, if sqlock can end the session itself. Otherwise the driver gets to cancel the
// read before the connection is cut, since behind a pooler nothing else can stop it.
func (v *Visit) ForRead(quick bool) context.Context {
	if quick && !v.link.Driver.HeedsContext() && v.facts.Address.ID != 0 && v.link.Socket != nil {
		return v.forQuickWork(&v.alarm)
	}
	v.alarm.set(backend.CancelGrace, (*cutting)(v.Session))
	return v.ctx
}

// ForCommit returns the context for a statement that commits. Unwatch must follow. The statement
// may go on for a little after the caller's context has ended, since a known outcome is worth the wait.
func (v *Visit) ForCommit() context.Context {
	if v.ctx.Done() == nil {
		return v.ctx
	}
	v.alarm.set(backend.ReplyGrace, (*cutting)(v.Session))
	return v.withoutCancel()
}

// ReleaseIfCancelled gives up the session as soon as the caller's context ends. Unwatch must follow.
func (v *Visit) ReleaseIfCancelled() { v.alarm.set(0, (*releasing)(v.Session)) }

// Unwatch clears the alarm. It reports false if the alarm has already cut or given up the session.
func (v *Visit) Unwatch() (inTime bool) { return v.alarm.clear() }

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
