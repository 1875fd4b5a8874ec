package store

import (
	"context"

	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// Delete removes a row, or marks it as deleted, if w's conditions hold.
func (t *Table) Delete(ctx context.Context, scope *txn.Scope, plain table.Write) error {
	w, err := t.prepare(ctx, scope, Write{Write: plain})
	if err == nil && t.checksFirst(scope, w) {
		_, err = t.LockAndCheck(ctx, scope, w)
	}
	switch {
	case err != nil:
	case t.SoftDelete != nil:
		err = t.markDeleted(ctx, scope, w)
	default:
		err = t.remove(ctx, scope, w)
	}
	if err == nil {
		t.keepLockOrder(scope, w.Key.Values)
		t.forgetRead(scope, w.Key.Values)
	}
	return err
}

// remove sends the DELETE before any lock, since locking a row needs the right to update it. If the DELETE finds no row,
// remove locks the row to find out why. If the row has changed again and now passes, it is deleted under that lock.
func (t *Table) remove(ctx context.Context, scope *txn.Scope, w Write) error {
	statement := func(w table.Write) *Statement { return t.Statement("DELETE FROM ", t.Quoted).Where(w) }
	deleted, err := t.Engine.TryDelete(ctx, t, scope, statement(w.Write))
	if deleted || err != nil {
		return t.NoteIfOutdated(scope, w.Key.Values, err)
	}
	return t.lockAndSend(ctx, scope, w, statement)
}

func (t *Table) lockAndSend(ctx context.Context, scope *txn.Scope, w Write, statementFor func(table.Write) *Statement) error {
	if _, err := t.LockAndCheck(ctx, scope, w); err != nil {
		return err
	}
	if deleted, err := statementFor(w.AfterCheck()).Affects(ctx, scope); deleted || err != nil {
		return err
	}
	return t.Skipped(scope)
}

func (t *Table) markDeleted(ctx context.Context, scope *txn.Scope, w Write) error {
	w.Changes = []table.Change{{Column: t.SoftDelete, Kind: table.MarkDeleted}}
	w.Write = t.Complete(w.Write)
	update := func(w table.Write) *Statement { return t.UpdateStatement(w) }
	if t.Catalog.DeclaresNoTriggers {
		if marked, err := update(w.Write).Affects(ctx, scope); marked || err != nil {
			return t.NoteIfOutdated(scope, w.Key.Values, err)
		}
	}
	if err := t.lockAndSend(ctx, scope, w, update); err != nil || t.Catalog.DeclaresNoTriggers {
		return err
	}
	// A trigger may have taken the mark off again.
	if _, alive, err := t.selectRow(w.Key, t.WriteLock()).Only(ctx, scope); !alive {
		return err
	}
	return t.Skipped(scope)
}
