package family

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// This file has the store's locks, each of which takes the parents first.

// Lock reads a row into a model, and locks it.
func (t *Table) Lock(ctx context.Context, scope *txn.Scope, key table.Key, lock engine.Lock, model any) error {
	if t.parent == nil {
		return t.Table.Lock(ctx, scope, key, lock, model)
	}
	if free, err := t.holdAbove(ctx, scope, key.By, [][]any{key.Values}, lock); err != nil || len(free) == 0 {
		return cmp.Or(err, t.NotFound())
	}
	if err := t.Table.Lock(ctx, scope, key, lock, model); err != nil {
		return err
	}
	return t.confirmModels(ctx, scope, []any{model}, lock)
}

// LockMany locks rows, and returns them in the caller's order.
func (t *Table) LockMany(ctx context.Context, scope *txn.Scope, by *table.FurtherKey, keys [][]any, lock engine.Lock) ([]any, error) {
	free, err := t.holdAbove(ctx, scope, by, keys, lock)
	if err != nil || len(free) == 0 {
		return nil, err
	}
	locked, err := t.Table.LockMany(ctx, scope, by, free, lock)
	if err != nil || t.parent == nil {
		return locked, err
	}
	return locked, t.confirmModels(ctx, scope, locked, lock)
}

func (t *Table) confirmModels(ctx context.Context, scope *txn.Scope, locked []any, lock engine.Lock) error {
	links, err := t.ValuesInEach(locked, t.Link)
	if err == nil {
		_, err = t.holdParents(ctx, scope, links, lock, true)
	}
	return err
}

// Locate locks a row, and returns it with the table's own key. It also locks the parent that the changes would move the row to.
func (t *Table) Locate(ctx context.Context, scope *txn.Scope, key table.Key, lock engine.Lock, changes ...table.Change) (table.Key, record.Row, error) {
	if t.parent == nil {
		return t.Table.Locate(ctx, scope, key, lock)
	}
	if _, err := t.holdAbove(ctx, scope, key.By, [][]any{key.Values}, lock, changes...); err != nil {
		return key, record.Row{}, err
	}
	key, row, err := t.Table.Locate(ctx, scope, key, lock)
	if err == nil {
		err = t.confirmParents(ctx, scope, []*store.Match{{Row: row}}, lock, changes)
	}
	return key, row, err
}

// LockIfEqual locks and returns a row, or gives ErrStale unless it has the expected values in the witnesses. The changes are as in Locate.
func (t *Table) LockIfEqual(ctx context.Context, scope *txn.Scope, key table.Key, lock engine.Lock, witnesses []*table.Column, expected []any, changes ...table.Change) (record.Row, error) {
	if t.parent != nil {
		links := [][]any{table.Pick(expected, t.Link)}
		if _, err := t.holdParents(ctx, scope, t.withMoves(links, changes), lock, false); err != nil {
			return record.Row{}, err
		}
	}
	return t.Table.LockIfEqual(ctx, scope, key, lock, witnesses, expected)
}

// LockInOrder waits for rows. It returns an item for each key, which is nil if it has no row. The changes are as in Locate.
func (t *Table) LockInOrder(ctx context.Context, scope *txn.Scope, keys [][]any, changes ...table.Change) ([]*store.Match, error) {
	if _, err := t.holdAbove(ctx, scope, nil, keys, toWrite, changes...); err != nil {
		return nil, err
	}
	matches, err := t.Table.LockInOrder(ctx, scope, keys)
	if err == nil {
		err = t.confirmParents(ctx, scope, matches, toWrite, changes)
	}
	return matches, err
}

// Named is some rows of one table.
type Named struct {
	Table *Table
	Keys  [][]any
}

// NeedsOrder reports whether locking the tables one after another could take a parent out of order.
func NeedsOrder(named []Named) bool {
	return len(named) > 1 && slices.ContainsFunc(named, func(n Named) bool { return n.Table.parent != nil })
}

// HoldInOrder comes before rows of several tables are locked. It locks them with all the rows above them:
// level by level, and on each level in the order of the tables' names. A named row may be in the same table as another's parent.
func HoldInOrder(ctx context.Context, scope *txn.Scope, named []Named) error {
	all := map[*catalog.Table]Named{}
	for _, n := range named {
		for len(n.Keys) > 0 {
			all[n.Table.Catalog] = Named{n.Table, slices.Concat(all[n.Table.Catalog].Keys, n.Keys)}
			var err error
			if n, err = n.parents(ctx, scope); err != nil {
				return err
			}
		}
	}
	topFirst := func(a, b Named) int {
		return cmp.Or(cmp.Compare(a.Table.Depth, b.Table.Depth), cmp.Compare(a.Table.Name, b.Table.Name))
	}
	for _, n := range slices.SortedFunc(maps.Values(all), topFirst) {
		if _, err := n.Table.hold(ctx, scope, parentKeys(n.Keys), toWrite); err != nil {
			return err
		}
	}
	return nil
}

func (n Named) parents(ctx context.Context, scope *txn.Scope) (above Named, err error) {
	if err := n.Table.Confirm(ctx, scope, store.Need{}); err != nil || n.Table.parent == nil {
		return above, err
	}
	links, err := n.Table.readLinks(ctx, scope, nil, n.Keys)
	if err != nil {
		return above, err
	}
	above.Keys = parentKeys(links)
	above.Table, err = n.Table.above(ctx, scope)
	return above, err
}
