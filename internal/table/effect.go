package table

import (
	"database/sql/driver"

	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/value"
)

// Evidence is what an engine can say of an UPDATE that a trigger may have skipped or undone.
type Evidence struct {
	// Written is set if the row is known to have been written.
	Written bool
	// Exact is set if the server would say so for any row that it has written, even one that it left as it was.
	Exact bool
	// Trusted is set if a row that was left as it was can only have had the values already.
	Trusted bool
	// Suspect is set if there is a sign of a trigger that could undo the write.
	Suspect bool
}

// TookEffect judges a complete write by the row before and after it. A trigger may store
// other values than were asked for, but the version and the counters must move.
func (w Write) TookEffect(e Evidence, before, after record.Row) bool {
	for _, ch := range w.Changes {
		old, now := before.Cells[ch.Column.Index], after.Cells[ch.Column.Index]
		mustMove := ch.Kind == Add || ch.Column.Counter != nil
		switch {
		case ch.Kind == SetDefault, e.Written && (!mustMove || !value.SameCell(old, now)):
		case ch.Moves(), ch.Kind == SetNow && e.Exact:
			return false
		case ch.Kind == Set && !e.Trusted:
			// With no sign of a trigger, a value that only the server can compare gets the benefit of the doubt.
			if same, judged := ch.Column.Holds(ch.Value, now); !same && (judged || e.Exact || e.Suspect) {
				return false
			}
		}
	}
	return true
}

// Holds is IsStoredAs, but takes a counter's NULL for 0.
func (c *Column) Holds(given, cell driver.Value) (same, judged bool) {
	if c.Counter != nil && (given == nil && value.IsZeroNumber(cell) || cell == nil && value.IsZeroNumber(given)) {
		return true, true
	}
	return c.IsStoredAs(given, cell)
}
