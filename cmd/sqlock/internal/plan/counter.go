package plan

import (
	"fmt"
	"math/big"
	"slices"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
)

// resolveCounters comes after the other roles.
func (s *Side) resolveCounters(counters []settings.Counter) error {
	s.Counters, s.Related = map[*schema.Column]settings.Counter{}, map[*schema.Column]bool{}
	for _, counter := range counters {
		c, err := s.give(counter.Column, "a counter")
		if err != nil {
			return err
		}
		if !isNumber(c) {
			cause := problem.At(counter.Column.Position, "%s.%s is %s, and a counter must be an integer or a decimal", s.FullName(), c.Name, c.SQL)
			if c.SQL == "money" { // Modify would get text such as $1,300.50.
				return cause.Fix("add the migration ALTER TABLE %s ALTER %s TYPE numeric(19, 2), or add to it with a query of your own", s.Quoted(s.Engine()), s.Engine().Quote(c.Name))
			}
			return cause.Fix("give the column one of those types, or change it with Modify")
		}
		s.Counters[c] = counter
	}
	for _, counter := range counters {
		c := s.Column(counter.Column.Text)
		for _, bound := range []settings.Bound{counter.Min, counter.Max} {
			if err := s.resolveBound(c, bound); err != nil {
				return err
			}
		}
	}
	return nil
}

func isNumber(c *schema.Column) bool { return c.Class == schema.Integer || c.Class == schema.Decimal }

func (s *Side) resolveBound(c *schema.Column, bound settings.Bound) error {
	if bound.IsColumn() {
		return s.relate(c, bound.Word)
	}
	if bound.Number == nil {
		return nil
	}
	decimals, _ := bound.Number.FloatPrec()
	switch {
	case c.Class == schema.Integer && (decimals > 0 || !bound.Number.Num().IsInt64()):
		return problem.At(bound.Position, "%s cannot be a bound of %s.%s, which is %s", bound.Text, s.FullName(), c.Name, c.SQL).Fix("make it a whole number that fits in 64 bits")
	case c.Class == schema.Decimal && c.Precision > 0 && decimals > max(0, c.Scale):
		return problem.At(bound.Position, "%s has more decimals than the %d that %s.%s keeps", bound.Text, c.Scale, s.FullName(), c.Name).Fix("round it")
	}
	return nil
}

// relate takes a bound that names a column. It must be one whose new value every write knows.
func (s *Side) relate(counter *schema.Column, name settings.Word) error {
	other := s.Column(name.Text)
	if other == nil {
		return problem.At(name.Position, "the bound %q is neither a number nor a column of %s", name.Text, s.FullName()).
			Fix("write plain digits, such as 0 or 9.99, or one of %s", problem.OneOf(schema.Names(s.Columns)))
	}
	var reason string
	switch {
	case other == counter:
		reason = "it is the counter itself"
	case !isNumber(other):
		reason = "it is " + other.SQL + ", and not an integer or a decimal"
	case other.AutoIncrement || other.OnUpdate:
		reason = "the server sets it"
	case !s.Writable(other) && (other.Generated || !slices.Contains(s.Key, other)):
		reason = "it is " + s.roles[other]
	default:
		s.Related[counter], s.Related[other] = true, true
		return nil
	}
	return problem.At(name.Position, "%s.%s cannot be a bound of %s: %s", s.FullName(), other.Name, counter.Name, reason).Fix("name another column, or use a CHECK constraint")
}

// defaultFits reports whether a column's default is known to be within a counter's bounds, or can be checked against them.
func (s *Side) defaultFits(c *schema.Column) bool {
	counter := s.Counters[c]
	if c.Constant == nil {
		return !s.Related[c] && counter.Min.Number == nil && counter.Max.Number == nil
	}
	passes := func(bound *big.Rat, side int) bool { return bound != nil && c.Constant.Cmp(bound) == side }
	return !passes(counter.Min.Number, -1) && !passes(counter.Max.Number, 1)
}

// IsDecimal reports whether the column is one.
func (f *Field) IsDecimal() bool { return f.Sides[0].Class == schema.Decimal }

// CounterType returns the narrowest Go integer that holds an integer column on every engine.
func (f *Field) CounterType() string {
	unsigned := !slices.ContainsFunc(f.Sides, func(c *schema.Column) bool { return !c.Unsigned })
	bits := 8
	for _, c := range f.Sides {
		for bits < 64 && (bits < c.Bits || bits == c.Bits && c.Unsigned && !unsigned) {
			bits *= 2
		}
	}
	if unsigned {
		return fmt.Sprint("uint", bits)
	}
	return fmt.Sprint("int", bits)
}

// BoundLabel returns the runtime's name for the column that a bound names.
func (r *Repository) BoundLabel(bound settings.Bound) string {
	return r.Label(r.Layouts[0], r.Layouts[0].Column(bound.Text))
}
