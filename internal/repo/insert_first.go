package repo

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/txn"
)

// insertFirst stands in for a look at whether a row exists, in a caller's InnoDB transaction that has no snapshot yet. A
// plain read would begin one, which a later lock could not get past. A locking read would lock the gap, where inserts deadlock.
//
// If it would use up a number or fire a trigger, the insert is tried only in an attempt that an old snapshot would fail for good.
// If it was tried and stored nothing, the row most likely exists. Any other reason will show when the caller inserts again.
func (p *plan) insertFirst(ctx context.Context, scope *txn.Scope, row newRow, stored any) (inserted, tried bool, _ error) {
	known, _ := p.knownTriggers.last(scope.Partition())
	if (p.drawsNumber(row) || known.Present) && scope.Attempt().CanRestart() {
		return false, false, nil
	}
	if avoids, err := scope.AvoidsSnapshot(ctx); err != nil || !avoids {
		return false, false, err
	}
	if p.checkNewRow(row) != nil {
		return false, true, nil //nolint:nilerr // The values matter only if the row is missing.
	}
	row.locksDuplicate = true
	err := inSavepoint(ctx, scope, func(ctx context.Context, scope *txn.Scope) (err error) {
		inserted, err = p.insertOne(ctx, scope, p.insertBatch, row, stored)
		return err
	})
	if engine.FromServer(err) && !engine.Has(err, engine.Locked) && !scope.Failed() {
		return false, true, nil
	}
	if err != nil {
		scope.Note(err)
	}
	return inserted, true, err
}

// drawsNumber reports whether an INSERT of the row would use up a number, even if it stored nothing.
func (p *plan) drawsNumber(row newRow) bool {
	return slices.ContainsFunc(p.columns, func(c *column) bool {
		return c.AutoIncrement && (row.values[c.index] == absent{} || isZero(row.values[c.index]))
	})
}
