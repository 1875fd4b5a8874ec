package table

import (
	"database/sql/driver"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/internal/value"
)

// Rules are what the catalog says of all that looks at a table's rows as they are written. A reason names a trigger, a constraint or the like.
type Rules struct {
	// Shapes has an item for each column.
	Shapes []Shape
	// Checks are the CHECKs that sqlock can test by itself.
	Checks  []*Check
	Parents []ForeignKey

	// Update and Insert are why any such write needs a statement of its own. They are empty if writes can be merged.
	Update, Insert string
	// Unforeseeable is why the row that an UPDATE leaves cannot be foreseen, and Singly why calls cannot share a transaction at all.
	Unforeseeable, Singly string

	// Deferred is set if a write may meet a constraint that is checked only at COMMIT. DeferredTrigger is set if a trigger may run only then.
	Deferred, DeferredTrigger bool
	// Catches is set if the code that a write runs catches exceptions, for which PostgreSQL begins a subtransaction.
	Catches bool
	// Reach has the names, in lower case, of all that this code may read, and is true for those that it may also
	// write. It is nil if that is not known.
	Reach map[string]bool
	// Signature changes with the table's triggers. ClockTriggers has the server's ids of those that only set columns to the clock.
	Signature     string
	ClockTriggers []int64
}

// A ForeignKey leads from some of a table's columns to its parent's.
type ForeignKey struct {
	// Schema is empty for the session's own.
	Schema, Table string
	// Columns has the places of the table's own columns, and Referenced the names of the parent's.
	Columns    []int
	Referenced []string
	// Lockable is set if the account may lock the parent's rows, and sqlock can tell them by their keys.
	Lockable bool
}

// HasClock reports whether an UPDATE sets a column to the clock.
func (r *Rules) HasClock() bool {
	return slices.ContainsFunc(r.Shapes, func(s Shape) bool { return s.Clock.SQL != "" })
}

// MayRead reports whether the code that a write runs may read a table of this name.
func (r *Rules) MayRead(name string) bool {
	_, named := r.Reach[strings.ToLower(name)]
	return named || r.Reach == nil
}

// MayWrite reports whether the code that a write runs may write a table of this name.
func (r *Rules) MayWrite(name string) bool { return r.Reach == nil || r.Reach[strings.ToLower(name)] }

// HasRunningClock reports whether an UPDATE sets a column to a clock that goes on during a transaction, so that its value cannot be foreseen.
func (r *Rules) HasRunningClock() bool {
	return slices.ContainsFunc(r.Shapes, func(s Shape) bool { return s.Clock.Runs })
}

// TakeSamples fills the gaps among samples with the cells of a row whose columns are of the same type.
func (r *Rules) TakeSamples(samples, cells []driver.Value) {
	for i := range r.Shapes {
		for j, wanted := 0, &r.Shapes[i]; wanted.Nullable && samples[i] == nil && j < len(cells); j++ {
			if given := &r.Shapes[j]; given.Form.Type == wanted.Form.Type && given.Kind == wanted.Kind {
				samples[i] = cells[j]
			}
		}
	}
}

// ParentOf returns the values with which a row refers to its parent, or nil if it has none, or they are not known.
// values returns the row's value for the column in a place.
func (key ForeignKey) ParentOf(values func(place int) any) []any {
	parent := make([]any, len(key.Columns))
	for i, place := range key.Columns {
		if parent[i] = values(place); parent[i] == nil || IsAbsent(parent[i]) {
			return nil
		}
	}
	return parent
}

// At returns the row's value for the column in a place.
func (row NewRow) At(place int) any { return row.Values[place] }

// MayBeLarge reports whether a column's type has no limit to its size.
func (t *Table) MayBeLarge() bool {
	unbounded := []value.Type{value.Text, value.Bytes, value.JSON}
	return slices.ContainsFunc(t.Columns, func(c *Column) bool { return c.Size == 0 && slices.Contains(unbounded, c.Type) })
}
