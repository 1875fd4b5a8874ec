package mysql

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// A trigger can store a new row under another key than the one that sqlock reads it back by.
// The row that is found is then an older one. This file tells the two apart.

// insertUnderOwnKeys inserts rows whose keys have been chosen, and reads them back. It watches for a trigger that changes the keys.
func (t inserter) insertUnderOwnKeys(ctx context.Context, scope *txn.Scope, rows []table.NewRow) ([]any, error) {
	switch known, err := t.Triggers(ctx, scope); {
	case err != nil:
		return nil, err
	case known.MayMoveKey:
		// Each row has its own statement, so that a trigger cannot give one new row the key of another unnoticed.
		first := func(rest []table.NewRow) []table.NewRow { return rest[:1] }
		return store.InParts(scope, rows, first, func(one []table.NewRow) ([]any, error) { return t.insertIfKeysAreFree(ctx, scope, one) })
	case known.Absent:
		return t.insertWithKeys(ctx, scope, rows)
	}
	return t.insertIfKeysAreFree(ctx, scope, rows)
}

// insertIfKeysAreFree checks whether the keys are taken, and then inserts the rows. If a
// key was taken and the INSERT still succeeds, a trigger has moved a row to another key.
func (t inserter) insertIfKeysAreFree(ctx context.Context, scope *txn.Scope, rows []table.NewRow) ([]any, error) {
	// The server says which numbers it chose. And with its ending, an INSERT has to be the first to lock the row.
	if slices.ContainsFunc(t.Key, rows[0].AsksForNumber) || t.ending != "" {
		return t.insertWithKeys(ctx, scope, rows)
	}
	lock, err := t.lockForLook(ctx, scope)
	if err != nil {
		return nil, err
	}
	taken, err := t.countKeys(ctx, scope, rows, lock)
	if err == nil && taken > 0 && lock == "" { // Someone may be deleting that row.
		taken, err = t.countKeys(ctx, scope, rows, t.WriteLock())
	}
	if err != nil {
		return nil, err
	}
	stored, err := t.insertWithKeys(ctx, scope, rows)
	own := len(rows)
	if err == nil && lock == "" {
		// Of the rows that have come since the plain read, the snapshot has only ours.
		own, err = t.countKeys(ctx, scope, rows, "")
	}
	if err == nil && (taken > 0 || own != len(rows)) {
		err = t.Moved()
		scope.Fail(err)
	}
	return stored, err
}

// lockForLook returns the lock with which to look for the keys. A locking read locks the gap, where inserts then deadlock. A plain one
// begins a snapshot, which is worse only for a transaction that has used other tables, and cannot restart if it locks and reads later.
func (t inserter) lockForLook(ctx context.Context, scope *txn.Scope) (string, error) {
	if !scope.Attempt().CanRestart() {
		isFirst, err := scope.Peek(ctx, func() error { return nil })
		if err != nil {
			return "", err
		}
		if avoids, err := scope.AvoidsSnapshot(ctx); avoids && !isFirst || err != nil {
			return t.WriteLock(), err
		}
	}
	scope.NoteSnapshot()
	return "", nil
}

func (t inserter) countKeys(ctx context.Context, scope *txn.Scope, rows []table.NewRow, lock string) (n int, err error) {
	keys := make([][]any, len(rows))
	for i, row := range rows {
		keys[i] = table.Pick(row.Values, t.Key)
	}
	query := t.Statement("SELECT ", t.KeepRange(keys), "COUNT(*) FROM ", t.ByKeyIndex(), " WHERE ")
	_, err = query.KeyIn(t.Key, keys).Write(lock).Scan(ctx, scope, &n)
	return n, err
}
