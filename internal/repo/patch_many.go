package repo

import (
	"context"

	"github.com/sqlock/sqlock/internal/clause"
	"github.com/sqlock/sqlock/internal/txn"
)

// PatchMany takes a slice of keys, and patches all of their rows or none.
func (t Table) PatchMany(ctx context.Context, keys any, clauses []*clause.Clause, rows any) error {
	p := t.plan
	wanted, err := t.keysAt("PatchMany", keys)
	if err != nil {
		return err
	}
	// The checks are the same for every key. Only their errors differ, and those take the key from the refusal.
	w, err := p.conditionalWrite(rowKey{}, clauses)
	if err != nil || len(wanted) == 0 {
		return err
	}
	c := t.call("PatchMany", func(ctx context.Context, scope *txn.Scope) error {
		patched, err := p.patchMany(ctx, scope, p.complete(w), wanted)
		copyRows(rows, patched)
		return err
	})
	c.alone.CallersVersion = true
	return result(rows, c.run(ctx))
}

// patchMany locks and checks every row before it writes any, so a refusal leaves nothing to undo.
func (p *plan) patchMany(ctx context.Context, scope *txn.Scope, w write, wanted []rowKey) ([]any, error) {
	keys := valuesOf(wanted)
	before, err := p.lockAndCheckAll(ctx, scope, w, wanted)
	if err != nil {
		return nil, err
	}
	p.keepLockOrder(scope, keys...)
	if len(w.set) == 0 {
		return p.models(before, false)
	}
	known, err := p.triggers(ctx, scope)
	if err != nil {
		return nil, err
	}
	update := p.statement("UPDATE ", p.keepRange(keys), p.byKeyIndex(), " SET ").join(", ", w.set).write(" WHERE ")
	p.keyIn(update, p.key, keys)
	written, err := countRows(ctx, scope, update)
	if err != nil {
		return nil, err
	}
	after, err := p.readBackMatches(ctx, scope, keys)
	if err != nil {
		return nil, err
	}
	// Where the count has every row that was written, a shortfall is a row that a trigger skipped.
	counted := !p.engine.CountsUnchanged || written == countDistinct(before)
	for i := range after {
		if !p.tookEffect(w, known, before[i].cells.First(len(p.columns)), after[i].cells.First(len(p.columns)), counted) {
			return nil, p.skipped(scope)
		}
	}
	return p.models(after, false)
}

// lockAndCheckAll locks the wanted rows and runs w's checks on each. For the first key
// that fails, it returns the error that Patch would.
func (p *plan) lockAndCheckAll(ctx context.Context, scope *txn.Scope, w write, wanted []rowKey) ([]*match, error) {
	s := p.searchByKey(p.writeLock)
	for _, c := range w.checks {
		s.extra = append(s.extra, c.holds)
	}
	matches, err := s.find(ctx, scope, valuesOf(wanted))
	if err != nil {
		return nil, err
	}
	for i, m := range matches {
		if m == nil {
			return nil, p.notFound()
		}
		w.key = wanted[i]
		if _, err := p.checked(scope, w, m.cells); err != nil {
			return nil, err
		}
	}
	return matches, nil
}

func countDistinct(matches []*match) int64 {
	seen := make(map[*match]bool, len(matches))
	for _, m := range matches {
		seen[m] = true
	}
	return int64(len(seen))
}
