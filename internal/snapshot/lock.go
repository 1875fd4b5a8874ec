package snapshot

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/sqltext"
)

// A Lock is one request for locks, under which a caller goes on to read.
type Lock struct {
	// Names has a name for each thing that it has locked. Unnamed is set instead if the same request may lock other rows next time.
	Names   []string
	Unnamed bool
	// Retake takes the same locks, in the scope that its context carries. It is nil if they cannot be taken ahead of the callback.
	Retake func(context.Context) error
	// Inner is set if the lock was taken in an inner Do, and Timeout if that has a LockTimeout.
	Inner   bool
	Timeout time.Duration
}

// A Taker is the part of a transaction that takes a lock.
type Taker interface {
	// Undone reports whether it has been rolled back, which may have released its locks.
	Undone() bool
	// Nesting returns the Inner and the Timeout of its locks.
	Nesting() (inner bool, timeout time.Duration)
}

// NoteLock follows a lock.
func (v *View) NoteLock(taker Taker, lock Lock) {
	switch {
	case !v.KeepOrder(taker, lock):
	case v.begun:
		v.late = true
	case v.unwatched.any():
		v.maybeLate = true
	default:
		v.Hold(taker, lock.Names)
	}
}

// KeepOrder has a restart take a lock first, in its place among the others. It reports false if the lock is held already.
func (v *View) KeepOrder(taker Taker, lock Lock) (isNew bool) {
	if v.holdsAll(lock) {
		return false
	}
	lock.Inner, lock.Timeout = taker.Nesting()
	v.locks = append(v.locks, lock)
	return true
}

// Hold takes the names of things that nobody else can have held since the snapshot.
func (v *View) Hold(taker Taker, names []string) {
	for _, name := range names {
		if v.held == nil {
			v.held = map[string]Taker{}
		}
		v.held[name] = taker
	}
}

// holdsAll reports whether all of a lock was taken before any snapshot, and cannot have been released with a savepoint.
func (v *View) holdsAll(lock Lock) bool {
	return !lock.Unnamed && !slices.ContainsFunc(lock.Names, func(name string) bool {
		taker := v.held[name]
		return taker == nil || taker.Undone()
	})
}

// LockOf describes the locks of a user's statement, which resend sends again. At REPEATABLE READ a locking query also locks
// the gaps that it passes. So if it has the same arguments, and the transaction has written nothing, it locks nothing new.
func (v *View) LockOf(r Request, resend func(context.Context, backend.Statement, Lock) error) Lock {
	statement := backend.Statement{Text: r.Flight[0].Text, Args: slices.Clone(r.Flight[0].Args)}
	mayChange := func(arg any) bool { return reflect.ValueOf(arg).Kind() == reflect.Pointer }
	if r.Effects.Any(sqltext.Unrepeatable|sqltext.ReadsSnapshot) || slices.ContainsFunc(statement.Args, mayChange) {
		return Lock{Unnamed: true}
	}
	lock := Lock{Unnamed: v.written}
	if !lock.Unnamed {
		lock.Names = []string{fmt.Sprintf("%s %#v", statement.Text, statement.Args)}
	}
	lock.Retake = func(ctx context.Context) error { return resend(ctx, statement, lock) }
	return lock
}
