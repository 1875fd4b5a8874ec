package repo

import (
	"context"

	"github.com/sqlock/sqlock/internal/txn"
)

// delete removes a row if w's checks hold. Where it can, it sends the DELETE before any lock, since
// locking a row needs the right to update it. If the DELETE finds no row, delete locks the row to find
// out why. If the row has changed again and now passes the checks, it is deleted under that lock.
func (p *plan) delete(ctx context.Context, scope *txn.Scope, w write) (err error) {
	defer func() {
		if err == nil {
			p.keepLockOrder(scope, w.key.values)
		}
	}()
	w, err = p.located(ctx, scope, w)
	if err == nil {
		err = p.checkVersionFirst(ctx, scope, w)
	}
	if err != nil {
		return err
	}
	if p.softDelete != nil {
		return p.markDeleted(ctx, scope, w)
	}
	deleted, err := p.tryDelete(ctx, scope, p.deleteStatement(w))
	if deleted || err != nil {
		return p.noteIfOutdated(scope, w.key.values, err)
	}
	return p.lockAndSend(ctx, scope, w, p.deleteStatement)
}

func (p *plan) deleteStatement(w write) *statement {
	return p.statement("DELETE FROM ", p.table, " WHERE ").join(" AND ", p.where(w))
}

// tryDelete leaves no trace unless it deletes the row. On some engines a trigger can do something else instead.
func (p *plan) tryDelete(ctx context.Context, scope *txn.Scope, query *statement) (deleted bool, err error) {
	if !p.engine.TriggersSkip {
		return affectsRows(ctx, scope, query)
	}
	known, err := p.triggers(ctx, scope)
	if err != nil {
		return false, err
	}
	if known.Absent {
		return affectsRows(ctx, scope, query)
	}
	err = tryInSavepoint(ctx, scope, func(ctx context.Context, scope *txn.Scope) (keep bool, err error) {
		deleted, err = affectsRows(ctx, scope, query)
		return deleted, err
	})
	if err != nil {
		scope.Note(err)
	}
	return deleted, err
}

func (p *plan) lockAndSend(ctx context.Context, scope *txn.Scope, w write, statementFor func(write) *statement) error {
	if _, err := p.lockAndCheck(ctx, scope, w); err != nil {
		return err
	}
	if deleted, err := affectsRows(ctx, scope, statementFor(w.afterCheck())); deleted || err != nil {
		return err
	}
	return p.skipped(scope)
}

func (p *plan) markDeleted(ctx context.Context, scope *txn.Scope, w write) error {
	_, mark := p.softDeletion()
	w.set = []expr{text(p.softDelete.quoted + " = " + mark)}
	w = p.complete(w)
	known, err := p.triggers(ctx, scope)
	if err != nil {
		return err
	}
	if known.Absent {
		if marked, err := affectsRows(ctx, scope, p.updateStatement(w)); marked || err != nil {
			return p.noteIfOutdated(scope, w.key.values, err)
		}
	}
	if err := p.lockAndSend(ctx, scope, w, p.updateStatement); err != nil || known.Absent {
		return err
	}
	// A trigger may have taken the mark off again.
	if _, alive, err := first(ctx, scope, p.selectRow(w.key, p.writeLock)); !alive {
		return err
	}
	return p.skipped(scope)
}
