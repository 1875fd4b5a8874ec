package store

import (
	"context"
	"errors"
	"strconv"

	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// ErrRevised means that a call was prepared for other column types than the server has. It has done nothing, and can begin again.
var ErrRevised = errors.New("sqlock: a migration has changed the table's column types")

// Revised returns the table with the column types of a revision.
func (t *Table) Revised(r *catalog.Revision) *Table {
	if r == t.revision {
		return t
	}
	revised := t.build(r.Layout)
	revised.Catalog, revised.build, revised.revision = t.Catalog, t.build, r
	revised.suffix = " /* " + strconv.FormatInt(r.Number, 10) + " */"
	return revised
}

// Confirm comes before a call's statements. It asks for the table's definition if the last answer is old, and
// returns ErrRevised, or an error if the table cannot keep the promise. by is nil unless the call goes by a further key.
func (t *Table) Confirm(ctx context.Context, scope *txn.Scope, by *table.FurtherKey) error {
	return t.confirm(scope.Partition(), by, askIn(ctx, scope))
}

// ConfirmAlone is Confirm outside a transaction.
func (t *Table) ConfirmAlone(ctx context.Context, db engine.Querier, partition string, by *table.FurtherKey) error {
	return t.confirm(partition, by, func(question func(context.Context, engine.Querier) error) (bool, error) {
		err := question(ctx, db)
		if isRefusal(ctx, err) {
			return false, nil
		}
		return err == nil, err
	})
}

func (t *Table) confirm(partition string, by *table.FurtherKey, ask catalog.Asker) error {
	switch live, err := t.Catalog.Definition(partition, ask); {
	case err != nil:
		return err
	case live.Revision != t.revision:
		return ErrRevised
	default:
		return live.Refusal(t.Table, by)
	}
}

// askIn asks under a savepoint, so that the transaction survives if the account may not read the catalog.
func askIn(ctx context.Context, scope *txn.Scope) catalog.Asker {
	return func(question func(context.Context, engine.Querier) error) (bool, error) {
		err := InSavepoint(ctx, scope, func(ctx context.Context, scope *txn.Scope) error { return question(ctx, scope) })
		if isRefusal(ctx, err) && !scope.Failed() {
			return false, nil
		}
		return err == nil, err
	}
}

// isRefusal reports whether the server will not answer a question, and would not if it were asked again.
func isRefusal(ctx context.Context, err error) bool {
	return engine.FromServer(err) && ctx.Err() == nil && !engine.Has(err, engine.Gone|engine.Locked|engine.Conflict)
}

// Live returns what the catalog last said of the table.
func (t *Table) Live(scope *txn.Scope) *catalog.Definition {
	live, _ := t.Catalog.LastDefinition(scope.Partition())
	return live
}
