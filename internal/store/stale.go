package store

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

func (t *Table) noteStale(scope *txn.Scope, key []any) {
	scope.NoteStale(txn.StaleRow{Table: t, Key: key})
}

// NoteIfOutdated has the next attempt lock the row first, if the server refused it for being newer than the snapshot.
func (t *Table) NoteIfOutdated(scope *txn.Scope, key []any, err error) error {
	if err != nil && engine.Has(err, engine.RowChanged) {
		t.noteStale(scope, key)
	}
	return err
}

// TableName implements txn.Locker.
func (t *Table) TableName() string { return t.Name }

// LockKeys implements txn.Locker. Locking only some of very many rows is safe: the versions still protect the rest.
func (t *Table) LockKeys(ctx context.Context, scope *txn.Scope, keys [][]any) error {
	keys = slices.CompactFunc(keys, func(a, b []any) bool { return slices.EqualFunc(a, b, value.Same) })
	query := t.searchByKey(t.WriteLock()).selectRows(keys[:min(len(keys), MaxKeys(t.Key))])
	query.PastSnapshot = true // The callback has read nothing yet.
	_, _, err := query.First(ctx, scope)
	return err
}
