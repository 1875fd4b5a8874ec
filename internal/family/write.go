package family

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// This file has the store's writes. A parent is locked before the write and raised after it, so that a refusal changes nothing.

// Update applies w, and gives keep the row as it then is.
func (t *Table) Update(ctx context.Context, scope *txn.Scope, w store.Write, keep func(record.Row) error) error {
	if t.parent == nil {
		return t.Table.Update(ctx, scope, w, keep)
	}
	before, err := t.beforeWrite(ctx, scope, &w)
	if err != nil {
		return err
	}
	var after record.Row
	err = t.Table.Update(ctx, scope, w, func(row record.Row) error {
		after = row
		return keep(row)
	})
	if err != nil || t.OnlyChecks(t.Complete(w.Write)) {
		return err
	}
	links, err := t.linksIn(before, after)
	return t.raiseParents(ctx, scope, links, err)
}

// beforeWrite locks the parents that the row has and will have. It returns the row that the write will change, or else fail.
func (t *Table) beforeWrite(ctx context.Context, scope *txn.Scope, w *store.Write) (row record.Row, err error) {
	switch {
	case w.Held != nil:
		row = *w.Held
	case w.Shown != nil:
		row = w.Shown.Row
	default:
		w.Key, row, err = t.Locate(ctx, scope, w.Key, toWrite, w.Changes...)
		w.Held = &row
		return row, err
	}
	links, err := t.linksIn(row)
	if err == nil {
		_, err = t.holdParents(ctx, scope, t.withMoves(links, w.Changes), toWrite, w.Held != nil)
	}
	return row, err
}

// UpdateMany makes one write to each of these rows, and returns them.
func (t *Table) UpdateMany(ctx context.Context, scope *txn.Scope, w table.Write, keys []table.Key) ([]any, error) {
	if t.parent == nil {
		return t.Table.UpdateMany(ctx, scope, w, keys)
	}
	matches, err := t.LockInOrder(ctx, scope, table.ValuesOf(keys), w.Changes...)
	if err != nil {
		return nil, err
	}
	before, err := t.linksOfMatches(matches)
	if err != nil {
		return nil, err
	}
	stored, err := t.Table.UpdateMany(ctx, scope, w, keys)
	if err != nil || t.OnlyChecks(t.Complete(w)) {
		return stored, err
	}
	return stored, t.RaiseParentsOf(ctx, scope, stored, before)
}

// Delete removes a row, or marks it as deleted, if w's conditions hold.
func (t *Table) Delete(ctx context.Context, scope *txn.Scope, w table.Write) (err error) {
	if t.parent == nil {
		return t.Table.Delete(ctx, scope, w)
	}
	var row record.Row
	if w.Key, row, err = t.Locate(ctx, scope, w.Key, toWrite); err != nil {
		return err
	}
	if err := t.Table.Delete(ctx, scope, w); err != nil {
		return err
	}
	links, err := t.linksIn(row)
	return t.raiseParents(ctx, scope, links, err)
}

// Insert adds rows, all or none, and returns them as they were stored.
func (t *Table) Insert(ctx context.Context, scope *txn.Scope, rows []table.NewRow) ([]any, error) {
	if err := t.BeforeInsert(ctx, scope, rows...); err != nil {
		return nil, err
	}
	stored, err := t.Table.Insert(ctx, scope, rows)
	if err != nil {
		return nil, err
	}
	return stored, t.RaiseParentsOf(ctx, scope, stored, nil)
}

// InsertUnlessTaken returns nil, and changes nothing, if a unique key is taken.
func (t *Table) InsertUnlessTaken(ctx context.Context, scope *txn.Scope, row table.NewRow) (stored any, err error) {
	if err := t.BeforeInsert(ctx, scope, row); err != nil {
		return nil, err
	}
	if stored, err = t.Engine.InsertUnlessTaken(ctx, t.Table, scope, row); stored == nil || err != nil {
		return nil, err
	}
	return stored, t.RaiseParentsOf(ctx, scope, []any{stored}, nil)
}

// Append adds rows, all or none, and reads nothing back.
func (t *Table) Append(ctx context.Context, scope *txn.Scope, rows []table.NewRow) error {
	if t.parent == nil {
		return t.Table.Append(ctx, scope, rows)
	}
	links := t.linksOfNew(rows...)
	if slices.ContainsFunc(links, func(link []any) bool { return slices.ContainsFunc(link, table.IsAbsent) }) {
		if len(t.Key) == 0 {
			return fmt.Errorf("sqlock: %s: a new row has to name its parent, since the column's default is not read back", t.Name)
		}
		_, err := t.Insert(ctx, scope, rows)
		return err
	}
	if err := t.BeforeInsert(ctx, scope, rows...); err != nil {
		return err
	}
	if err := t.Table.Append(ctx, scope, rows); err != nil {
		return err
	}
	return t.raiseParents(ctx, scope, links, nil)
}

// BeforeInsert locks the parents of new rows. RaiseParentsOf has to follow the insert.
func (t *Table) BeforeInsert(ctx context.Context, scope *txn.Scope, rows ...table.NewRow) error {
	if t.parent == nil {
		return nil
	}
	_, err := t.holdParents(ctx, scope, t.linksOfNew(rows...), toWrite, false)
	return err
}

// BeforePut locks the parents that a row would have if it were inserted, and those that it has and would have if it were changed.
func (t *Table) BeforePut(ctx context.Context, scope *txn.Scope, row table.NewRow, changes []table.Change) (err error) {
	if t.parent == nil || !row.Key.IsComplete() {
		return nil
	}
	links, err := t.readLinks(ctx, scope, row.Key.By, [][]any{row.Key.Values})
	if err == nil {
		_, err = t.holdParents(ctx, scope, append(t.withMoves(links, changes), t.linksOfNew(row)...), toWrite, false)
	}
	return err
}

// RaiseParentsOf follows a write of rows. It takes them as they were stored, since a default
// or a trigger may have chosen their parents, and the links that they had before.
func (t *Table) RaiseParentsOf(ctx context.Context, scope *txn.Scope, stored []any, before [][]any) error {
	if t.parent == nil {
		return nil
	}
	links, err := t.ValuesInEach(stored, t.Link)
	return t.raiseParents(ctx, scope, append(links, before...), err)
}

// raiseParents takes the links of written rows, or the error of reading those. If it fails, the write must not commit.
func (t *Table) raiseParents(ctx context.Context, scope *txn.Scope, links [][]any, err error) error {
	for child := t; err == nil && child.parent != nil && len(links) > 0; {
		if _, err = child.holdParents(ctx, scope, links, toWrite, true); err != nil {
			break
		}
		if child, err = child.above(ctx, scope); err == nil {
			links, err = child.raise(ctx, scope, parentKeys(links))
		}
	}
	if err != nil {
		scope.Fail(err)
	}
	return err
}

// raise adds 1 to the version of each row that is there, and returns their own links.
func (t *Table) raise(ctx context.Context, scope *txn.Scope, keys [][]any) (links [][]any, _ error) {
	for some := range slices.Chunk(keys, store.MaxKeys(t.Key)) {
		more, err := t.raiseSome(ctx, scope, some)
		if err != nil {
			return nil, err
		}
		links = append(links, more...)
	}
	return links, nil
}

func (t *Table) raiseSome(ctx context.Context, scope *txn.Scope, keys [][]any) ([][]any, error) {
	if len(keys) == 1 {
		switch row, err := t.Store(ctx, scope, store.Write{Write: table.Write{Key: table.Key{Values: keys[0]}}}); {
		case errors.Is(err, sqlock.ErrNotFound):
			return nil, nil
		case err != nil:
			return nil, err
		default:
			return t.linksIn(row)
		}
	}
	wanted := make([]table.Key, len(keys))
	for i, key := range keys {
		wanted[i].Values = key
	}
	raised, err := t.Table.UpdateMany(ctx, scope, table.Write{}, wanted)
	if err == nil {
		return t.ValuesInEach(raised, t.Link)
	}
	if !errors.Is(err, sqlock.ErrNotFound) {
		return nil, err
	}
	// One is missing, and none has been written.
	first, err := t.raiseSome(ctx, scope, keys[:len(keys)/2])
	if err != nil {
		return nil, err
	}
	second, err := t.raiseSome(ctx, scope, keys[len(keys)/2:])
	return append(first, second...), err
}
