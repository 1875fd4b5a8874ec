package table

import (
	"fmt"

	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/value"
)

// A Sum is a caller's request to add to a counter.
type Sum struct {
	Counter string
	// Whole is the delta of an integer counter. For a decimal one, Decimal points to a value of the type of the counter's field.
	Whole   int64
	Decimal any
	// Result points to where the counter's new value goes.
	Result any
}

// ChangeFor converts a Sum. keep gives its caller the counter's new value.
func (t *Table) ChangeFor(sum Sum) (_ Change, keep func(record.Row) error, _ error) {
	c, result := t.Column(sum.Counter), sum.Result
	if sum.Decimal == nil {
		// Only the counter is read, since sqlc's field for it may be narrower than the column.
		keep = func(row record.Row) error { return c.ScanInteger(row.Cells[c.Index], result) }
		return Change{Column: c, Kind: Add, Delta: value.Amount{Whole: sum.Whole}}, keep, nil
	}
	exact, err := t.decimalAmount(c, sum.Decimal)
	keep = func(row record.Row) error {
		value.Reset(result)
		return row.ScanCell(c.Index, result)
	}
	return Change{Column: c, Kind: Add, Delta: exact}, keep, err
}

// decimalAmount refuses a delta that the server would round, since money would appear or vanish.
func (t *Table) decimalAmount(c *Column, field any) (none value.Amount, _ error) {
	if c.Type != value.Decimal || c.Counter == nil {
		return none, fmt.Errorf("sqlock: %s: %s is not a decimal counter", t.Name, c.Label)
	}
	delta, err := c.Boundary(field)
	if err != nil {
		return none, err
	}
	if units, ok := c.CountUnits(delta); ok {
		return value.Amount{Whole: units, IsDecimal: true, Scale: c.Scale}, nil
	}
	n, isNumber := value.NumberOf(delta)
	switch {
	case delta == nil:
		return none, fmt.Errorf("sqlock: %s: the delta for %s is NULL", t.Name, c.Label)
	case !isNumber:
		return none, t.refuseNonNumber(c, delta)
	case c.Rounded(n).Cmp(n) != 0:
		return none, fmt.Errorf("sqlock: %s: the delta has more decimals than %s keeps, which counts in steps of %s; round it first",
			t.Name, c.Label, value.DecimalText(c.Unit))
	}
	return value.Amount{IsDecimal: true, Large: n}, nil
}
