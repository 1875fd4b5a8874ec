package store

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// A RevisedError means that a call was prepared for other column types than the server has. It has done nothing, and can begin again.
type RevisedError struct {
	Catalog  *catalog.Table
	Revision *catalog.Revision
}

func (e *RevisedError) Error() string {
	return fmt.Sprintf("sqlock: %s: the column types changed during the call; if tenants' tables differ, set Partition", e.Catalog.Names.Name)
}

// A Need is what a call needs of the live table.
type Need struct {
	// By is nil unless the call goes by a further key.
	By *table.FurtherKey
	// Sure is set if an answer about another tenant's table could lead the call to the wrong row.
	Sure bool
}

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

// Confirm comes before a call's statements. It asks for the table's definition if the last answer
// is old, and returns a RevisedError, or an error if the table cannot keep the promise.
func (t *Table) Confirm(ctx context.Context, scope *txn.Scope, need Need) error {
	return t.confirm(scope.Partition(), scope.KnowsPartition(), need, askIn(ctx, scope))
}

// ConfirmAlone is Confirm outside a transaction.
func (t *Table) ConfirmAlone(ctx context.Context, db engine.Querier, partition string, isKnown bool, need Need) error {
	return t.confirm(partition, isKnown, need, askOn(ctx, db))
}

func askOn(ctx context.Context, db engine.Querier) catalog.Asker {
	return func(question func(context.Context, engine.Querier) error) (bool, error) {
		err := question(ctx, db)
		if engine.IsRefusal(ctx, err) {
			return false, nil
		}
		return err == nil, err
	}
}

// askBeside asks on another connection. If transactions hold them all, this one gives way and is tried again.
func askBeside(ctx context.Context, pool *txn.Pool) catalog.Asker {
	return func(question func(context.Context, engine.Querier) error) (bool, error) {
		brief, cancel := context.WithTimeout(txn.Detach(ctx), time.Second)
		defer cancel()
		answered, err := askOn(brief, txn.Lookups{Pool: pool})(question)
		if err != nil && brief.Err() != nil && ctx.Err() == nil {
			return false, fmt.Errorf("%w: on a sharded server a table is checked on a second connection, and none came free", sqlock.ErrConflict)
		}
		return answered, err
	}
}

func (t *Table) confirm(partition string, isKnown bool, need Need, ask catalog.Asker) (err error) {
	var live *catalog.Definition
	if isKnown {
		live, err = t.Catalog.Definition(partition, ask)
	} else {
		live, err = t.Catalog.DefinitionOfUnknown(partition, need.Sure, ask)
	}
	switch {
	case err != nil:
		return err
	case live.Revision != t.revision && (isKnown || !slices.Equal(live.Revision.Layout.Columns, t.Layout.Columns)):
		return &RevisedError{t.Catalog, live.Revision}
	}
	return live.Refusal(t.Table, need.By)
}

// askIn asks under a savepoint, so that the transaction survives if the account may not read the catalog.
func askIn(ctx context.Context, scope *txn.Scope) catalog.Asker {
	if scope.Pool().Engine().Sharded {
		return askBeside(ctx, scope.Pool())
	}
	return func(question func(context.Context, engine.Querier) error) (bool, error) {
		err := InSavepoint(ctx, scope, func(ctx context.Context, scope *txn.Scope) error { return question(ctx, scope) })
		if engine.IsRefusal(ctx, err) && !scope.Failed() {
			return false, nil
		}
		return err == nil, err
	}
}

// Live returns what the catalog last said of the table.
func (t *Table) Live(scope *txn.Scope) *catalog.Definition {
	live, _ := t.Catalog.LastDefinition(scope.Partition())
	return live
}
