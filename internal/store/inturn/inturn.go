// Package inturn has the statements with which a batch stores one call's write, and has the server confirm what that call was shown.
package inturn

import (
	"cmp"
	"context"
	"database/sql/driver"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/clause"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// A Table is a table with these statements.
type Table struct{ store.Shaped }

// CanTest reports whether a statement can test that these columns have a row's values.
func (t Table) CanTest(columns []*table.Column, row record.Row) bool {
	return !slices.ContainsFunc(columns, func(c *table.Column) bool {
		shape := t.Shape(c)
		isJSON := shape.Kind == value.VerbatimJSON || shape.Kind == value.SortedJSON
		return !shape.IsKnown() || isJSON || shape.Form.Type == value.Float32 || value.SizeOf(row.Cells[c.Index]) > store.MaxCompared
	})
}

// UpdateIfSame returns the UPDATE that takes a row from before to after, if the tested columns are still as they were before.
func (t Table) UpdateIfSame(key []any, changes []table.Change, before, after record.Row, tested []*table.Column) backend.Statement {
	set := make([]table.Change, 0, len(changes)+1)
	for _, ch := range changes {
		set = append(set, table.Change{Column: ch.Column, Value: t.Shape(ch.Column).Argument(after.Cells[ch.Column.Index])})
	}
	if t.Version != nil {
		set = append(set, table.Change{Column: t.Version})
	}
	update := t.Statement(t.UpdateVerb(), t.Quoted).Set(set).WhereKey(table.Key{Values: key})
	for _, c := range tested {
		update.And(t.Compares(c, clause.Is, t.Shape(c).Argument(before.Cells[c.Index])))
	}
	return update.ForRows(0)
}

// SelectHeld returns the query for a few rows that the transaction has locked.
func (t Table) SelectHeld(keys ...[]any) backend.Statement {
	if len(keys) == 1 {
		return t.Statement("SELECT ", t.List, " FROM ", t.Quoted).WhereKey(table.Key{Values: keys[0]}).Write(t.WriteLock()).ForRows(1)
	}
	query := t.Statement("SELECT ", t.List, " FROM ", t.ByKeyIndex(), " WHERE ")
	return query.KeyIn(t.Key, keys).And(t.Alive...).Write(t.WriteLock()).ForRows(record.All)
}

// ReadClock returns a cell for each column, with the time that an UPDATE would now give those that have a Clock.
func (t Table) ReadClock(ctx context.Context, scope *txn.Scope) ([]driver.Value, error) {
	times := make([]store.Expr, len(t.Columns))
	for i, shape := range t.Rules.Shapes {
		times[i] = store.Text(cmp.Or(shape.Clock.SQL, "NULL"))
	}
	row, _, err := t.Statement("SELECT ").Join(", ", times).Only(ctx, scope)
	return row.Cells, err
}

// LockParents shares the rows that a foreign key leads to, and passes over those that others hold.
// wanted has a key or nil for each item of lacks, which it sets if it has not got that row.
func (t Table) LockParents(ctx context.Context, scope *txn.Scope, key table.ForeignKey, wanted [][]any, lacks []bool) error {
	parents, err := t.lockFreeParents(ctx, scope, key, slices.DeleteFunc(slices.Clone(wanted), func(parent []any) bool { return parent == nil }))
	got := make(map[string]bool, len(parents))
	for _, parent := range parents {
		got[value.LooseIdentity(parent)] = true
	}
	for i, parent := range wanted {
		lacks[i] = lacks[i] || parent != nil && !got[value.LooseIdentity(parent)]
	}
	return err
}

func (t Table) lockFreeParents(ctx context.Context, scope *txn.Scope, key table.ForeignKey, wanted [][]any) (got [][]any, _ error) {
	names, selected := make([]string, len(key.Referenced)), make([]string, len(key.Referenced))
	for i, name := range key.Referenced {
		names[i], selected[i] = t.Server.Syntax.Quote(name), t.Server.Syntax.Quote(name)
		if t.Rules.Shapes[key.Columns[i]].Kind == value.UUID { // Native pgx would give its bytes.
			selected[i] = "CONCAT(" + names[i] + ")"
		}
	}
	from := " FROM " + t.Server.Syntax.QuoteTable(key.Schema, key.Table) + " WHERE (" + strings.Join(names, ", ") + ") IN ("
	for some := range slices.Chunk(wanted, store.MaxListedKeys) {
		query, separator := t.Statement("SELECT ", strings.Join(selected, ", "), from), ""
		for _, values := range store.Padded(some) {
			params := make([]store.Expr, len(values))
			for i, given := range values {
				params[i] = store.Param(t.SQL(t.Columns[key.Columns[i]]).Same, given)
			}
			query.Write(separator, "(").Join(", ", params).Write(")")
			separator = ", "
		}
		reply, err := scope.Send(ctx, query.Write(")", t.Server.Syntax.ParentLock()).ForRows(record.All), nil)
		if err != nil {
			return nil, err
		}
		for _, row := range reply.Rows {
			got = append(got, make([]any, len(row.Cells)))
			for i, cell := range row.Cells {
				got[len(got)-1][i] = cell
			}
		}
	}
	return got, nil
}

// IsAsForeseen compares two rows. It passes over the clocks that go on during a transaction.
func (t Table) IsAsForeseen(foreseen, actual record.Row) bool {
	for i, c := range t.Columns {
		a, b := foreseen.Cells[i], actual.Cells[i]
		// pgx gives a zero with no decimals, whatever its scale.
		if !value.SameCell(a, b) && !t.Rules.Shapes[i].Clock.Runs && (c.Type != value.Decimal || !value.IsZeroNumber(a) || !value.IsZeroNumber(b)) {
			return false
		}
	}
	return true
}

// IsParentBy reports whether a foreign key leads to the table.
func (t Table) IsParentBy(key table.ForeignKey) bool {
	return strings.EqualFold(key.Table, t.Layout.Table)
}

// HasKeyOf reports whether the columns that a foreign key refers to are the table's own key.
func (t Table) HasKeyOf(key table.ForeignKey) bool {
	return slices.EqualFunc(t.Key, key.Referenced, func(c *table.Column, name string) bool { return strings.EqualFold(c.Name, name) })
}

// ReferencedBy returns those of the table's columns that a foreign key refers to.
func (t Table) ReferencedBy(key table.ForeignKey) (columns []*table.Column) {
	for _, name := range key.Referenced {
		if i := slices.IndexFunc(t.Columns, func(c *table.Column) bool { return strings.EqualFold(c.Name, name) }); i >= 0 {
			columns = append(columns, t.Columns[i])
		}
	}
	return columns
}

// RefersToItself reports whether one of the table's own foreign keys does.
func (t Table) RefersToItself() bool { return slices.ContainsFunc(t.Rules.Parents, t.IsParentBy) }

// WhyNotMerged returns why the server has to see the INSERT of a row by itself, or "".
func (t Table) WhyNotMerged(row table.NewRow) string {
	for i, c := range t.Columns {
		if reason := t.Rules.Shapes[i].Default; reason != "" && row.Leaves(c) {
			return reason
		}
	}
	return t.Rules.Insert
}
