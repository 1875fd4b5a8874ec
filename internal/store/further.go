package store

import (
	"context"
	"errors"
	"slices"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// Locate locks a row, and returns it with the table's own key.
// Errors still show the key that the caller gave.
func (t *Table) Locate(ctx context.Context, scope *txn.Scope, key table.Key, lock engine.Lock) (table.Key, record.Row, error) {
	if key.By == nil {
		row, err := t.locked(ctx, scope, key, t.selectRow(key, t.LockClause(lock)))
		return key, row, err
	}
	matches, err := t.lockRows(ctx, scope, key.By, [][]any{key.Values}, lock)
	if err != nil {
		return key, record.Row{}, err
	}
	if matches[0] == nil {
		return key, record.Row{}, t.NotFound()
	}
	own, err := t.ValuesIn(matches[0].model, t.Key)
	return table.Key{Pointer: key.Pointer, Values: own}, matches[0].Row, err
}

// A wantedRow is a row that lockRows has yet to lock.
type wantedRow struct {
	// place is the key's position among the caller's.
	place int
	key   []any
	// named is the identity of the further key as it was stored, when it was last resolved to own.
	named string
	own   []any
}

// lockRows returns an item for each key, which is nil if it has no row. by is nil for the table's own key.
// A further key is resolved, its row is locked, and the key is checked again. If it has moved, all that is repeated.
func (t *Table) lockRows(ctx context.Context, scope *txn.Scope, by *table.FurtherKey, keys [][]any, lock engine.Lock) (_ []*Match, err error) {
	clause := t.LockClause(lock)
	if by == nil {
		return t.searchByKey(clause).lock(ctx, scope, keys)
	}
	rows, wanted := make([]*Match, len(keys)), make([]wantedRow, len(keys))
	for i, key := range keys {
		wanted[i] = wantedRow{place: i, key: key}
	}
	for again := false; len(wanted) > 0; again = true {
		if wanted, err = t.resolveAll(ctx, scope, by, wanted, lock, again); err != nil {
			return nil, err
		}
		if wanted, err = t.lockResolved(ctx, scope, by, wanted, clause, rows); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// resolveAll sets each wanted row's own key. It drops the rows that are missing, and
// those that resolve just as they did in the last try, which failed.
func (t *Table) resolveAll(ctx context.Context, scope *txn.Scope, by *table.FurtherKey, wanted []wantedRow, lock engine.Lock, again bool) (left []wantedRow, _ error) {
	keys := make([][]any, len(wanted))
	for i, w := range wanted {
		keys[i] = w.key
	}
	s := Search{Table: t, by: by.Columns, from: t.Through(by.Index.Name), Only: t.aliveBy(by), wanted: slices.Concat(t.Key, by.Columns)}
	matches, current, err := t.Engine.Resolve(ctx, scope, s, by, keys, lock, again)
	if err != nil {
		return nil, err
	}
	for i, w := range wanted {
		if matches[i] == nil {
			if !current {
				left = append(left, w)
			}
			continue
		}
		own, ownErr := t.ValuesIn(matches[i].model, t.Key)
		named, namedErr := t.ValuesIn(matches[i].model, by.Columns)
		if err := errors.Join(ownErr, namedErr); err != nil {
			return nil, err
		}
		if value.Identity(named) != w.named || value.Identity(own) != value.Identity(w.own) {
			left = append(left, wantedRow{place: w.place, key: w.key, named: value.Identity(named), own: own})
		}
	}
	return left, nil
}

// lockResolved locks the wanted rows by their own keys. It stores in rows those that
// still have their further key, and returns the others.
func (t *Table) lockResolved(ctx context.Context, scope *txn.Scope, by *table.FurtherKey, wanted []wantedRow, clause string, rows []*Match) ([]wantedRow, error) {
	resolved := slices.DeleteFunc(slices.Clone(wanted), func(w wantedRow) bool { return w.own == nil })
	if len(resolved) == 0 {
		return wanted, nil
	}
	keys := make([][]any, len(resolved))
	for i, w := range resolved {
		keys[i] = w.own
	}
	locked, err := t.searchByKey(clause).lock(ctx, scope, keys)
	if err != nil {
		return nil, t.NoteIfOutdated(scope, keys[0], err)
	}
	for i, w := range resolved {
		if locked[i] == nil {
			continue
		}
		named, err := t.ValuesIn(locked[i].model, by.Columns)
		if err != nil {
			return nil, err
		}
		if value.Identity(named) == w.named {
			rows[w.place] = locked[i]
		}
	}
	return slices.DeleteFunc(wanted, func(w wantedRow) bool { return rows[w.place] != nil }), nil
}
