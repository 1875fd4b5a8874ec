package table

import (
	"cmp"
	"database/sql/driver"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sqlock/sqlock/internal/value"
)

// A Check is a CHECK that only compares columns, numbers and their sums, joined by AND and OR.
type Check struct {
	Name string
	// scale is the number of decimals with which it counts.
	scale int
	root  test
}

// A test is a comparison or, if it has parts, their conjunction or disjunction.
type test struct {
	operator    string
	left, right sum
	parts       []test
	// times has the places of two columns, if it compares their times and no sums.
	times []int
}

type sum struct {
	terms []addend
	// room is the most that the terms may add up to, whatever their signs, if the server's sum could overflow. Otherwise it is 0.
	room int64
}

// An addend is a column, or else a number.
type addend struct {
	negative bool
	column   int
	number   string
}

// Holds reports whether a row is certain to pass.
func (c *Check) Holds(cells []driver.Value) bool { return c.root.holds(cells, c.scale) }

func (t *test) holds(cells []driver.Value, scale int) bool {
	if t.parts != nil {
		passed := 0
		for i := range t.parts {
			if t.parts[i].holds(cells, scale) {
				passed++
			} else if t.operator == "and" || !t.parts[i].isSafe(cells, scale) {
				return false
			}
		}
		return passed > 0
	}
	if t.times != nil {
		a, b := cells[t.times[0]], cells[t.times[1]]
		first, isTime := a.(time.Time)
		second, isTimeToo := b.(time.Time)
		return a == nil || b == nil || isTime && isTimeToo && t.allows(first.Compare(second))
	}
	left, leftIsNull, leftIsKnown := t.left.of(cells, scale)
	right, rightIsNull, rightIsKnown := t.right.of(cells, scale)
	// A CHECK refuses only what is false, and with no NOT, NULL can never make it so.
	return leftIsKnown && rightIsKnown && (leftIsNull || rightIsNull || t.allows(cmp.Compare(left, right)))
}

func (t *test) allows(order int) bool {
	return strings.Contains(t.operator, [...]string{"<", "=", ">"}[order+1])
}

// isSafe reports whether the server would work out a test without an error.
func (t *test) isSafe(cells []driver.Value, scale int) bool {
	_, _, leftIsKnown := t.left.of(cells, scale)
	_, _, rightIsKnown := t.right.of(cells, scale)
	return leftIsKnown && rightIsKnown && !slices.ContainsFunc(t.parts, func(part test) bool { return !part.isSafe(cells, scale) })
}

func (s sum) of(cells []driver.Value, scale int) (total int64, isNull, known bool) {
	var size int64
	for _, term := range s.terms {
		var units int64
		switch {
		case term.number != "":
			units, known = value.UnitsOf(term.number, scale)
		case cells[term.column] == nil:
			isNull, known = true, true
		default:
			units, known = value.UnitsOf(cells[term.column], scale)
		}
		if !known {
			return 0, false, false
		}
		if size += max(units, -units); term.negative {
			units = -units
		}
		total += units
	}
	return total, isNull, s.room == 0 || size/int64(math.Pow10(scale)) < s.room
}
