package repo

import (
	"strings"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
)

// A column is a column of a plan's table.
type column struct {
	Column
	// Label is the name in settings and errors, which is the same on every engine.
	Label  string
	quoted string
	index  int
	sql    engine.ValueSQL
	// integers is zero unless the column is an integer.
	integers engine.Range
	numbers
	array ArrayFunc
	// adapt is what adapterFor returned.
	adapt func(field any) any
	// types is set if the field has one of pgx's own types.
	types backend.NativeTypes
	// fixed says why callers cannot set the column, if they cannot.
	fixed string
	// counter is set for a counter.
	counter *Counter
	// related is set if the column is on either side of a relation.
	related bool
}

func newColumn(e *engine.Engine, described Column, index int) *column {
	c := &column{Column: described, quoted: e.Syntax.Quote(described.Name), index: index, integers: described.Type.Range(), numbers: numbersOf(described)}
	c.sql = e.Values(engine.Column{Quoted: c.quoted, Type: c.Type, Precision: c.Precision, Scale: c.Scale, Cast: c.Cast})
	if c.Generated {
		c.fixed = "the server sets it"
	}
	if c.OnWrite != "" {
		c.fixed = "on_write sets it"
	}
	return c
}

// setByServer reports whether an UPDATE can change the column without being asked to.
func (c *column) setByServer() bool { return c.Generated || c.OnUpdate || c.OnWrite != "" }

// constant returns the column's Constant as a value to send.
func (c *column) constant() any {
	if n, isNumber := numberOf(c.Constant); isNumber && c.isInteger() && n.Num().IsInt64() {
		return n.Num().Int64()
	}
	return c.Constant
}

// selectList returns columns for SELECT or RETURNING.
func selectList(columns []*column) string {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = c.sql.Selected
	}
	return strings.Join(list, ", ")
}
