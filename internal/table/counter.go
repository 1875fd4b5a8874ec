package table

import (
	"fmt"

	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/value"
)

// An Addition is a change to a counter, with the function that gives the caller its new value.
type Addition struct {
	Change Change
	Keep   func(record.Row) error
}

// IntegerAddition returns an addition that stores the counter's new value in the integer that result points to.
func (t *Table) IntegerAddition(counter string, delta int64, result any) Addition {
	c := t.Column(counter)
	// Only the counter is read, since sqlc's field for it may be narrower than the column.
	keep := func(row record.Row) error { return c.ScanInteger(row.Cells[c.Index], result) }
	return Addition{Change{Column: c, Kind: Add, Delta: value.Amount{Whole: delta}}, keep}
}

// DecimalAddition returns an addition to a decimal counter. delta and result point to values of the type of the counter's field.
func (t *Table) DecimalAddition(counter string, delta, result any) (Addition, error) {
	c := t.Column(counter)
	exact, err := t.decimalAmount(c, delta)
	keep := func(row record.Row) error {
		value.Reset(result)
		return row.ScanCell(c.Index, result)
	}
	return Addition{Change{Column: c, Kind: Add, Delta: exact}, keep}, err
}

// decimalAmount refuses a delta that the server would round, since money would appear or vanish.
func (t *Table) decimalAmount(c *Column, field any) (none value.Amount, _ error) {
	if c.Type != value.Decimal || c.Counter == nil {
		return none, fmt.Errorf("sqlock: %s: %s is not a decimal counter", t.Name, c.Label)
	}
	delta, err := c.Encode(field)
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
