package txn

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/sqltext"
)

// A Lock is one request for locks, under which a caller goes on to read.
type Lock struct {
	// Names has a name for each thing that it has locked. Unnamed is set instead if the same request may lock other rows next time.
	Names   []string
	Unnamed bool
	// Retake takes the same locks through TakeLock. It is nil if they cannot be taken ahead of the callback.
	Retake Func

	// inner is set if the lock was taken in an inner Do, and timeout if that has a LockTimeout.
	inner   bool
	timeout time.Duration
}

// TakeLock calls take, which locks rows for the caller. It calls describe after that, if the attempt keeps track of its locks.
func (s *Scope) TakeLock(ctx context.Context, describe func() Lock, take func() error) error {
	a := s.attempt
	if !a.keepsView() {
		return take()
	}
	if err := a.catchUp(ctx, s); err != nil {
		return err
	}
	hadSnapshot := a.view.begun
	err := take()
	if s.Failed() {
		return err
	}
	lock := describe() // After an error such as ErrNotFound, some of the locks may be held all the same.
	if a.view.begun && !hadSnapshot {
		lock.Retake = nil // It has to read before it can lock.
	}
	a.noteLock(s, lock)
	return err
}

// RetakeLocks comes before the callback. It takes, in their order, the locks of an attempt that ended with an OldSnapshot.
func (s *Scope) RetakeLocks(ctx context.Context, locks []Lock) error {
	for _, lock := range locks {
		if lock.Retake == nil {
			continue
		}
		err := s.Savepoint(ctx, func(ctx context.Context, scope *Scope) error {
			if lock.timeout != 0 {
				if err := scope.SetLockTimeout(ctx, lock.timeout); err != nil {
					return err
				}
			}
			return scope.Watched(ctx, "", "LockStale", lock.Retake)
		})
		// The lock may need something that the callback does first, such as a temporary table. And an inner Do's caller may handle a timeout.
		leftToCallback := engine.FromServer(err) && (lock.inner || !engine.Has(err, engine.Locked)) && !s.Failed() && ctx.Err() == nil
		if err != nil && !leftToCallback {
			return err
		}
	}
	s.attempt.view.begunEarly = s.attempt.view.begun
	return nil
}

// KeepLockOrder has a restart take a lock first, in its place among the others.
// It is for the lock of a write, and for a lock that checks the snapshot itself.
func (s *Scope) KeepLockOrder(describe func() Lock) {
	if a := s.attempt; a.keepsView() {
		if lock := describe(); !a.holdsAll(lock) {
			a.view.addLock(s, lock)
		}
	}
}

// NoteNewRows takes the names of rows that the transaction has inserted under keys of the server's choice. They have had no other holder.
func (s *Scope) NoteNewRows(names func() []string) {
	if a := s.attempt; a.keepsView() {
		a.view.hold(s, names())
	}
}

// RetakenBy returns the lock with a Retake that calls take.
func (lock Lock) RetakenBy(take Func) Lock {
	lock.Retake = func(ctx context.Context, scope *Scope) error {
		return scope.TakeLock(ctx, func() Lock { return lock }, func() error { return take(ctx, scope) })
	}
	return lock
}

func (v *view) addLock(s *Scope, lock Lock) {
	for s = s.owner(); s.parent != nil; s = s.parent.owner() {
		lock.inner, lock.timeout = true, cmp.Or(lock.timeout, s.lockTimeout)
	}
	v.locks = append(v.locks, lock)
}

func (a *Attempt) noteLock(s *Scope, lock Lock) {
	v := &a.view
	if a.holdsAll(lock) {
		return
	}
	v.addLock(s, lock)
	switch {
	case v.begun:
		v.late = true
	case v.unwatched.any():
		v.maybeLate = true
	default:
		v.hold(s, lock.Names)
	}
}

func (v *view) hold(s *Scope, names []string) {
	for _, name := range names {
		if v.held == nil {
			v.held = map[string]*Scope{}
		}
		v.held[name] = s
	}
}

// holdsAll reports whether all of a lock was taken before any snapshot, and cannot have been released with a savepoint.
func (a *Attempt) holdsAll(lock Lock) bool {
	return !lock.Unnamed && !slices.ContainsFunc(lock.Names, func(name string) bool {
		taker := a.view.held[name]
		return taker == nil || a.guard.isUndone(taker)
	})
}

// lockOf describes the locks of a user's statement. At REPEATABLE READ a locking query also locks the gaps that it
// passes. So if it is sent again with the same arguments, and the transaction has written nothing, it locks nothing new.
func (a *Attempt) lockOf(r request) Lock {
	statement := backend.Statement{Text: r.flight[0].Text, Args: slices.Clone(r.flight[0].Args)}
	mayChange := func(arg any) bool { return reflect.ValueOf(arg).Kind() == reflect.Pointer }
	if r.effects.Any(sqltext.Unrepeatable|sqltext.ReadsSnapshot) || slices.ContainsFunc(statement.Args, mayChange) {
		return Lock{Unnamed: true}
	}
	lock := Lock{Unnamed: a.view.written}
	if !lock.Unnamed {
		lock.Names = []string{fmt.Sprintf("%s %#v", statement.Text, statement.Args)}
	}
	return lock.RetakenBy(func(ctx context.Context, scope *Scope) error {
		_, err := scope.Send(ctx, statement, nil)
		return err
	})
}
