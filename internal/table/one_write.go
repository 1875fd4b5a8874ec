package table

import (
	"github.com/sqlock/sqlock/internal/record"
)

// A OneWrite is a Modify or an Add.
type OneWrite struct {
	Key Key
	// Edit returns what a Modify does to a row. For an Add, Edit is nil and Only holds the one change.
	Edit func(record.Row) ([]Change, error)
	Only [1]Change
	// Keep makes a row the call's result.
	Keep func(record.Row) error
}

// Adding returns the OneWrite for an addition.
func (t *Table) Adding(key Key, sum Sum) (*OneWrite, error) {
	change, keep, err := t.ChangeFor(sum)
	return &OneWrite{Key: key, Only: [1]Change{change}, Keep: keep}, err
}

// ChangesTo returns what the write does to a row.
func (w *OneWrite) ChangesTo(row record.Row) ([]Change, error) {
	if w.Edit == nil {
		return w.Only[:], nil
	}
	return w.Edit(row)
}
