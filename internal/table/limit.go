package table

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"

	"github.com/sqlock/sqlock/internal/clause"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/value"
)

// A Limit is a lowest or a highest value of a column.
type Limit struct {
	// Operator is AtLeast or AtMost.
	Operator clause.Operator
	Number   *big.Rat
	// reason is Failed for a counter's bound, and Overflow for the range of a type.
	reason Reason
}

func (l Limit) excludes(n *big.Rat) bool {
	order := n.Cmp(l.Number)
	return order < 0 && l.Operator == clause.AtLeast || order > 0 && l.Operator == clause.AtMost
}

// Limits returns a column's bounds, and then its range.
func (c *Column) Limits() []Limit { return c.limits }

func (c *Column) findLimits() {
	var lowest, highest *big.Rat
	if b := c.Counter; b != nil && b.HasMin {
		lowest, _ = value.NumberOf(cmp.Or(b.MinDecimal, fmt.Sprint(b.Min)))
	}
	if b := c.Counter; b != nil && b.HasMax {
		highest, _ = value.NumberOf(cmp.Or(b.MaxDecimal, fmt.Sprint(b.Max)))
	}
	c.limits = slices.DeleteFunc([]Limit{
		{clause.AtLeast, lowest, Failed}, {clause.AtMost, highest, Failed},
		{clause.AtLeast, c.Lowest, Overflow}, {clause.AtMost, c.Highest, Overflow},
	}, func(l Limit) bool { return l.Number == nil })
	c.allowedUnits = value.AllUnits.Within(">=", lowest, c.Scale).Within(">=", c.Lowest, c.Scale).
		Within("<=", highest, c.Scale).Within("<=", c.Highest, c.Scale)
}

// appendRoom appends the conditions under which c can take delta. Each moves a limit by delta, and tests the old
// value against it. The server then never computes a sum that does not fit, which it might silently clamp.
func appendRoom(conditions []Condition, c *Column, delta value.Amount) []Condition {
	number := delta.Number()
	for _, l := range c.limits {
		l.Number = new(big.Rat).Sub(l.Number, number)
		room := Condition{Kind: Within, Column: c, Operator: l.Operator, Number: l.Number, Refusal: Refusal{Reason: l.reason, Label: c.Label}}
		switch {
		case c.Lowest == nil, l.excludes(c.Lowest) != l.excludes(c.Highest):
			conditions = append(conditions, room)
		case l.excludes(c.Lowest): // No value passes, and the delta itself may be more than the server can read.
			room.Kind = Never
			return append(conditions, room)
		}
	}
	if decimals := value.Decimals(number); decimals > 0 && c.Unit != nil {
		conditions = append(conditions, Condition{Kind: KeepsDecimals, Column: c, Value: decimals, Refusal: Refusal{Reason: TooFine, Label: c.Label}})
	}
	return conditions
}

// checkValue tests a value that is about to be stored against c's limits.
func (t *Table) checkValue(c *Column, given any, key Key) error {
	if c.Counter == nil && (given == nil || !c.IsInteger() && !c.Related && !c.Habits().DecimalAsText) {
		return nil
	}
	// This spares most values the use of big.Rat.
	if units, ok := value.UnitsOf(given, c.Scale); ok && c.allowedUnits.Has(units) {
		return nil
	}
	n, isNumber := value.NumberOf(given)
	if !isNumber {
		return t.refuseNonNumber(c, given)
	}
	n = c.Rounded(n)
	for _, l := range c.limits {
		if l.excludes(n) {
			return t.Refuse(Refusal{Reason: l.reason, Label: c.Label}, key, record.Row{})
		}
	}
	return nil
}

// refuseNonNumber returns an error for a value that is not a number, if a bound depends
// on the value. Otherwise it leaves the value for the server to judge.
func (t *Table) refuseNonNumber(c *Column, given any) error {
	opaque, isOpaque := given.(value.Opaque)
	switch {
	case c.Counter == nil && !c.Related:
		return nil
	case isOpaque && c.IsInteger():
		return fmt.Errorf("sqlock: %s: the bounds of %s cannot be checked on a %T; give it an Int64Value method", t.Name, c.Label, opaque.Value)
	case isOpaque:
		return fmt.Errorf("sqlock: %s: the bounds of %s cannot be checked on a %T; give it a Value method", t.Name, c.Label, opaque.Value)
	case c.IsInteger() && !c.Related: // An override may send a form that only the server reads.
		return nil
	}
	return fmt.Errorf("sqlock: %s: the value for %s is not a finite number", t.Name, c.Label)
}
