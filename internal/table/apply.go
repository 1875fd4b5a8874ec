package table

import (
	"github.com/sqlock/sqlock/internal/record"
)

// Apply returns the row that a write would leave, or the write's refusal. That is certain only if the
// server would store each value as it is, and check nothing. shapes has an item for each column.
func (t *Table) Apply(shapes []Shape, row record.Row, w Write) (next record.Row, certain bool, refusal error) {
	if len(w.Conditions) > 0 {
		return row, false, nil // Only the server compares by a column's collation.
	}
	next = row.Clone()
	for _, ch := range w.Changes {
		if certain, refusal = t.applyChange(shapes, w.Key, next, ch); !certain || refusal != nil {
			return next, certain, refusal
		}
	}
	for _, r := range t.Relations {
		if !r.isTouchedBy(w.Changes) {
			continue
		}
		switch holds, known := r.holdsIn(func(c *Column) any { return next.Cells[c.Index] }); {
		case !known:
			return next, false, nil
		case !holds:
			return next, true, t.failed(r.counter.Label, w.Key)
		}
	}
	if t.Version == nil {
		return next, true, nil
	}
	certain, refusal = t.applyChange(shapes, w.Key, next, t.nextVersion())
	return next, certain, refusal
}

// applyChange makes one change to the cells of next.
func (t *Table) applyChange(shapes []Shape, key Key, next record.Row, ch Change) (certain bool, refusal error) {
	c := ch.Column
	given, known := ch.Value, ch.Kind == Set
	if ch.Kind == Add {
		given, known = c.Add(next.Cells[c.Index], ch.Delta)
	}
	if !known {
		return false, nil
	}
	if err := t.checkValue(c, given, key); err != nil {
		return true, err
	}
	next.Cells[c.Index], certain = shapes[c.Index].stores(given, next.Cells[c.Index])
	return certain, nil
}
