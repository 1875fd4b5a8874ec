package mysql

import (
	"context"
	"database/sql"
	"slices"

	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/clause"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

func (e innoDB) Update(ctx context.Context, t *store.Table, scope *txn.Scope, w store.Write, _ *catalog.Triggers, guards []store.Expr) (row record.Row, counted bool, err error) {
	if counted, err = t.UpdateStatement(w.Write, guards...).Affects(ctx, scope); err == nil && counted {
		err = e.AfterUpdate(ctx, t, scope, w.Changes, [][]any{w.Key.Values})
	}
	switch {
	case !counted || err != nil:
		return row, false, t.NoteIfOutdated(scope, w.Key.Values, err)
	case w.Foreseen != nil:
		return *w.Foreseen, true, nil
	}
	row, err = t.ReadBack(ctx, scope, w.Key)
	return row, true, err
}

// The server does not count a row that the write left as it was, which then looks like a refusal. And a statement cannot
// test for a new trigger, whose work shows only beside the old row. So that has to be known, unless the settings rule triggers out.
func (innoDB) Unchecked(t *store.Table, w store.Write, known catalog.Triggers) (guards []store.Expr, ok bool) {
	switch {
	case !known.Absent || !slices.ContainsFunc(w.Changes, table.Change.Moves):
		return nil, false
	case w.Shown != nil:
		return stillShown(t, w.Shown.Row)
	}
	return nil, t.Catalog.DeclaresNoTriggers
}

// stillShown returns a test of each column's old value, if the server can compare them all exactly.
func stillShown(t *store.Table, row record.Row) (tests []store.Expr, ok bool) {
	for i, c := range t.Columns {
		cell := row.Cells[i]
		data, isBytes := cell.([]byte)
		switch {
		case c == t.Version || slices.Contains(t.Key, c):
			continue
		case cell == nil:
			tests = append(tests, store.Text(t.Q(c)+" IS NULL"))
			continue
		case !c.IsInteger() && !slices.Contains(comparedExactly, c.Type), isBytes && len(data) > store.MaxCompared:
			return nil, false
		case isBytes && c.Type != value.Bytes:
			cell = string(data)
		}
		tests = append(tests, t.Compares(c, clause.Is, cell))
	}
	return tests, true
}

var comparedExactly = []value.Type{value.Bool, value.Decimal, value.Text, value.Char, value.Bytes, value.Date, value.Time}

func (innoDB) Stamp(*store.Table, *catalog.Definition) string { return "" }

// A plain read shows the transaction's own writes, and otherwise the snapshot. Below REPEATABLE READ that cannot tell them from others'.
func (innoDB) LastWriter(ctx context.Context, t *store.Table, scope *txn.Scope, key table.Key, version int64) (store.Writer, error) {
	query := t.Statement("SELECT 1 FROM ", t.Quoted).WhereKey(key).And(t.Compares(t.Version, clause.Is, version))
	switch seen, err := query.Scan(ctx, scope, new(int)); {
	case !seen || err != nil:
		return store.Another, err
	case !scope.Attempt().CanRestart(): // The level of a transaction given to Join cannot be asked for.
		return store.Unknown, nil
	}
	if options, err := scope.Characteristics(ctx); err != nil || options.Isolation < sql.LevelRepeatableRead {
		return store.Unknown, err
	}
	return store.Self, nil
}

// The count says nothing: with clientFoundRows, it also has a row that was not written.
func (innoDB) Evidence(t *store.Table, known catalog.Triggers, before, after record.Row, _ bool) table.Evidence {
	return table.Evidence{
		Written: !slices.EqualFunc(before.Cells, after.Cells, value.SameCell),
		Trusted: t.Catalog.DeclaresNoTriggers,
		Suspect: known.MayUndo,
	}
}

// No trigger can stand in for a DELETE.
func (innoDB) TryDelete(ctx context.Context, _ *store.Table, scope *txn.Scope, statement *store.Statement) (bool, error) {
	return statement.Affects(ctx, scope)
}

// An UPDATE cannot return its row, and a statement cannot test for triggers. So a
// write does without its transaction only if nothing but its own changes can alter the row.
func (innoDB) Offers(t *store.Table) store.Offers {
	changesUnasked := func(c *table.Column) bool { return c.OnUpdate || c.OnWrite != "" }
	foresight := t.Catalog.DeclaresNoTriggers && !slices.ContainsFunc(t.Columns, changesUnasked)
	return store.Offers{ModifyAlone: foresight && t.Version != nil, Foresight: foresight}
}

// An UPDATE cannot have its own table in a subquery. LIMIT keeps the join from being merged away.
func (innoDB) UpdateAlone(t *store.Table, on *txn.Autocommit, w store.Write, keep func(record.Row) error) (done bool, _ error) {
	if w.Shown == nil || w.Foreseen == nil {
		return false, nil
	}
	guards, ok := stillShown(t, w.Shown.Row)
	if !ok || keep(*w.Foreseen) != nil {
		return false, nil
	}
	update := t.Statement("UPDATE (SELECT ")
	joined := update.AliasKey()
	update.IfFree(w.Write, guards...).Write(") AS sqlock_free STRAIGHT_JOIN ", t.ByKeyIndex(), " ON ").Join(" AND ", joined)
	_, applied, err := on.Write(update.Set(w.Changes).AllowJoin().ForRows(0))
	return applied || err != nil, err
}
