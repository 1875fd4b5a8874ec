package pessimistic

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/snapshot"
	"github.com/sqlock/sqlock/internal/txn"
)

// MySQL's own GET_LOCK outlives the transaction, hides deadlocks with row locks,
// and means nothing across a cluster. So without advisory locks, a name is a row of sqlock_locks.

// The slot is formatted into the text, which saves preparing each statement. That is safe because sqlock computes the number.
const (
	readTurns = "SELECT turns FROM sqlock_locks WHERE slot = %d"
	lockTurns = readTurns + " FOR UPDATE"
)

var errOldSnapshot = fmt.Errorf("%w: the named lock's last holder committed after this transaction first read", sqlock.ErrConflict)

func takeSlot(ctx context.Context, scope *txn.Scope, key int64, wait bool) error {
	slot := engine.SlotOf(key)
	if wait {
		scope.KeepLockOrder(func() snapshot.Lock {
			lock := snapshot.Lock{Names: []string{fmt.Sprint("slot ", slot)}}
			lock.Retake = scope.Pool().Retaking(func(ctx context.Context, scope *txn.Scope) error {
				return scope.TakeLock(ctx, func() snapshot.Lock { return lock }, func() error {
					_, err := lockSlot(ctx, scope, slot, true)
					return err
				})
			})
			return lock
		})
		// If this attempt fails, the next attempt locks the slot's row before it has a snapshot.
		defer func() {
			if scope.Attempt().Lost() {
				scope.NoteStale(txn.StaleRow{Table: slots{}, Key: []any{slot}})
			}
		}()
	}
	current, err := lockSlot(ctx, scope, slot, wait)
	if err != nil {
		return err
	}
	if scope.MayHaveSnapshot() {
		if err := requireFreshSnapshot(ctx, scope, slot, current); err != nil {
			return err
		}
	}
	_, err = scope.Exec(ctx, fmt.Sprintf("UPDATE sqlock_locks SET turns = turns + 1 WHERE slot = %d", slot))
	return err
}

// requireFreshSnapshot relies on each holder raising turns. If the snapshot shows the current count, it also shows their other writes.
func requireFreshSnapshot(ctx context.Context, scope *txn.Scope, slot, current int64) error {
	seen, visible, err := peekAtTurns(ctx, scope, slot)
	if err == nil && (!visible || seen != current) {
		scope.Attempt().Lose(errOldSnapshot)
		return errOldSnapshot
	}
	return err
}

func peekAtTurns(ctx context.Context, scope *txn.Scope, slot int64) (turns int64, visible bool, err error) {
	scope.NoteSnapshot()
	visible, err = scope.Scan(ctx, fmt.Sprintf(readTurns, slot), nil, &turns)
	return turns, visible, err
}

func lockSlot(ctx context.Context, scope *txn.Scope, slot int64, wait bool) (turns int64, err error) {
	// Unlike NOWAIT, SKIP LOCKED raises no error on a locked row, so it never aborts the transaction.
	query := lockTurns + " SKIP LOCKED"
	if wait {
		query = lockTurns
	}
	e := scope.Pool().Engine()
	found, err := scope.Scan(ctx, fmt.Sprintf(query, slot), nil, &turns)
	if err != nil || found {
		return turns, e.ExplainMissing(err)
	}
	if !wait {
		// Under SERIALIZABLE even a plain read would wait for the holder.
		if actual, err := scope.Characteristics(ctx); err != nil || actual.Isolation == sql.LevelSerializable {
			return 0, errTaken
		}
		if _, held, err := peekAtTurns(ctx, scope, slot); err != nil || held {
			return 0, cmp.Or(err, errTaken)
		}
	}
	// Locking a row that is missing would exclude nobody.
	return 0, e.MissingSlots()
}

// slots lets the runner lock rows of sqlock_locks before a callback, as it locks the rows that were stale.
type slots struct{}

// TableName is empty so that slots sort before all tables. Callers likewise lock a name before the rows that it guards.
func (slots) TableName() string { return "" }

func (slots) Level() int { return 0 }

func (slots) LockKeys(ctx context.Context, scope *txn.Scope, keys [][]any) error {
	slices.SortFunc(keys, func(a, b []any) int { return cmp.Compare(a[0].(int64), b[0].(int64)) })
	for _, key := range keys {
		if _, err := lockSlot(ctx, scope, key[0].(int64), true); err != nil {
			return err
		}
	}
	return nil
}
