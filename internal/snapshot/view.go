// Package snapshot keeps a transaction from reading an old snapshot under a lock.
//
// At InnoDB's REPEATABLE READ, a transaction's first plain read begins a snapshot, and each later plain read uses it.
// After a lock that was taken later, such a read would miss what the lock's last holder committed.
//
// lock.go keeps track of the locks, and statement.go of what each statement does. Some reads do not show in a
// statement's text: hidden.go knows where they may be, and count.go asks the server whether there were any.
package snapshot

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/engine"
)

// Terms are what a View has to know of its attempt.
type Terms struct {
	Engine  *engine.Engine
	Host    Host
	Answers *Answers
	// These are the attempt's options. Adopted is set for a caller's own transaction.
	Isolation                      sql.IsolationLevel
	Private, OneStatement, Adopted bool
	Later, Restarts                int
}

// A Host is the attempt that has a View.
type Host interface {
	Partition() string
	KnowsPartition() bool
	Lose(cause error)
}

// A View is what an attempt knows of its snapshot and its locks. Only the call that the guard has admitted touches it.
type View struct {
	Terms
	// sent is set by any statement that may use a table, written by a write of a user's table, and begun once there may be a snapshot.
	sent, written, begun bool
	// begunEarly is set if the snapshot began before the callback, where no lock can come first.
	begunEarly bool
	// unwatched has the writes whose triggers may have begun the snapshot unnoticed. watched has the one with which the count began.
	unwatched, watched writes
	selects            selectCount

	// locks has all that were taken, in order. held has the scopes that took those which came before any snapshot, by name.
	locks []Lock
	held  map[string]Taker
	// unordered is the number of the first lock that follows a user's own write, counting from 1. That write's locks cannot be taken first.
	unordered int
	// late is set once a lock has followed the snapshot, and maybeLate once a lock has followed an unwatched write.
	late, maybeLate bool

	// harmless is set once the level is known to be one at which each read sees the latest commits.
	// levelHidden is set once the session's level may differ from the transaction's.
	harmless, levelHidden bool
}

func (v *View) followsLateLock() bool { return v.late || v.maybeLate }

var errRestart = errors.New("a read follows a lock, but its snapshot may be older than that lock, and hide what the lock's last holder wrote")

// A Restart is the conflict of an attempt that has a read from a snapshot that is older than one of its locks.
type Restart struct {
	// Locks are what the next attempt takes before its callback.
	Locks []Lock
	// Serializable is set if the next attempt also has to run at that level, where each read is a locking one.
	Serializable bool
	// other is set if taking the locks first changes the order of the program's locks. It keeps that order, at SERIALIZABLE.
	other *Restart
}

// AfterConflict returns the restart that is to follow one which has met another conflict, such as a deadlock.
func (o Restart) AfterConflict() Restart {
	if o.other == nil {
		return o
	}
	next := *o.other
	next.other = &o
	return next
}

func (*Restart) Error() string { return fmt.Sprintf("%v: %v", sqlock.ErrConflict, errRestart) }
func (*Restart) Unwrap() error { return sqlock.ErrConflict }

// errReadRefused is no conflict, since running the same transaction again would only end the same way.
var errReadRefused = fmt.Errorf("sqlock: %w; take the locks before the transaction reads or writes anything else, "+
	"make that read a locking one, or use a Do that may make another attempt or that runs at READ COMMITTED", errRestart)

// Kept reports whether the attempt has to keep track of its snapshot. One call of a repository reads nothing after its locks.
func (v *View) Kept() bool {
	level := v.Isolation
	return v.Engine.LocksSeePastSnapshot && !v.Private && !v.harmless &&
		(level == sql.LevelDefault || level == sql.LevelRepeatableRead)
}

func (v *View) canRestart() bool { return v.Later > 0 }

// NoteBegun records that a table has been read without a lock.
func (v *View) NoteBegun() { v.begun = true }

// NoteCallback comes when the locks of a restart have been taken, and the callback is next.
func (v *View) NoteCallback() { v.begunEarly = v.begun }

// Begun reports whether a snapshot may have begun, as far as is known.
func (v *View) Begun() bool { return v.begun }

// Written reports whether a user's table may have been written.
func (v *View) Written() bool { return v.written }

// Peek calls read, and then ends the snapshot that it began. That is possible only while the transaction has used
// no table, and not in a cluster, which would take it for an abort. Otherwise Peek does not call read, and returns false.
func (v *View) Peek(ctx context.Context, db engine.Querier, read func() error) (peeked bool, err error) {
	if !v.Kept() || v.begun || v.written || v.Engine.Certifies || v.Engine.Sharded {
		return false, nil
	}
	used := true
	switch {
	case !v.sent && !v.Adopted:
		used = false
		_, err = db.Exec(ctx, engine.PlaceProbeSQL)
	case !v.canRestart() || v.Restarts > 0: // The question costs more than most restarts.
		used, err = engine.HasUsedTables(ctx, db)
	}
	if used || err != nil {
		return false, err
	}
	if err := read(); err != nil {
		return true, err
	}
	_, err = db.Exec(ctx, engine.ReturnToProbeSQL)
	v.begun, v.sent = err != nil, err != nil
	return true, err
}

// mayReadOld reports whether a plain read could now miss what the last holder of one of the locks wrote.
func (v *View) mayReadOld(ctx context.Context, db engine.Querier) (bool, error) {
	if !v.followsLateLock() || !v.Kept() {
		return false, nil
	}
	if v.Isolation == sql.LevelDefault && !v.levelHidden && !v.Engine.Sharded {
		actual, err := v.Engine.Sessions.AskCharacteristics(ctx, db)
		if err != nil {
			return false, err
		}
		v.harmless = actual.Isolation != sql.LevelRepeatableRead
	}
	return !v.harmless, nil
}

// CheckRead comes before a plain read, and returns an error if that may not run.
func (v *View) CheckRead(ctx context.Context, db engine.Querier) error {
	if old, err := v.mayReadOld(ctx, db); err != nil || !old {
		return err
	}
	if !v.late {
		// Asking the catalog may begin a snapshot, as the read is about to.
		mayHaveRead, err := v.mayHaveRead(ctx, db, v.unwatched)
		if err != nil {
			return err
		}
		if v.maybeLate = mayHaveRead; !mayHaveRead {
			return nil
		}
	}
	return v.restartFor(ctx, db)
}

// restartsAtOwnLevel bounds the restarts of a callback that locks and reads in turn, each of which learns one more lock.
// SERIALIZABLE is the last resort, since its shared locks hide rows from claims, and deadlock when two holders go on to write.
const restartsAtOwnLevel = 3

// restartFor returns the error of a read from an old snapshot.
func (v *View) restartFor(ctx context.Context, db engine.Querier) error {
	if !v.canRestart() {
		return errReadRefused
	}
	node, err := v.Engine.AskNode(ctx, db)
	if err != nil {
		return err
	}
	if !v.late {
		v.watchFromNowOn(v.unwatched)
	}
	// Taking the locks first is enough only if the next attempt will ask for the same ones, and will know them again.
	cannotLockFirst := v.late && (v.begunEarly || slices.ContainsFunc(v.locks, func(l Lock) bool { return l.Retake == nil || l.Unnamed }))
	if cannotLockFirst && node.RefusesSerializable {
		return errReadRefused
	}
	mustSucceed := v.Later == 1 || v.Restarts >= restartsAtOwnLevel
	restart := &Restart{Locks: v.locks, Serializable: (cannotLockFirst || mustSucceed) && !node.RefusesSerializable}
	if v.unordered > 0 && v.unordered <= len(v.locks) && !node.RefusesSerializable {
		inOrder := &Restart{Locks: v.locks[:v.unordered-1], Serializable: true}
		if restart.Serializable {
			return inOrder
		}
		restart.other = inOrder
	}
	return restart
}
