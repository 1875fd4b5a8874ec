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

func (postgres) Update(ctx context.Context, t *store.Table, scope *txn.Scope, w store.Write, guards []store.Expr) (record.Row, bool, error) {
	row, counted, err := t.UpdateStatement(w.Write, guards...).Write(" RETURNING ", t.List).Only(ctx, scope)
	return row, counted, store.FailIfApplied(scope, t.NoteIfOutdated(scope, w.Key.Values, err))
}

// Not every view that takes an UPDATE can be locked.
func (postgres) Unchecked(t *store.Table, w store.Write, known catalog.Triggers) (guards []store.Expr, ok bool) {
	if known.Absent {
		guards = stillNoTriggers(t)
	}
	if w.Shown != nil {
		guards = append(guards, store.Param(around(w.Shown.StampSQL+" = ", "::text"), w.Shown.Stamp))
	}
	return guards, (known.Absent || known.View) && (w.Shown == nil || w.Shown.StampSQL != "")
}

func (postgres) Stamp(t *store.Table, live *catalog.Definition) string {
	switch {
	case live.Stamped:
		return "xmin::text"
	case live.HidesLocks:
		return "ROW(" + t.List + ")::text"
	}
	return ""
}

// The id of a subtransaction is in progress as long as its transaction is, and no other such row can be seen.
// xmin has only the low half of an id, so the rest is taken from the nearest one: the transaction's own.
func (postgres) Wrote(ctx context.Context, t *store.Table, scope *txn.Scope, key table.Key, _ int64) (own bool, _ error) {
	if !t.Live(scope).Stamped {
		return true, nil
	}
	const isOwn = "SELECT pg_xact_status((pg_current_xact_id()::text::bigint + mod(xmin::text::bigint - pg_current_xact_id()::xid::text::bigint" +
		" + 6442450944, 4294967296) - 2147483648)::text::xid8) IS NOT DISTINCT FROM 'in progress' FROM "
	_, err := t.Statement(isOwn, t.Quoted).Where(table.Write{Key: key}).Scan(ctx, scope, &own)
	return own, err
}

func (postgres) Reappeared(look func() (bool, error)) (bool, error) { return look() }

func (postgres) AfterUpdate(context.Context, *store.Table, *txn.Scope, []table.Change, [][]any) error {
	return nil
}

// The count has each row that was written, changed or not, and no other.
func (postgres) Evidence(_ *store.Table, _ catalog.Triggers, _, _ record.Row, counted bool) table.Evidence {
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

func (e postgres) UpdateAlone(t *store.Table, on *txn.Autocommit, w store.Write, keep func(record.Row) error) (done bool, _ error) {
	guards, ok := e.Unchecked(t, w, catalog.Triggers{Absent: true})
	if !ok {
		return false, nil
	}
	update := t.Statement("UPDATE ", t.Quoted).Set(w.Changes).Where(table.Write{Key: w.Key})
	update.Write(" AND EXISTS (SELECT").IfFree(w.Write, guards...).Write(") RETURNING ", t.List)
	rows, applied, err := on.Write(update.ForRows(record.All))
	if !applied {
		return err != nil, err
	}
	return true, txn.Deliver(func() error {
		if len(rows) > 1 {
			return errors.New("the key is no longer unique, and several rows had it")
		}
		if w.KeptVersion(rows[0]) {
			return errors.New("a trigger kept the version from moving")
		}
		return keep(rows[0])
	})
}
