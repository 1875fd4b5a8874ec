package txn

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/sqltext"
)

// A Lock is one request for locks, under which a caller goes on to read.
type Lock struct {
	// Names has a name for each thing that it locks. It is nil if the same request may lock other rows next time.
	Names []string
	// Retake takes the same locks. It is nil if they cannot be taken ahead of the callback, as with NOWAIT.
	Retake Func
}

// TakeLock calls take, which locks rows for the caller. It calls describe only if the attempt keeps track of its locks.
func (s *Scope) TakeLock(ctx context.Context, describe func() Lock, take func() error) error {
	a := s.attempt
	if !a.keepsView() {
		return take()
	}
	if err := a.catchUpWithCaller(ctx, s); err != nil {
		return err
	}
	err := take() // After an error, such as ErrNotFound, some of the locks may be held all the same.
	a.noteLock(s, describe())
	return err
}

// RetakeLocks takes, in their order, the locks of an attempt that ended with an OldSnapshot.
func (s *Scope) RetakeLocks(ctx context.Context, locks []Lock) error {
	for _, lock := range locks {
		if lock.Retake == nil {
			continue
		}
		err := s.Watched(ctx, "", "LockStale", func(ctx context.Context, scope *Scope) error {
			return scope.TakeLock(ctx, func() Lock { return lock }, func() error { return lock.Retake(ctx, scope) })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// KeepLockOrder has a restart take a lock first, in its place among the others. It is for a lock that checks the snapshot itself.
func (s *Scope) KeepLockOrder(name string, retake Func) {
	if a := s.attempt; a.keepsView() && !a.holds(name) {
		a.view.locks = append(a.view.locks, Lock{Names: []string{name}, Retake: retake})
	}
}

func (a *Attempt) noteLock(s *Scope, lock Lock) {
	v := &a.view
	if lock.Names != nil && !slices.ContainsFunc(lock.Names, func(name string) bool { return !a.holds(name) }) {
		return
	}
	v.locks = append(v.locks, lock)
	switch {
	case v.begun:
		v.late = true
	case v.written:
		v.afterWrite = true
	case lock.Retake != nil: // Otherwise it may have passed over a row.
		if v.held == nil {
			v.held = map[string]*Scope{}
		}
		for _, name := range lock.Names {
			v.held[name] = s
		}
	}
}

// holds reports whether a lock was taken before any snapshot, and cannot have been released with a savepoint.
func (a *Attempt) holds(name string) bool {
	taker := a.view.held[name]
	return taker != nil && !a.guard.isUndone(taker)
}

// beforeStatement refuses a user's read from an old snapshot.
func (c *call) beforeStatement() error {
	a, effects := c.scope.attempt, c.request.effects
	if c.request.author != backend.User || !a.keepsView() {
		return nil
	}
	if effects.Any(sqltext.Locks) {
		if err := a.catchUpWithCaller(c.ctx, c.querier()); err != nil {
			return err
		}
	}
	if !effects.Any(sqltext.ReadsSnapshot) {
		return nil
	}
	return a.checkRead(c.ctx, c.querier())
}

// noteStatement keeps up with what a statement may do to the snapshot. Even a statement that fails may begin one.
func (c *call) noteStatement() {
	a, r := c.scope.attempt, c.request
	if !a.keepsView() {
		return
	}
	a.view.begun = a.view.begun || r.effects.Any(sqltext.ReadsSnapshot)
	if r.author == backend.User && r.effects.Any(sqltext.Locks) {
		a.noteLock(c.scope, a.lockOf(r))
	}
	a.view.written = a.view.written || r.mayWrite()
}

// lockOf describes the locks of a user's statement. At REPEATABLE READ a locking query also locks the gaps that it
// passes. So if it is sent again with the same arguments, and the transaction has written nothing, it locks nothing new.
func (a *Attempt) lockOf(r request) Lock {
	statement := backend.Statement{Text: r.flight[0].Text, Args: slices.Clone(r.flight[0].Args)}
	mayChange := func(arg any) bool { return reflect.ValueOf(arg).Kind() == reflect.Pointer }
	if r.effects.Any(sqltext.Unrepeatable|sqltext.ReadsSnapshot) || slices.ContainsFunc(statement.Args, mayChange) {
		return Lock{}
	}
	lock := Lock{Retake: func(ctx context.Context, scope *Scope) error {
		_, err := scope.Send(ctx, statement, nil)
		return err
	}}
	if !a.view.written {
		lock.Names = []string{fmt.Sprintf("%s %#v", statement.Text, statement.Args)}
	}
	return lock
}
