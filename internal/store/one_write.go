package store

import (
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/table"
)

// A OneWrite is a Modify or an Add.
type OneWrite struct {
	Key table.Key
	// Edit returns what a Modify does to a row. For an Add, Edit is nil and Only holds the one change.
	Edit func(record.Row) ([]table.Change, error)
	Only [1]table.Change
	// Keep makes a row the call's result.
	Keep func(record.Row) error
}

// Adding returns the OneWrite for an addition.
func (t *Table) Adding(key table.Key, sum table.Sum) (*OneWrite, error) {
	change, keep, err := t.ChangeFor(sum)
	return &OneWrite{Key: key, Only: [1]table.Change{change}, Keep: keep}, err
}

// ChangesTo returns what the write does to a row.
func (w *OneWrite) ChangesTo(row record.Row) ([]table.Change, error) {
	if w.Edit == nil {
		return w.Only[:], nil
	}
	return w.Edit(row)
}
