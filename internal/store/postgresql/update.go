package postgresql

import (
	"context"
	"errors"

	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

func (postgres) Update(ctx context.Context, t *store.Table, scope *txn.Scope, w store.Write) (record.Row, bool, error) {
	row, counted, err := t.UpdateStatement(w.Write).Write(" RETURNING ", t.List).First(ctx, scope)
	return row, counted, store.FailIfApplied(scope, err)
}

// Not every view that takes an UPDATE can be locked.
func (postgres) UpdatesUnchecked(_ store.Write, known catalog.Triggers) bool {
	return known.Absent || known.View
}

// The count has each row that was written, changed or not, and no other.
func (postgres) Evidence(_ catalog.Triggers, _, _ record.Row, counted bool) table.Evidence {
	return table.Evidence{Written: counted, Exact: true}
}

// A trigger or a rule can do something else instead of the DELETE.
func (postgres) TryDelete(ctx context.Context, t *store.Table, scope *txn.Scope, statement *store.Statement) (deleted bool, _ error) {
	switch known, err := t.Triggers(ctx, scope); {
	case err != nil:
		return false, err
	case known.Absent:
		return statement.Affects(ctx, scope)
	}
	err := store.TryInSavepoint(ctx, scope, func(ctx context.Context, scope *txn.Scope) (keep bool, err error) {
		deleted, err = statement.Affects(ctx, scope)
		return deleted, err
	})
	if err != nil {
		scope.Note(err)
	}
	return deleted, err
}

func (postgres) Offers(*store.Table) store.Offers {
	return store.Offers{UpdateAlone: true, ModifyAlone: true, ClaimAlone: true}
}

// stillNoTriggers returns a condition with which the server checks that no trigger has been added since the catalog was asked.
func stillNoTriggers(t *store.Table) []store.Expr {
	if t.Catalog.DeclaresNoTriggers {
		return nil
	}
	return []store.Expr{store.Param(catalog.PostgresNoTriggers, t.Quoted)}
}

func (postgres) UpdateAlone(t *store.Table, on *txn.Autocommit, w store.Write, keep func(record.Row) error) (done bool, _ error) {
	update := t.Statement("UPDATE ", t.Quoted).Set(w.Changes).Where(table.Write{Key: w.Key})
	update.Write(" AND EXISTS (SELECT").IfFree(w.Write, stillNoTriggers(t)...).Write(") RETURNING ", t.List)
	rows, applied, err := on.Write(update.ForRows(record.All))
	if !applied {
		return err != nil, err
	}
	return true, txn.Deliver(func() error {
		if w.KeptVersion(rows[0]) {
			return errors.New("a trigger kept the version from moving")
		}
		return keep(rows[0])
	})
}
