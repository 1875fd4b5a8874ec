package table

import (
	"slices"

	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/value"
)

// A Write changes or deletes one row, if its conditions hold.
type Write struct {
	Key     Key
	Changes []Change
	// Conditions are about the row before the write. The first that fails gives the error.
	Conditions []Condition
}

// A Change is what a write does to one column.
type Change struct {
	Column *Column
	Kind   ChangeKind
	// Value is what Set stores. For SetNow it is the number of microseconds to add to the server's time.
	Value any
	// Delta is what Add adds.
	Delta value.Amount
}

// A ChangeKind says where a column's new value comes from.
type ChangeKind int

// The kinds of change.
const (
	Set ChangeKind = iota
	Add
	SetNow
	SetDefault
	MarkDeleted
)

// Moves reports whether a change is sure to alter its column, whatever value the column has.
func (ch Change) Moves() bool { return ch.Kind == Add && !ch.Delta.IsZero() }

// Sets reports whether the write changes a column.
func (w Write) Sets(c *Column) bool {
	return slices.ContainsFunc(w.Changes, func(ch Change) bool { return ch.Column == c })
}

// Replaces reports whether the write stores a caller's value in a column.
func (w Write) Replaces(c *Column) bool {
	return slices.ContainsFunc(w.Changes, func(ch Change) bool { return ch.Column == c && ch.Kind == Set })
}

// Explains reports whether the write alone accounts for a column's change between two rows.
func (w Write) Explains(c *Column, before, after record.Row) bool {
	return c.SetByServer() || slices.ContainsFunc(w.Changes, func(ch Change) bool {
		if ch.Column != c || ch.Kind != Add {
			return ch.Column == c
		}
		sum, known := c.Add(before.Cells[c.Index], ch.Delta)
		same, _ := c.Holds(sum, after.Cells[c.Index])
		return same && known
	})
}

// Overwrites reports whether the write stores a value that its caller may have worked out from the row, and has no test of the version.
func (w Write) Overwrites() bool {
	return slices.ContainsFunc(w.Changes, func(ch Change) bool { return ch.Kind == Set }) && !w.ChecksVersion()
}

// Complete adds what every UPDATE of the table does: it tests the limits and relations of what it changes, and raises the version.
// A change that can never be made becomes a condition that fails, so that a missing row or a moved version is reported first.
func (t *Table) Complete(w Write) Write {
	whole := Write{Key: w.Key, Changes: make([]Change, 0, len(w.Changes)+1)}
	whole.Conditions = append(make([]Condition, 0, len(w.Conditions)+1), w.Conditions...)
	for _, ch := range w.Changes {
		switch {
		case ch.Kind == Add:
			whole.Conditions = appendRoom(whole.Conditions, ch.Column, ch.Delta)
		case ch.Kind == Set && t.checkValue(ch.Column, ch.Value, w.Key) != nil:
			whole.Conditions = append(whole.Conditions, Condition{Kind: Never, Refusal: Refusal{BadValue, ch.Column.Label, ch.Value}})
			continue
		}
		whole.Changes = append(whole.Changes, ch)
	}
	for _, r := range t.Relations {
		whole.Conditions = r.appendCondition(whole.Conditions, whole.Changes)
	}
	if t.Version != nil {
		// MySQL without a strict sql_mode would leave a full version as it is, and stale writes would get through.
		whole.Conditions = append(whole.Conditions, Condition{Kind: VersionHasRoom, Column: t.Version, Refusal: Refusal{Reason: Overflow, Label: t.Version.Label}})
		whole.Changes = append(whole.Changes, t.nextVersion())
	}
	return whole
}

func (t *Table) nextVersion() Change {
	return Change{Column: t.Version, Kind: Add, Delta: value.Amount{Whole: 1}}
}

// OnlyChecks reports whether a complete write can store nothing, since it has nothing to store or a condition that never holds.
func (t *Table) OnlyChecks(w Write) bool {
	return len(w.Changes) == 0 && !t.HasOnWrite() || slices.ContainsFunc(w.Conditions, func(c Condition) bool { return c.Kind == Never })
}

// AfterCheck returns w for a row that is locked and has passed its conditions. It drops
// those that read the clock, because the clock has moved on since they passed.
func (w Write) AfterCheck() Write {
	if slices.ContainsFunc(w.Conditions, Condition.readsClock) {
		w.Conditions = slices.DeleteFunc(slices.Clone(w.Conditions), Condition.readsClock)
	}
	return w
}

// ChecksVersion reports whether the write requires one version of its row.
func (w Write) ChecksVersion() bool {
	return slices.ContainsFunc(w.Conditions, Condition.isExactVersion)
}

// KeptVersion reports whether a written row is still at the version that the write required.
func (w Write) KeptVersion(row record.Row) bool {
	return slices.ContainsFunc(w.Conditions, func(c Condition) bool {
		return c.isExactVersion() && value.SameCell(c.Value, row.Cells[c.Column.Index])
	})
}
