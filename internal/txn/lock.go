package txn

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/snapshot"
)

// TakeLock calls take, which locks rows for the caller. It calls describe after that, if the attempt keeps track of its locks.
func (s *Scope) TakeLock(ctx context.Context, describe func() snapshot.Lock, take func() error) error {
	if s.Pool().Engine().OneWriter && s.attempt.options.ReadOnly { // No locking clause would be there for the server to refuse.
		return errors.New("sqlock: a lock needs a transaction that can write, not one from retry.ReadOnly")
	}
	v := &s.attempt.view
	if !v.Kept() {
		return take()
	}
	if err := v.CatchUp(ctx, s); err != nil {
		return err
	}
	hadSnapshot := v.Begun()
	err := take()
	if s.Failed() {
		return err
	}
	lock := describe() // After an error such as ErrNotFound, some of the locks may be held all the same.
	if v.Begun() && !hadSnapshot {
		lock.Retake = nil // It has to read before it can lock.
	}
	v.NoteLock(s, lock)
	return err
}

// Retaking returns a snapshot.Lock's Retake. take must go through TakeLock.
func (p *Pool) Retaking(take Func) func(context.Context) error {
	return func(ctx context.Context) error { return take(ctx, p.ScopeIn(ctx)) }
}

func (p *Pool) resendLock(ctx context.Context, statement backend.Statement, lock snapshot.Lock) error {
	scope := p.ScopeIn(ctx)
	return scope.TakeLock(ctx, func() snapshot.Lock { return lock }, func() error {
		_, err := scope.Send(ctx, statement, nil)
		return err
	})
}

// RetakeLocks comes before the callback. It takes, in their order, the locks of a snapshot.Restart.
func (s *Scope) RetakeLocks(ctx context.Context, locks []snapshot.Lock) error {
	for _, lock := range locks {
		if lock.Retake == nil {
			continue
		}
		err := s.Savepoint(ctx, func(ctx context.Context, scope *Scope) error {
			if lock.Timeout != 0 {
				if err := scope.SetLockTimeout(ctx, lock.Timeout); err != nil {
					return err
				}
			}
			return scope.Watched(ctx, "", "LockStale", func(ctx context.Context, scope *Scope) error { return lock.Retake(scope.Context(ctx)) })
		})
		// The lock may need something that the callback does first, such as a temporary table. And an inner Do's caller may handle a timeout.
		leftToCallback := engine.FromServer(err) && (lock.Inner || !engine.Has(err, engine.Locked)) && !s.Failed() && ctx.Err() == nil
		if err != nil && !leftToCallback {
			return err
		}
	}
	s.attempt.view.NoteCallback()
	return nil
}

// KeepLockOrder is for the lock of a write, and for a lock that checks the snapshot itself. A restart takes it in its place among the others.
func (s *Scope) KeepLockOrder(describe func() snapshot.Lock) {
	if v := &s.attempt.view; v.Kept() {
		v.KeepOrder(s, describe())
	}
}

// NoteNewRows takes the names of rows that the transaction has inserted under keys of the server's choice. They have had no other holder.
func (s *Scope) NoteNewRows(names func() []string) {
	if v := &s.attempt.view; v.Kept() {
		v.Hold(s, names())
	}
}

// Undone implements snapshot.Taker.
func (s *Scope) Undone() bool { return s.attempt.guard.isUndone(s) }

// Nesting implements snapshot.Taker.
func (s *Scope) Nesting() (inner bool, timeout time.Duration) {
	for s = s.owner(); s.parent != nil; s = s.parent.owner() {
		inner, timeout = true, cmp.Or(timeout, s.lockTimeout)
	}
	return inner, timeout
}
