package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// A trigger can store a new row under another key than the one that sqlock reads it back by.
// The row that is found is then an older one. This file tells the two apart.

// insertUnderOwnKeys inserts rows and reads them back, watching for a trigger that changes their keys.
// given has the rows as the caller gave them, and rows has the same rows with their keys chosen.
func (t inserter) insertUnderOwnKeys(ctx context.Context, scope *txn.Scope, given, rows []table.NewRow) ([]any, error) {
	known, err := t.Triggers(ctx, scope)
	if err != nil {
		return nil, err
	}
	unseen, private := !known.Absent && !known.Present, scope.Attempt().Options().Private
	switch {
	case known.MayMoveKey:
		return t.insertOneByOne(ctx, scope, rows)
	case unseen && (private || t.leavesKeyToConstant(given)):
		return t.insertIfKeysAreFree(ctx, scope, rows)
	}
	stored, err := t.insertWithKeys(ctx, scope, rows)
	if err != nil || !unseen || t.storedAsGiven(rows, stored) {
		return stored, err
	}
	// The catalog has not been asked in this transaction, or does not tell. Now there is reason to ask.
	if known, err = t.CurrentTriggers(ctx, scope); err == nil && known.MayMoveKey {
		err = fmt.Errorf("%w: %s: a trigger may have changed the new row's key", sqlock.ErrConflict, t.Name)
		scope.Fail(err)
	}
	return stored, err
}

// leavesKeyToConstant reports whether a row leaves a key column to a constant default. That
// suggests a trigger that numbers the rows, since no two rows could both have that key.
func (t inserter) leavesKeyToConstant(rows []table.NewRow) bool {
	return slices.ContainsFunc(t.Key, func(c *table.Column) bool {
		isConstant := c.KeyDefault != "" && !strings.Contains(c.KeyDefault, "(")
		return isConstant && slices.ContainsFunc(rows, func(row table.NewRow) bool { return row.Leaves(c) })
	})
}

// insertOneByOne inserts each row with its own statement, so that a trigger cannot give
// one new row the key of another unnoticed.
func (t inserter) insertOneByOne(ctx context.Context, scope *txn.Scope, rows []table.NewRow) (stored []any, _ error) {
	for i := range rows {
		inserted, err := t.insertIfKeysAreFree(ctx, scope, rows[i:i+1])
		if err != nil {
			if i > 0 {
				scope.Fail(err)
			}
			return nil, err
		}
		stored = append(stored, inserted...)
	}
	return stored, nil
}

// insertIfKeysAreFree checks whether the keys are taken, and then inserts the rows. If a
// key was taken and the INSERT still succeeds, a trigger has moved a row to another key.
func (t inserter) insertIfKeysAreFree(ctx context.Context, scope *txn.Scope, rows []table.NewRow) ([]any, error) {
	if slices.IndexFunc(t.Key, rows[0].AsksForNumber) >= 0 {
		return t.insertWithKeys(ctx, scope, rows) // The server says which keys it chose.
	}
	// A locking read locks the gap, where inserts then deadlock. But in the caller's
	// transaction a plain read would fix the snapshot.
	lock, private := t.WriteLock(), scope.Attempt().Options().Private
	if private {
		lock = ""
	}
	taken, err := t.countKeys(ctx, scope, rows, lock)
	if err != nil {
		return nil, err
	}
	stored, err := t.insertWithKeys(ctx, scope, rows)
	own := len(rows)
	if err == nil && private {
		// Of the rows that have come since the plain read, the snapshot has only ours.
		own, err = t.countKeys(ctx, scope, rows, "")
	}
	if err == nil && (taken > 0 || own != len(rows)) {
		err = t.Moved()
		scope.Fail(err)
	}
	return stored, err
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

// storedAsGiven is false if a row that was read back plainly differs from what was sent.
func (t inserter) storedAsGiven(rows []table.NewRow, stored []any) bool {
	for i, row := range rows {
		values, err := t.Values(stored[i])
		if err != nil {
			return false
		}
		for _, c := range t.Columns {
			if sent := row.Values[c.Index]; !row.Leaves(c) && !c.AutoIncrement && !c.OnInsert {
				if same, judged := c.Holds(sent, values[c.Index]); judged && !same {
					return false
				}
			}
		}
	}
	return true
}
