package txn

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/engine"
)

// At InnoDB's REPEATABLE READ, a transaction's first plain read begins a snapshot, and each later plain read uses it. After
// a lock that was taken later, such a read would miss what the lock's last holder committed. This file refuses that read.

// A view is what an attempt knows of its snapshot and its locks. Only the call that the guard has admitted touches it.
type view struct {
	// begun is set once there may be a snapshot. written is set once a user's table has been written, whose trigger may have begun one.
	begun, written bool
	// locks has all that were taken, in order. held has the scopes that took those which came before any snapshot, by name.
	locks []Lock
	held  map[string]*Scope
	// late is set once a lock has followed the snapshot, and afterWrite once a lock has followed a write.
	late, afterWrite bool
	// harmless is set once the level is known to be one at which each read sees the latest commits.
	harmless bool
	caller   callersView
}

var errOldSnapshot = errors.New("this read follows a lock, but its snapshot may be older than that lock, and hide what the lock's last holder wrote")

// An OldSnapshot is the conflict of an attempt that was about to read from a snapshot that is older than one of its locks.
type OldSnapshot struct {
	// Locks are what the next attempt takes before its callback.
	Locks []Lock
	// Serializable is set if the next attempt also has to run at that level, where each read is a locking one.
	Serializable bool
}

func (*OldSnapshot) Error() string { return fmt.Sprintf("%v: %v", sqlock.ErrConflict, errOldSnapshot) }
func (*OldSnapshot) Unwrap() error { return sqlock.ErrConflict }

// errReadRefused is no conflict, since running the same transaction again would only end the same way.
var errReadRefused = fmt.Errorf("sqlock: %w; take the locks before the transaction reads or writes anything else, "+
	"make this read a locking one, or use a Do that may make another attempt or that runs at READ COMMITTED", errOldSnapshot)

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
	if !a.keepsView() {
		return false, nil
	}
	err := a.catchUpWithCaller(ctx, s)
	return !a.view.begun, err
}

// CanRestart reports whether a conflict would be followed by another attempt.
func (a *Attempt) CanRestart() bool { return a.options.Later > 0 }

func (a *Attempt) checkRead(ctx context.Context, db engine.Querier) (err error) {
	v := &a.view
	if !v.late && !v.afterWrite || !a.keepsView() {
		return nil
	}
	if a.options.Isolation == sql.LevelDefault {
		actual, err := a.pool.Engine().Sessions.AskCharacteristics(ctx, db)
		if v.harmless = actual.Isolation != sql.LevelRepeatableRead; err != nil || v.harmless {
			return err
		}
	}
	if !v.late {
		// Asking the catalog may begin a snapshot, as the read is about to.
		v.afterWrite = false
		if v.late, err = a.triggersMayRead(ctx, db); err != nil || !v.late {
			return err
		}
	}
	return a.restartFor(ctx, db)
}

// restartFor returns the error of a read from an old snapshot.
func (a *Attempt) restartFor(ctx context.Context, db engine.Querier) error {
	if !a.CanRestart() {
		return errReadRefused
	}
	node, err := a.pool.Engine().AskNode(ctx, db)
	if err != nil {
		return err
	}
	// Taking the locks first is enough only if the next attempt will ask for the same ones, and will know them again.
	unknown := slices.ContainsFunc(a.view.locks, func(l Lock) bool { return l.Names == nil || l.Retake == nil })
	if unknown && node.RefusesSerializable {
		return errReadRefused
	}
	mustSucceed := a.options.Later == 1 || a.options.Restarted
	return &OldSnapshot{Locks: a.view.locks, Serializable: (unknown || mustSucceed) && !node.RefusesSerializable}
}

// trustTriggersFor is how soon a new trigger is noticed, as it is by the repositories.
const trustTriggersFor = time.Second

// A quietPartition is one whose triggers were found to read no table.
type quietPartition struct {
	name  string
	asked time.Time
}

func (a *Attempt) triggersMayRead(ctx context.Context, db engine.Querier) (bool, error) {
	now := quietPartition{a.partition(), time.Now()}
	known := a.root.KnowsPartition()
	if last := a.pool.quiet.Load(); known && last != nil && last.name == now.name && now.asked.Sub(last.asked) < trustTriggersFor {
		return false, nil
	}
	mayRead, err := a.pool.Engine().TriggersMayRead(ctx, db)
	if known && err == nil && !mayRead {
		a.pool.quiet.Store(&now)
	}
	return mayRead, err
}
