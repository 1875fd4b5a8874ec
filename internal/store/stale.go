package store

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

func (t *Table) noteStale(scope *txn.Scope, key []any) {
	scope.NoteStale(txn.StaleRow{Table: t, Key: key})
}

// stale returns the error for a row that has changed. It takes the values or the cells that the row had, and has.
func stale[T any](t *Table, scope *txn.Scope, key table.Key, expected, current []T) error {
	t.noteStale(scope, key.Values)
	if t.Version == nil {
		return &sqlock.StaleError{Table: t.Name, Key: key.Typed()}
	}
	return t.StaleError(key, expected[t.Version.Index], current[t.Version.Index])
}

// NoteIfOutdated has the next attempt lock the row first, if the server refused it for being newer than the snapshot, or in a deadlock over shared rows.
func (t *Table) NoteIfOutdated(scope *txn.Scope, key []any, err error) error {
	switch {
	case err == nil:
	case engine.Has(err, engine.RowChanged):
		t.noteStale(scope, key)
	case engine.Has(err, engine.Conflict):
		scope.NoteDeadlock(txn.StaleRow{Table: t, Key: key})
	}
	return err
}

// TableName implements txn.Locker.
func (t *Table) TableName() string { return t.Name }

// Level implements txn.Locker.
func (t *Table) Level() int { return t.Depth }

// LockKeys implements txn.Locker. Locking only some of very many rows is safe: the versions still protect the rest.
func (t *Table) LockKeys(ctx context.Context, scope *txn.Scope, keys [][]any) error {
	keys = slices.CompactFunc(keys, func(a, b []any) bool { return slices.EqualFunc(a, b, value.Same) })
	keys = keys[:min(len(keys), MaxKeys(t.Key))]
	if t.BeforeLockKeys != nil {
		if err := t.BeforeLockKeys(ctx, scope, keys); err != nil {
			return err
		}
	}
	search := t.searchForBatch(t.WriteLock())
	query := search.selectRows(keys)
	query.PastSnapshot = true // The callback has read nothing yet.
	return search.read(ctx, scope, query, func(m *Match, _ string) error {
		scope.Remember(t.readOf(m.Key), lockedFirst{})
		return nil
	})
}
