package repo

import (
	"context"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/txn"
)

// triggers returns what the catalog says, if it can be asked now, and otherwise what it last said.
func (p *plan) triggers(ctx context.Context, scope *txn.Scope) (engine.Triggers, error) {
	if p.noTriggers {
		return engine.Triggers{Absent: true}, nil
	}
	known, fresh := p.knownTriggers.last(scope.Partition())
	switch {
	case fresh:
	case p.engine.CatalogFixesSnapshot && !scope.Attempt().Options().Private:
		// The caller's later reads must not come from an earlier snapshot than they otherwise would.
		scope.Attempt().RunLast(p, func(ctx context.Context, scope *txn.Scope) error {
			_, err := p.currentTriggers(ctx, scope)
			return err
		})
		known.Absent = false
	default:
		var err error
		if known, err = p.currentTriggers(ctx, scope); err != nil {
			return known, err
		}
	}
	// The answer may be about another tenant's table.
	known.Absent = known.Absent && scope.KnowsPartition()
	return known, nil
}

// currentTriggers returns the table's triggers, and asks the catalog if the last answer is old. It
// asks under a savepoint, so that the transaction survives if the account may not read the catalog.
func (p *plan) currentTriggers(ctx context.Context, scope *txn.Scope) (engine.Triggers, error) {
	return p.knownTriggers.get(scope.Partition(), func() (t engine.Triggers, err error) {
		if p.engine.CatalogFixesSnapshot {
			scope.NoteSnapshot()
		}
		err = inSavepoint(ctx, scope, func(ctx context.Context, scope *txn.Scope) (err error) {
			t, err = p.engine.Catalog.Triggers(ctx, scope, p.names())
			return err
		})
		if engine.FromServer(err) && !scope.Failed() && ctx.Err() == nil {
			return engine.Triggers{}, nil
		}
		return t, err
	})
}

// A shape is what the catalog says of a table's columns, in the plan's order.
type shape = []engine.ColumnShape

func (p *plan) shape(ctx context.Context, scope *txn.Scope) (shape, error) {
	return p.knownShapes.get(scope.Partition(), func() (shape, error) { return p.engine.Catalog.Shape(ctx, scope, p.names()) })
}

// names returns the table as the catalog is asked for it.
func (p *plan) names() engine.Table {
	table := engine.Table{Schema: p.layout.Schema, Name: p.layout.Table, Quoted: p.table}
	for _, c := range p.columns {
		table.Columns = append(table.Columns, c.Name)
	}
	for _, c := range p.key {
		table.Key = append(table.Key, c.Name)
	}
	return table
}
