package mysql

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

func (innoDB) Insert(ctx context.Context, t *store.Table, scope *txn.Scope, rows []table.NewRow) ([]any, error) {
	return inserter{Table: t}.insert(ctx, scope, rows)
}

// An inserter is a table, with the way in which its INSERT ends.
type inserter struct {
	*store.Table
	ending string
}

func (t inserter) statement(rows []table.NewRow) *store.Statement {
	return t.InsertStatement(rows).Write(t.ending)
}

func (t inserter) insert(ctx context.Context, scope *txn.Scope, rows []table.NewRow) ([]any, error) {
	if t.Server.InsertReturns {
		return t.InsertReturning(ctx, scope, t.statement(rows), len(rows))
	}
	return t.insertAndReadBack(ctx, scope, rows)
}

// The ids of an INSERT can be worked out only if the server chose all of them or none, and whether it chooses one for 0 depends on the sql_mode.
func (e innoDB) FitTogether(t *store.Table, a, b table.NewRow) bool {
	if e.server.InsertReturns {
		return true
	}
	part := slices.IndexFunc(t.Key, a.AsksForNumber)
	return part == slices.IndexFunc(t.Key, b.AsksForNumber) && (part < 0 || a.Leaves(t.Key[part]) == b.Leaves(t.Key[part]))
}

func (innoDB) InsertUnlessTaken(ctx context.Context, t *store.Table, scope *txn.Scope, row table.NewRow) (stored any, _ error) {
	return t.InsertInSavepoint(ctx, scope, row)
}

// An UPDATE of a missing row would lock the gap, and two callers who then insert into it would deadlock.
func (innoDB) Probe(ctx context.Context, t *store.Table, scope *txn.Scope, row table.NewRow) (exists bool, inserted any, _ error) {
	look := func() (err error) {
		exists, err = t.HasRow(ctx, scope, row.Key)
		return err
	}
	if peeked, err := scope.Peek(ctx, look); peeked || err != nil {
		return exists, nil, err
	}
	if inserted, tried, err := insertFirst(ctx, t, scope, row); tried || err != nil {
		return true, inserted, err
	}
	err := look()
	return exists, nil, err
}

// insertFirst stands in for a look at whether a row exists, in a caller's transaction that has no snapshot yet. A plain
// read would begin one, which a later lock could not get past. A locking read would lock the gap, where inserts deadlock.
//
// If it would use up a number or fire a trigger, the insert is tried only in an attempt that an old snapshot would fail for good.
// If it was tried and stored nothing, the row most likely exists. Any other reason will show when the caller inserts again.
func insertFirst(ctx context.Context, t *store.Table, scope *txn.Scope, row table.NewRow) (inserted any, tried bool, _ error) {
	known, _ := t.Catalog.LastTriggers(scope.Partition())
	if (slices.ContainsFunc(t.Columns, row.AsksForNumber) || known.Present) && scope.Attempt().CanRestart() || known.MayMoveKey {
		return nil, false, nil
	}
	if avoids, err := scope.AvoidsSnapshot(ctx); err != nil || !avoids {
		return nil, false, err
	}
	if t.CheckNewRow(row) != nil {
		return nil, true, nil //nolint:nilerr // The values matter only if the row is missing.
	}
	// This locks the row that has one of the keys, and then fails without changing it. A plain
	// INSERT would take a shared lock there, and two callers who went on to write the row would deadlock.
	name := t.Q(t.Key[0])
	locking := inserter{t, " ON DUPLICATE KEY UPDATE " + name + " = IF(" + name + " IS NULL, NULL, (SELECT 1 UNION ALL SELECT 2))"}
	err := store.InSavepoint(ctx, scope, func(ctx context.Context, scope *txn.Scope) error {
		rows, err := locking.insert(ctx, scope, []table.NewRow{row})
		if err == nil {
			inserted = rows[0]
		}
		return err
	})
	if engine.FromServer(err) && !engine.Has(err, engine.Locked) && !scope.Failed() {
		return nil, true, nil
	}
	if err != nil {
		scope.Note(err)
	}
	return inserted, true, err
}
