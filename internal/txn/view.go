package txn

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/engine"
)

// At InnoDB's REPEATABLE READ, a transaction's first plain read begins a snapshot, and each later plain read uses it. After
// a lock that was taken later, such a read would miss what the lock's last holder committed. This file refuses that read.
//
// lock.go keeps track of the locks, and view_statement.go of what each statement does. Some reads do not show in a
// statement's text: view_catalog.go knows where they may hide, and view_unseen.go asks the server whether there were any.

// A view is what an attempt knows of its snapshot and its locks. Only the call that the guard has admitted touches it.
type view struct {
	// sent is set by any statement that may use a table, written by a write of a user's table, and begun once there may be a snapshot.
	sent, written, begun bool
	// begunEarly is set if the snapshot began before the callback, where no lock can come first.
	begunEarly bool
	// unwatched has the writes whose triggers may have begun the snapshot unnoticed. watched has the one with which the count began.
	unwatched, watched writes
	selects            selectCount

	// locks has all that were taken, in order. held has the scopes that took those which came before any snapshot, by name.
	locks []Lock
	held  map[string]*Scope
	// unordered is the number of the first lock that follows a user's own write, counting from 1. That write's locks cannot be taken first.
	unordered int
	// late is set once a lock has followed the snapshot, and maybeLate once a lock has followed an unwatched write.
	late, maybeLate bool

	// harmless is set once the level is known to be one at which each read sees the latest commits.
	// levelHidden is set once the session's level may differ from the transaction's.
	harmless, levelHidden bool
}

func (v *view) followsLateLock() bool { return v.late || v.maybeLate }

var errOldSnapshot = errors.New("a read follows a lock, but its snapshot may be older than that lock, and hide what the lock's last holder wrote")

// An OldSnapshot is the conflict of an attempt that has a read from a snapshot that is older than one of its locks.
type OldSnapshot struct {
	// Locks are what the next attempt takes before its callback.
	Locks []Lock
	// Serializable is set if the next attempt also has to run at that level, where each read is a locking one.
	Serializable bool
	// other is set if taking the locks first changes the order of the program's locks. It keeps that order, at SERIALIZABLE.
	other *OldSnapshot
}

// AfterConflict returns the restart that is to follow one which has met another conflict, such as a deadlock.
func (o OldSnapshot) AfterConflict() OldSnapshot {
	if o.other == nil {
		return o
	}
	next := *o.other
	next.other = &o
	return next
}

func (*OldSnapshot) Error() string { return fmt.Sprintf("%v: %v", sqlock.ErrConflict, errOldSnapshot) }
func (*OldSnapshot) Unwrap() error { return sqlock.ErrConflict }

// errReadRefused is no conflict, since running the same transaction again would only end the same way.
var errReadRefused = fmt.Errorf("sqlock: %w; take the locks before the transaction reads or writes anything else, "+
	"make that read a locking one, or use a Do that may make another attempt or that runs at READ COMMITTED", errOldSnapshot)

// keepsView reports whether the attempt has to keep track of its snapshot. One call of a repository reads nothing after its locks.
func (a *Attempt) keepsView() bool {
	level := a.options.Isolation
	return a.pool.Engine().LocksSeePastSnapshot && !a.options.Private && !a.view.harmless &&
		(level == sql.LevelDefault || level == sql.LevelRepeatableRead)
}

// BeforeRead comes before a plain read whose rows the caller gets. If that read may not run, BeforeRead fails s.
func (s *Scope) BeforeRead(ctx context.Context) error {
	err := s.attempt.checkRead(ctx, s)
	if err != nil {
		s.Note(err)
	}
	return err
}

// NoteSnapshot records that one of sqlock's own statements has read a table without a lock.
func (s *Scope) NoteSnapshot() { s.attempt.view.begun = true }

// MayHaveSnapshot reports whether a plain read could now give rows that are older than the latest commits.
func (s *Scope) MayHaveSnapshot() bool {
	a := s.attempt
	return a.keepsView() && (a.view.begun || a.view.written || a.tx.Adopted())
}

// AvoidsSnapshot reports whether the transaction has no snapshot yet, and would be better off without one.
func (s *Scope) AvoidsSnapshot(ctx context.Context) (bool, error) {
	a := s.attempt
	if !a.keepsView() || a.view.begun {
		return false, nil
	}
	err := a.catchUp(ctx, s)
	return !a.view.begun, err
}

// Peek calls read, and then ends the snapshot that it began. That is possible only while the transaction has used
// no table, and not in a cluster, which would take it for an abort. Otherwise Peek does not call read, and returns false.
func (s *Scope) Peek(ctx context.Context, read func() error) (peeked bool, err error) {
	a, v := s.attempt, &s.attempt.view
	if !a.keepsView() || v.begun || v.written || a.pool.Engine().Certifies {
		return false, nil
	}
	used := true
	switch {
	case !v.sent && !a.tx.Adopted():
		used = false
		_, err = s.Exec(ctx, engine.PlaceProbeSQL)
	case !a.CanRestart() || a.options.Restarts > 0: // The question costs more than most restarts.
		used, err = engine.HasUsedTables(ctx, s)
	}
	if used || err != nil {
		return false, err
	}
	if err := read(); err != nil {
		return true, err
	}
	_, err = s.Exec(ctx, engine.ReturnToProbeSQL)
	v.begun, v.sent = err != nil, err != nil
	return true, err
}

// HasWritten reports whether the transaction may have written a user's table. It is true where nobody has kept track.
func (s *Scope) HasWritten() bool { return s.attempt.view.written || !s.attempt.keepsView() }

// CanRestart reports whether a conflict would be followed by another attempt.
func (a *Attempt) CanRestart() bool { return a.options.Later > 0 }

// mayReadOld reports whether a plain read could now miss what the last holder of one of the locks wrote.
func (a *Attempt) mayReadOld(ctx context.Context, db engine.Querier) (bool, error) {
	v := &a.view
	if !v.followsLateLock() || !a.keepsView() {
		return false, nil
	}
	if a.options.Isolation == sql.LevelDefault && !v.levelHidden {
		actual, err := a.pool.Engine().Sessions.AskCharacteristics(ctx, db)
		if err != nil {
			return false, err
		}
		v.harmless = actual.Isolation != sql.LevelRepeatableRead
	}
	return !v.harmless, nil
}

func (a *Attempt) checkRead(ctx context.Context, db engine.Querier) error {
	if old, err := a.mayReadOld(ctx, db); err != nil || !old {
		return err
	}
	if v := &a.view; !v.late {
		// Asking the catalog may begin a snapshot, as the read is about to.
		mayHaveRead, err := a.mayHaveRead(ctx, db, v.unwatched)
		if err != nil {
			return err
		}
		if v.maybeLate = mayHaveRead; !mayHaveRead {
			return nil
		}
	}
	return a.restartFor(ctx, db)
}

// restartsAtOwnLevel bounds the restarts of a callback that locks and reads in turn, each of which learns one more lock.
// SERIALIZABLE is the last resort, since its shared locks hide rows from claims, and deadlock when two holders go on to write.
const restartsAtOwnLevel = 3

// restartFor returns the error of a read from an old snapshot.
func (a *Attempt) restartFor(ctx context.Context, db engine.Querier) error {
	v := &a.view
	if !a.CanRestart() {
		return errReadRefused
	}
	node, err := a.pool.Engine().AskNode(ctx, db)
	if err != nil {
		return err
	}
	if !v.late {
		a.watchFromNowOn(v.unwatched)
	}
	// Taking the locks first is enough only if the next attempt will ask for the same ones, and will know them again.
	cannotLockFirst := v.late && (v.begunEarly || slices.ContainsFunc(v.locks, func(l Lock) bool { return l.Retake == nil || l.Unnamed }))
	if cannotLockFirst && node.RefusesSerializable {
		return errReadRefused
	}
	mustSucceed := a.options.Later == 1 || a.options.Restarts >= restartsAtOwnLevel
	restart := &OldSnapshot{Locks: v.locks, Serializable: (cannotLockFirst || mustSucceed) && !node.RefusesSerializable}
	if v.unordered > 0 && v.unordered <= len(v.locks) && !node.RefusesSerializable {
		inOrder := &OldSnapshot{Locks: v.locks[:v.unordered-1], Serializable: true}
		if restart.Serializable {
			return inOrder
		}
		restart.other = inOrder
	}
	return restart
}
