package store

import (
	"math/big"
	"strconv"
	"time"

	"github.com/sqlock/sqlock/internal/clause"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/value"
)

// WhereKey appends a WHERE for the row with this key, unless it is deleted.
func (s *Statement) WhereKey(key table.Key) *Statement {
	t, separator := s.table, " WHERE "
	for i, c := range t.ColumnsOf(key) {
		s.Write(separator).Add(t.has(c, key.Values[i]))
		separator = " AND "
	}
	return s.And(t.aliveBy(key.By)...)
}

// And appends further tests to a WHERE.
func (s *Statement) And(tests ...Expr) *Statement {
	for _, test := range tests {
		s.Write(" AND ").Add(test)
	}
	return s
}

// aliveBy is Alive in the form that a further key's index has.
func (t *Table) aliveBy(by *table.FurtherKey) []Expr {
	if by != nil && by.Index.Where != "" {
		return []Expr{Text(by.Index.Where)}
	}
	return t.Alive
}

// Have returns, for each column, a test that the column equals its value under the column's collation.
func (t *Table) Have(columns []*table.Column, values []any) []Expr {
	tests := make([]Expr, len(columns))
	for i, c := range columns {
		tests[i] = t.has(c, values[i])
	}
	return tests
}

func (t *Table) has(c *table.Column, given any) Expr {
	return Param(t.SQL(c).Same, given).RightOf(t.SQL(c).Subject, " = ")
}

// KeyIn appends the condition that a row has one of the keys. It uses OR where IN will not do: PostgreSQL runs
// out of stack on a long list of rows, and MariaDB turns any long list into a join, which has its own order.
func (s *Statement) KeyIn(by []*table.Column, keys [][]any) *Statement {
	if s.table.Syntax.KeysInList && len(by) == 1 {
		return s.keyInList(by[0], keys)
	}
	if s.table.Syntax.RowsInList && len(keys) > 1 {
		return s.keyInRows(by, keys)
	}
	separator := "("
	for _, key := range keys {
		s.Write(separator).Join(" AND ", s.table.Have(by, key))
		separator = " OR "
	}
	return s.Write(")")
}

func (s *Statement) keyInList(by *table.Column, keys [][]any) *Statement {
	c, list := s.table.SQL(by), make([]Expr, len(keys))
	for i, key := range keys {
		list[i] = Param(c.Same, key[0])
	}
	return s.Write(c.Subject, " IN (").Join(", ", list).Write(")")
}

// keyInRows selects from its list, since the planner would search no index for a bare VALUES.
func (s *Statement) keyInRows(by []*table.Column, keys [][]any) *Statement {
	parts := make([]Expr, len(by))
	for i, c := range by {
		parts[i] = Text(s.table.SQL(c).Subject)
	}
	s.Write("(").Join(", ", parts).Write(") IN (SELECT * FROM (VALUES ")
	separator := "("
	for _, key := range keys {
		for i, c := range by {
			parts[i] = Param(s.table.SQL(c).Same, key[i])
		}
		s.Write(separator).Join(", ", parts).Write(")")
		separator = ", ("
	}
	return s.Write("))")
}

// KeepRange returns the hint that a long list of keys needs, if it needs one.
func (t *Table) KeepRange(keys [][]any) string {
	if len(keys) < 100 {
		return ""
	}
	return t.Syntax.KeepRange
}

// Where appends the WHERE of a write, with further tests.
func (s *Statement) Where(w table.Write, guards ...Expr) *Statement {
	s.WhereKey(w.Key)
	for i := range w.Conditions {
		s.And(s.table.holds(&w.Conditions[i]))
	}
	return s.And(guards...)
}

var comparisons = map[clause.Operator]string{
	clause.Is: " = ", clause.IsNot: " <> ", clause.AtLeast: " >= ", clause.AtMost: " <= ", clause.BeforeNow: " < ", clause.AfterNow: " > ",
}

// holds returns the test for a condition.
func (t *Table) holds(condition *table.Condition) Expr {
	c := condition.Column
	switch condition.Kind {
	case table.OnValue:
		return t.Compares(c, condition.Operator, condition.Value)
	case table.OnVersion:
		return Param(t.SQL(c).Operand, condition.Value).RightOf(t.orZero(c), comparisons[condition.Operator])
	case table.VersionHasRoom:
		return Text(t.fullVersion).RightOf(t.orZero(c), " < ")
	case table.KeepsDecimals:
		return Text("(" + t.Syntax.Decimals.Before + t.Q(c) + t.Syntax.Decimals.After + " < " + strconv.Itoa(condition.Value.(int)) + ") IS NOT TRUE")
	case table.Within:
		return t.limit(c, condition.Number).RightOf(t.orZero(c), comparisons[condition.Operator])
	case table.Related:
		subject := t.orZero(c) + comparisons[condition.Operator]
		if condition.Other != nil {
			if decimals := max(c.Scale, condition.Other.Scale); t.Syntax.SumsInFloats && decimals > 0 {
				rounded := engine.Around{Before: subject + "round(" + t.orZero(condition.Other) + " + ", After: ", " + strconv.Itoa(decimals) + ")"}
				return t.exactly(condition.Number).Within(rounded)
			}
			subject += t.orZero(condition.Other) + " + "
		}
		return t.exactly(condition.Number).Following(subject)
	case table.AnyOf:
		return t.anyOf(condition.Alternatives)
	}
	return Text("FALSE")
}

// anyOf halves a long list, since SQLite limits how deep a chain of ORs may be.
func (t *Table) anyOf(alternatives []table.Condition) Expr {
	const longestChain = 256
	if half := len(alternatives) / 2; len(alternatives) > longestChain {
		return t.anyOf(alternatives[:half]).Following("(").Then(t.anyOf(alternatives[half:]).Following(" OR "), Text(")"))
	}
	all := Text("(FALSE")
	for i := range alternatives {
		all = all.Then(t.holds(&alternatives[i]).Following(" OR "))
	}
	return all.Then(Text(")"))
}

// Compares returns the test of a column against a value, or against the clock.
func (t *Table) Compares(c *table.Column, operator clause.Operator, given any) Expr {
	switch sql, comparison := t.SQL(c), comparisons[operator]; {
	case (operator == clause.BeforeNow || operator == clause.AfterNow) && t.Syntax.ClockIsOurs:
		return Param(sql.Operand, time.Now().UTC()).RightOf(sql.Clock, comparison)
	case operator == clause.BeforeNow || operator == clause.AfterNow:
		return Text(sql.Clock + comparison + sql.Now)
	case c.Counter != nil && given == nil:
		return Text(t.orZero(c) + comparison + "0")
	case c.Counter != nil && (operator == clause.Is || operator == clause.IsNot):
		return Param(sql.Same, given).RightOf(t.orZero(c), comparison)
	case c.Counter != nil:
		return Param(sql.Operand, given).RightOf(t.orZero(c), comparison)
	case operator == clause.Is && given == nil:
		return Text(sql.Quoted + " IS NULL")
	case operator == clause.Is:
		return Param(sql.Equals, given)
	case operator == clause.IsNot:
		return t.Compares(c, clause.Is, given).Following("(").Then(Text(") IS NOT TRUE"))
	case given == nil:
		return Text("FALSE")
	default:
		return Param(sql.Operand, given).RightOf(sql.Ordered, comparison)
	}
}

// limit returns a number as something to compare c with.
func (t *Table) limit(c *table.Column, n *big.Rat) Expr {
	switch whole := n.Num(); {
	case !c.IsInteger():
		return t.exactly(n)
	case whole.IsInt64():
		return Param(t.SQL(c).Operand, whole.Int64())
	default:
		return Param(engine.Around{}, whole.Uint64())
	}
}

// exactly returns a number as something to compute with, which no engine takes for a float.
func (t *Table) exactly(n *big.Rat) Expr {
	return Param(t.Syntax.Exact(value.Decimals(n)), value.DecimalText(n))
}
