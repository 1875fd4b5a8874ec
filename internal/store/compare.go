package store

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// Whole rows are compared here and not by the server, which cannot compare JSON or floats alike on every engine.

// LockIfEqual locks and returns a row, or gives ErrStale unless it has the expected values in these columns.
func (t *Table) LockIfEqual(ctx context.Context, scope *txn.Scope, key table.Key, lock engine.Lock, witnesses []*table.Column, expected []any) (record.Row, error) {
	clause := t.LockClause(lock)
	if lock.Shared {
		scope.NoteShared(txn.StaleRow{Table: t, Key: key.Values})
	}
	row, err := t.locked(ctx, scope, key, t.selectRow(key, clause))
	if err != nil {
		return row, err
	}
	_, actual, err := t.Scan(row)
	if err != nil {
		return row, err
	}
	differing := slices.DeleteFunc(slices.Clone(witnesses), func(c *table.Column) bool { return c.MeanTheSame(expected[c.Index], actual[c.Index]) })
	if same, err := t.areRespelled(ctx, scope, key, clause, differing, expected); same || err != nil {
		return row, err
	}
	return row, stale(t, scope, key, expected, actual)
}

// areRespelled asks the server whether these columns, such as arrays of times, differ from the expected values only in Go.
func (t *Table) areRespelled(ctx context.Context, scope *txn.Scope, key table.Key, lock string, differing []*table.Column, expected []any) (bool, error) {
	if len(differing) == 0 {
		return true, nil
	}
	query := t.Statement("SELECT 1").fromRow(key, "")
	for _, c := range differing {
		given, respells := expected[c.Index], t.SQL(c).Respells
		if respells == (engine.Around{}) || given == nil || c.Type != value.Array && !value.IsOpaque(given) {
			return false, nil
		}
		query.Write(" AND ").Add(Param(respells, given))
	}
	return query.Write(lock).Scan(ctx, scope, new(int))
}
