package store

import (
	"context"

	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/txn"
)

// Triggers returns what the catalog says, if it can be asked now, and otherwise what it last said.
func (t *Table) Triggers(ctx context.Context, scope *txn.Scope) (known catalog.Triggers, err error) {
	known, fresh := t.Catalog.LastTriggers(scope.Partition())
	switch {
	case t.Catalog.DeclaresNoTriggers:
		return known, nil
	case fresh:
	case t.Server.CatalogFixesSnapshot && !scope.Attempt().Options().Private:
		// The caller's later reads must not come from an earlier snapshot than they otherwise would.
		scope.Attempt().RunLast(t.Catalog, func(ctx context.Context, scope *txn.Scope) error {
			_, err := t.CurrentTriggers(ctx, scope)
			return err
		})
		known.Absent = false
	default:
		known, err = t.CurrentTriggers(ctx, scope)
	}
	// The answer may be about another tenant's table.
	known.Absent = known.Absent && scope.KnowsPartition()
	return known, err
}

// CurrentTriggers asks the catalog if the last answer is old. It asks under
// a savepoint, so that the transaction survives if the account may not read the catalog.
func (t *Table) CurrentTriggers(ctx context.Context, scope *txn.Scope) (catalog.Triggers, error) {
	return t.Catalog.Triggers(scope.Partition(), func(question func(context.Context, engine.Querier) error) (bool, error) {
		if t.Server.CatalogFixesSnapshot {
			scope.NoteSnapshot()
		}
		err := InSavepoint(ctx, scope, func(ctx context.Context, scope *txn.Scope) error { return question(ctx, scope) })
		if engine.FromServer(err) && !scope.Failed() && ctx.Err() == nil {
			return false, nil
		}
		return err == nil, err
	})
}
