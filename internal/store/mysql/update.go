package mysql

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

func (innoDB) Update(ctx context.Context, t *store.Table, scope *txn.Scope, w store.Write) (row record.Row, counted bool, err error) {
	switch counted, err = t.UpdateStatement(w.Write).Affects(ctx, scope); {
	case !counted || err != nil:
		return row, false, t.NoteIfOutdated(scope, w.Key.Values, err)
	case w.Foreseen != nil:
		return *w.Foreseen, true, nil
	}
	row, err = t.ReadBack(ctx, scope, w.Key)
	return row, true, err
}

// The server does not count a row that the write left as it was, which then looks like a refusal.
func (innoDB) UpdatesUnchecked(w store.Write, known catalog.Triggers) bool {
	return known.Absent && slices.ContainsFunc(w.Changes, table.Change.Moves)
}

// The count says nothing: with clientFoundRows, it also has a row that was not written.
func (innoDB) Evidence(known catalog.Triggers, before, after record.Row, _ bool) table.Evidence {
	return table.Evidence{
		Written: !slices.EqualFunc(before.Cells, after.Cells, value.SameCell),
		Trusted: known.Absent || known.Present && !known.MayUndo,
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
	return store.Offers{ModifyAlone: foresight, Foresight: foresight}
}

// An UPDATE cannot have its own table in a subquery. LIMIT keeps the join from being merged away.
func (innoDB) UpdateAlone(t *store.Table, on *txn.Autocommit, w store.Write, keep func(record.Row) error) (done bool, _ error) {
	if w.Foreseen == nil || keep(*w.Foreseen) != nil {
		return false, nil
	}
	update := t.Statement("UPDATE (SELECT ")
	joined := update.AliasKey()
	update.IfFree(w.Write).Write(") AS sqlock_free STRAIGHT_JOIN ", t.ByKeyIndex(), " ON ").Join(" AND ", joined)
	_, applied, err := on.Write(update.Set(w.Changes).AllowJoin().ForRows(0))
	return applied || err != nil, err
}
