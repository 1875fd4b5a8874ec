package table

import (
	"slices"
	"strings"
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
	// Reach has the names, in lower case, of all that the code which an UPDATE runs may read or write. It is nil if that is not known.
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
	// Lockable is set if the parent's rows have to be locked before they are referred to, and the account may do that.
	Lockable bool
}

// HasClock reports whether an UPDATE sets a column to the clock.
func (r *Rules) HasClock() bool {
	return slices.ContainsFunc(r.Shapes, func(s Shape) bool { return s.Clock.SQL != "" })
}

// MayReach reports whether an UPDATE may run code that reads or writes a table of this name.
func (r *Rules) MayReach(name string) bool {
	return r.Update != "" && (r.Reach == nil || r.Reach[strings.ToLower(name)])
}
