package sqlite

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// RETURNING does not show what an AFTER trigger has stored, and the catalog's answer may be older
// than a trigger. So every written row is read again, which costs little with no network in between.

func (sqlite) Update(ctx context.Context, t *store.Table, scope *txn.Scope, w store.Write, known *catalog.Triggers, guards []store.Expr) (row record.Row, counted bool, err error) {
	update := t.UpdateStatement(w.Write, guards...)
	if known.MayRewrite = false; !known.Absent { // A trigger may delete the row, and then only RETURNING has it.
		if row, counted, err = update.Write(" RETURNING ", t.List).Only(ctx, scope); counted && err == nil {
			// Only an AFTER trigger can change the values, so the write is judged by what that has left.
			row, err = t.SettledRow(ctx, scope, catalog.Triggers{MayRewrite: true}, w.Key, row)
		}
		return row, counted, store.FailIfApplied(scope, err)
	}
	if counted, err = update.Affects(ctx, scope); !counted || err != nil {
		return row, false, err
	}
	row, err = t.ReadBack(ctx, scope, w.Key)
	return row, true, err
}

// Only the transaction itself can have changed a row that it was Shown, and the check finds that.
func (sqlite) Unchecked(_ *store.Table, w store.Write, known catalog.Triggers) (guards []store.Expr, ok bool) {
	return nil, known.Absent && w.Shown == nil
}

func (sqlite) Evidence(_ *store.Table, _ catalog.Triggers, _, _ record.Row, counted bool) table.Evidence {
	return table.Evidence{Written: counted, Exact: true}
}

func (sqlite) AfterUpdate(context.Context, *store.Table, *txn.Scope, []table.Change, [][]any) error {
	return nil
}

// A trigger that skips the DELETE leaves its own writes. The call then fails as skipped, and they go with it.
func (sqlite) TryDelete(ctx context.Context, _ *store.Table, scope *txn.Scope, statement *store.Statement) (bool, error) {
	return statement.Affects(ctx, scope)
}

// RETURNING promises no order, and a further statement is cheap.
func (sqlite) FitTogether(*store.Table, table.NewRow, table.NewRow) bool { return false }

func (sqlite) Insert(ctx context.Context, t *store.Table, scope *txn.Scope, rows []table.NewRow) ([]any, error) {
	stored, err := t.InsertReturning(ctx, scope, t.InsertStatement(rows), len(rows))
	if err != nil {
		return nil, err
	}
	key, err := t.ValuesIn(stored[0], t.Key)
	if err == nil && slices.Contains(key, nil) { // SQLite allows that in a primary key.
		err = fmt.Errorf("sqlock: %s: the new row's key is NULL", t.Name)
	}
	if err != nil || len(key) == 0 {
		return stored, store.FailIfApplied(scope, err)
	}
	row, found, err := t.Statement("SELECT ", t.List, " FROM ", t.Quoted, " WHERE ").Join(" AND ", t.Have(t.Key, key)).Only(ctx, scope)
	switch {
	case err != nil:
	case !found:
		err = t.Moved()
	default:
		err = t.Into(stored[0])(row)
	}
	if err != nil {
		scope.Fail(err)
		return nil, err
	}
	return stored, nil
}

func (sqlite) InsertUnlessTaken(ctx context.Context, t *store.Table, scope *txn.Scope, row table.NewRow) (stored any, _ error) {
	return t.InsertInSavepoint(ctx, scope, row)
}

func (sqlite) Probe(context.Context, *store.Table, *txn.Scope, table.NewRow) (mayExist bool, inserted any, _ error) {
	return true, nil, nil
}

func (sqlite) Claim(ctx context.Context, scope *txn.Scope, c store.Claim, known *catalog.Triggers, witnesses []*table.Column) ([]any, error) {
	picked, err := c.LockFree(ctx, scope)
	if err != nil || len(picked) == 0 {
		return nil, err
	}
	keys, err := c.KeysOf(picked)
	if err != nil {
		return nil, err
	}
	claimed := make([]any, len(keys))
	for i, key := range keys {
		if claimed[i], err = claimRow(ctx, scope, c, key); err != nil {
			scope.Fail(err)
			return nil, err
		}
	}
	if claimed, err = c.Settled(ctx, scope, catalog.Triggers{MayRewrite: true}, claimed); err != nil {
		return nil, err
	}
	known.MayRewrite = false
	for i := range claimed {
		before, after := c.Model.Fields(picked[i]), c.Model.Fields(claimed[i])
		changed := func(c *table.Column) bool { return !reflect.DeepEqual(before[c.Index], after[c.Index]) }
		if len(witnesses) > 0 && !slices.ContainsFunc(witnesses, changed) {
			return nil, c.Skipped(scope)
		}
	}
	return claimed, nil
}

func claimRow(ctx context.Context, scope *txn.Scope, c store.Claim, key []any) (model any, _ error) {
	update := c.Set(c.Statement(c.UpdateVerb(), c.Quoted), c.Assignments()).WhereKey(table.Key{Values: key})
	row, counted, err := update.Write(" RETURNING ", c.List).Only(ctx, scope)
	switch {
	case err != nil:
		return nil, err
	case !counted:
		return nil, c.Skipped(scope)
	}
	for _, column := range c.Columns {
		// A sum that leaves the range of 64 bits becomes a float.
		if _, isFloat := row.Cells[column.Index].(float64); isFloat && column.IsInteger() {
			return nil, fmt.Errorf("%w: %s.%s", sqlock.ErrOverflow, c.Name, column.Label)
		}
	}
	model = c.Model.New()
	return model, c.Into(model)(row)
}
