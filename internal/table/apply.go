package table

import (
	"cmp"
	"database/sql/driver"
	"slices"

	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/value"
)

// A Forecast is what a write would do to a row. At most one of Refusal and Unknown is set.
type Forecast struct {
	Row     record.Row
	Refusal error
	// Unknown is why only the server can tell the result.
	Unknown string
	// Checked is why the server has to see this very write, although its row can be foreseen.
	Checked string
}

// Apply foresees a write. now, which may be nil, has the time for each column with a Clock, and samples for the others.
func (t *Table) Apply(rules *Rules, now []driver.Value, row record.Row, w Write) Forecast {
	f := Forecast{Row: row.Clone(), Checked: rules.Update}
	if len(w.Conditions) > 0 {
		return Forecast{Unknown: "a condition"} // Only the server compares by a column's collation.
	}
	for _, ch := range w.Changes {
		if !t.applyChange(rules, now, w.Key, &f, ch) {
			f.Refusal = t.withCurrent(f.Refusal, row)
			return f
		}
	}
	for _, r := range t.Relations {
		if !r.isTouchedBy(w.Changes) {
			continue
		}
		switch holds, known := r.holdsIn(func(c *Column) any { return f.Row.Cells[c.Index] }); {
		case !known:
			return Forecast{Unknown: "the bound of " + r.counter.Label}
		case !holds:
			return Forecast{Refusal: t.withCurrent(t.failed(r.counter.Label, w.Key), row)}
		}
	}
	if t.Version != nil && !t.applyChange(rules, now, w.Key, &f, t.nextVersion()) {
		return f
	}
	if t.Version == nil && t.OnlyChecks(w) {
		return Forecast{Row: row} // No UPDATE is sent.
	}
	if f.Unknown = rules.Unforeseeable; now != nil && rules.HasClock() {
		setClocks(t, rules, now, row, f.Row, w)
	}
	for _, check := range rules.Checks {
		if !check.Holds(f.Row.Cells) {
			return Forecast{Unknown: "the constraint " + check.Name} // The error has to be the server's.
		}
	}
	return f
}

// applyChange makes one change to the cells of f, and reports whether it could.
func (t *Table) applyChange(rules *Rules, samples []driver.Value, key Key, f *Forecast, ch Change) (ok bool) {
	c, cell := ch.Column, &f.Row.Cells[ch.Column.Index]
	given, known := ch.Value, ch.Kind == Set
	if ch.Kind == Add {
		given, known = c.Add(*cell, ch.Delta)
	}
	if known {
		if f.Refusal = t.checkValue(c, given, key); f.Refusal != nil {
			return false
		}
		like := *cell
		if like == nil && samples != nil {
			like = samples[c.Index]
		}
		*cell, known = rules.Shapes[c.Index].stores(given, like)
	}
	if f.Checked = cmp.Or(f.Checked, rules.Shapes[c.Index].Checked); !known {
		f.Unknown = "the value of " + t.Name + "." + c.Label
	}
	return known
}

func setClocks(t *Table, rules *Rules, now []driver.Value, before, after record.Row, w Write) {
	changed := !slices.EqualFunc(before.Cells, after.Cells, value.SameCell)
	for i, c := range t.Columns {
		if clock := &rules.Shapes[i].Clock; clock.SQL != "" && (!clock.IfChanged || changed && !w.Sets(c)) {
			after.Cells[i] = now[i]
		}
	}
}

// ChangedColumns returns the columns in which two rows differ, apart from the version.
func (t *Table) ChangedColumns(before, after record.Row) []*Column {
	return slices.DeleteFunc(slices.Clone(t.Columns), func(c *Column) bool {
		return c == t.Version || value.SameCell(before.Cells[c.Index], after.Cells[c.Index])
	})
}
