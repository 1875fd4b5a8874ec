package postgresql

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

func (postgres) Update(ctx context.Context, t *store.Table, scope *txn.Scope, w store.Write, known *catalog.Triggers, guards []store.Expr) (record.Row, bool, error) {
	update := t.UpdateStatement(w.Write, guards...).Write(" RETURNING ", t.List)
	row, counted, err := mayRewrite(t, update, *known, len(guards) > 0).Only(ctx, scope)
	if counted && err == nil {
		err = row.ScanCell(len(t.Columns), &known.MayRewrite)
		row = row.First(len(t.Columns))
	}
	return row, counted, store.FailIfApplied(scope, t.NoteIfOutdated(scope, w.Key.Values, err))
}

// mayRewrite appends a column with the newest answer to known.MayRewrite. guarded is set if the WHERE has made sure of the old one.
func mayRewrite(t *store.Table, write *store.Statement, known catalog.Triggers, guarded bool) *store.Statement {
	if known.MayRewrite || known.View || len(t.NoRewrites()) == 0 || t.Server.Explored {
		return write.Write(", ", strconv.FormatBool(known.MayRewrite))
	}
	if write.Write(", ", hasOldSnapshot); guarded {
		return write
	}
	return write.Write(" OR NOT ").Join("", t.NoRewrites())
}

// A trigger that is newer than the transaction's snapshot fires, but no query shows it. At SERIALIZABLE, reading the row
// again would make inserts of neighbouring keys conflict.
const hasOldSnapshot = "(statement_timestamp() - transaction_timestamp() > interval '1 second' AND current_setting('transaction_isolation') = 'repeatable read')"

// Not every view that takes an UPDATE can be locked.
func (postgres) Unchecked(t *store.Table, w store.Write, known catalog.Triggers) (guards []store.Expr, ok bool) {
	if known.Absent {
		guards = t.NoTriggers()
	}
	if w.Shown != nil {
		guards = append(slices.Clip(guards), sameStamp(w.Shown))
	}
	return guards, (known.Absent || known.View) && (w.Shown == nil || w.Shown.StampSQL != "")
}

const rowStamp = "xmin::text"

func sameStamp(shown *store.Shown) store.Expr {
	return store.Param(around("", "::text"), shown.Stamp).RightOf(shown.StampSQL, " = ")
}

func (postgres) Stamp(t *store.Table, live *catalog.Definition) string {
	switch {
	case live.Stamped:
		return rowStamp
	case live.HidesLocks:
		return "ROW(" + t.List + ")::text"
	}
	return ""
}

// The id of a subtransaction is in progress as long as its transaction is, and no other such row can be seen.
// xmin has only the low half of an id, so the rest is taken from the nearest one: the transaction's own.
func (postgres) LastWriter(ctx context.Context, t *store.Table, scope *txn.Scope, key table.Key, _ int64) (store.Writer, error) {
	if !t.Live(scope).Stamped {
		return store.Unknown, nil
	}
	const isOwn = "SELECT pg_xact_status((pg_current_xact_id()::text::bigint + mod(xmin::text::bigint - pg_current_xact_id()::xid::text::bigint" +
		" + 6442450944, 4294967296) - 2147483648)::text::xid8) IS NOT DISTINCT FROM 'in progress' FROM "
	var own bool
	if _, err := t.Statement(isOwn, t.Quoted).WhereKey(key).Scan(ctx, scope, &own); !own || err != nil {
		return store.Another, err
	}
	return store.Self, nil
}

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

func (postgres) UpdateAlone(t *store.Table, on *txn.Autocommit, w store.Write, keep func(record.Row) error) (done bool, _ error) {
	update := t.Statement("UPDATE ", t.Quoted).Set(w.Changes).WhereKey(w.Key).And(t.NoTriggers()...)
	switch {
	case w.Shown == nil:
		update.Write(" AND EXISTS (SELECT").IfFree(w.Write)
	case w.Shown.StampSQL == rowStamp:
		// A row that is still the same is still in its place, and the server finds it quickest by that.
		update.Write(" AND ctid = (SELECT ctid").IfFree(withoutVersionTests(t, w.Write), sameStamp(w.Shown))
	default:
		return false, nil
	}
	update.Write(") RETURNING ", t.List)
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

// withoutVersionTests is for a write that tests the row's stamp, which says more. The server refuses a version that overflows.
func withoutVersionTests(t *store.Table, w table.Write) table.Write {
	var others []table.Condition
	for _, c := range w.Conditions {
		if c.Column == nil || c.Column != t.Version {
			others = append(others, c)
		}
	}
	w.Conditions = others
	return w
}
