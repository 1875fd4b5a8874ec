package store

import (
	"cmp"
	"context"

	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// UpdateMany makes one write to each of these rows, and returns them. It locks and checks
// every row before it writes any, so a refusal leaves nothing to undo.
func (t *Table) UpdateMany(ctx context.Context, scope *txn.Scope, w table.Write, wanted []table.Key) ([]any, error) {
	w, keys := t.Complete(w), table.ValuesOf(wanted)
	before, err := t.lockAndCheckAll(ctx, scope, w, wanted)
	if err != nil {
		return nil, err
	}
	if t.keepLockOrder(scope, keys...); t.OnlyChecks(w) {
		return before.Models(), nil
	}
	reads := map[int]*lastRead{}
	for i, key := range wanted {
		if read := t.lastRead(scope, before[i].Key); read != nil {
			reads[i] = read
			w.Key = table.Key{Pointer: key.Pointer, Values: before[i].Key}
			if err := t.checkRead(ctx, scope, w, read, before[i].Row); err != nil {
				return nil, err
			}
		}
	}
	after, err := t.updateLocked(ctx, scope, w, keys, before)
	if err != nil {
		return nil, err
	}
	for i, read := range reads {
		w.Key.Values = before[i].Key
		t.noteOwnWrite(scope, w, *read, after[i].Row)
	}
	return after.Models(), nil
}

func (t *Table) updateLocked(ctx context.Context, scope *txn.Scope, w table.Write, keys [][]any, before Matches) (Matches, error) {
	known, err := t.Triggers(ctx, scope)
	if err != nil {
		return nil, err
	}
	update := t.Statement(t.UpdateVerb(), t.KeepRange(keys), t.ByKeyIndex()).Set(w.Changes).Write(" WHERE ").KeyIn(t.Key, keys)
	written, err := update.Count(ctx, scope)
	stored, _ := t.KeysOf(before.Models()) // The search has converted them once already.
	if err = cmp.Or(err, t.RefuseTwins(scope, written, countDistinct(stored))); err == nil {
		err = t.Engine.AfterUpdate(ctx, t, scope, w.Changes, keys)
	}
	if err != nil {
		return nil, err
	}
	after, err := t.ReadBackMany(ctx, scope, keys)
	if err != nil {
		return nil, err
	}
	allCounted := written == countDistinct(stored)
	for i := range after {
		old, now := before[i].Row.First(len(t.Columns)), after[i].Row.First(len(t.Columns))
		if !t.tookEffect(w, known, old, now, allCounted) {
			return nil, t.Skipped(scope)
		}
	}
	return after, nil
}

// lockAndCheckAll returns, for the first key that fails, the error that a write of that row alone would.
func (t *Table) lockAndCheckAll(ctx context.Context, scope *txn.Scope, w table.Write, wanted []table.Key) (Matches, error) {
	s := t.searchByKey(t.WriteLock())
	for i := range w.Conditions {
		s.extra = append(s.extra, t.holds(&w.Conditions[i]))
	}
	matches, err := s.lock(ctx, scope, table.ValuesOf(wanted))
	if err != nil {
		return nil, err
	}
	for i, m := range matches {
		if m == nil {
			return nil, t.NotFound()
		}
		w.Key = wanted[i]
		if _, err := t.checked(scope, w, m.Row); err != nil {
			return nil, err
		}
	}
	return matches, nil
}

func countDistinct(keys [][]any) int64 {
	seen := make(map[string]bool, len(keys))
	for _, key := range keys {
		seen[value.Identity(key)] = true
	}
	return int64(len(seen))
}
