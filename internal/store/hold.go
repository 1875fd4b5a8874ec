package store

import (
	"context"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// This file reads and locks rows that the caller is not shown, such as parents. Each function returns an item for each key, or nil for no row.

// Look reads rows with no lock, and with no lasting snapshot where it can. by is nil for the table's own key.
func (t *Table) Look(ctx context.Context, scope *txn.Scope, by *table.FurtherKey, keys [][]any) (matches []*Match, _ error) {
	s := t.searchForBatch("")
	if by != nil {
		s.by, s.from, s.Only = by.Columns, t.Through(by.Index.Name), t.aliveBy(by)
	}
	err := scope.Glance(ctx, func() (err error) {
		matches, err = s.Find(ctx, scope, keys)
		return err
	})
	return matches, err
}

// Hold locks rows in the order of their keys. The caller's later reads may rely on that lock.
func (t *Table) Hold(ctx context.Context, scope *txn.Scope, keys [][]any, lock engine.Lock) (matches []*Match, _ error) {
	_, err := t.takeLock(ctx, scope, nil, keys, lock, func() (_ []any, err error) {
		matches, err = t.searchForBatch(t.LockClause(lock)).lock(ctx, scope, keys)
		return Matches(matches).Models(), err
	})
	for i := 0; err != nil && i < len(keys); i++ {
		err = t.NoteIfOutdated(scope, keys[i], err)
	}
	return matches, err
}
