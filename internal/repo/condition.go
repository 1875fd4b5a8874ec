package repo

import (
	"fmt"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/clause"
)

// maxAlternatives bounds the conditions in one Any or In.
const maxAlternatives = 10_000

// checkFor turns a condition into a check. onVersion is set if its failure means that the row is stale.
func (p *plan) checkFor(item *clause.Clause) (_ check, onVersion bool, _ error) {
	if item != nil && item.Operator == clause.Any {
		return p.checkForAny(item)
	}
	c, err := p.columnOf(item)
	if err != nil {
		return check{}, false, err
	}
	if item.Operator == clause.BeforeNow || item.Operator == clause.AfterNow {
		holds := text(c.quoted + comparisons[item.Operator] + p.engine.Syntax.Now)
		return check{holds: holds, refuse: p.refusalBy(c.Label), readsClock: true}, false, p.requireTime(c)
	}
	convert := c.value
	if item.Operator == clause.AtLeast || item.Operator == clause.AtMost {
		convert = c.boundary
	}
	value, err := convert(item.Value)
	if err != nil {
		return check{}, false, err
	}
	if c == p.version {
		version, err := p.compareVersion(comparisons[item.Operator], value)
		return version, true, err
	}
	return check{holds: p.condition(c, item.Operator, value), refuse: p.refusalBy(c.Label)}, false, nil
}

func (p *plan) refusalBy(label string) func(refusal) error {
	return func(r refusal) error { return &sqlock.ConditionError{Table: p.name, Key: r.key.typed(), Column: label} }
}

// checkForAny turns an Any into a check. If the check fails, its error is that of the
// first condition that is not on the version, or else that of the first condition.
func (p *plan) checkForAny(item *clause.Clause) (all check, onVersion bool, _ error) {
	if n := item.Count(); n > maxAlternatives {
		return all, false, fmt.Errorf("sqlock: %s: Any and In take at most %d conditions or values, not %d", p.name, maxAlternatives, n)
	}
	all = check{holds: text("(FALSE"), refuse: p.refusalBy(item.Column)}
	for i, alternative := range item.Alternatives {
		one, isVersion, err := p.checkFor(alternative)
		if err != nil {
			return all, false, err
		}
		if i == 0 || onVersion && !isVersion {
			all.refuse, onVersion = one.refuse, isVersion
		}
		all.holds.rest = append(all.holds.rest, one.holds.following(" OR "))
		all.readsClock = all.readsClock || one.readsClock
	}
	all.holds.rest = append(all.holds.rest, text(")"))
	return all, onVersion, nil
}

func (p *plan) columnOf(item *clause.Clause) (c *column, _ error) {
	if item != nil {
		c = p.column(item.Column)
	}
	if c == nil || item.Operator == clause.Add && !c.isInteger() {
		return nil, fmt.Errorf("sqlock: %s: a clause is empty or fits no column; make it from the generated Columns", p.name)
	}
	return c, nil
}

// requireTime returns an error unless c is a time.
func (p *plan) requireTime(c *column) error {
	if c.Type.IsTime() {
		return nil
	}
	return fmt.Errorf("sqlock: %s: %s is not a time, so ToNow, BeforeNow and AfterNow do not apply to it", p.name, c.Label)
}

var comparisons = map[clause.Operator]string{
	clause.Is: " = ", clause.IsNot: " <> ", clause.AtLeast: " >= ", clause.AtMost: " <= ", clause.BeforeNow: " < ", clause.AfterNow: " > ",
}

func (p *plan) condition(c *column, operator clause.Operator, value any) expr {
	switch {
	case c.counter != nil && value == nil:
		return text(c.orZero() + comparisons[operator] + "0")
	case c.counter != nil && (operator == clause.Is || operator == clause.IsNot):
		return around(c.sql.Same, value).following(c.orZero() + comparisons[operator])
	case c.counter != nil:
		return c.operand(value).following(c.orZero() + comparisons[operator])
	case operator == clause.Is && value == nil:
		return text(c.quoted + " IS NULL")
	case operator == clause.Is:
		return c.equals(value)
	case operator == clause.IsNot:
		is := p.condition(c, clause.Is, value).following("(")
		is.after += ") IS NOT TRUE"
		return is
	case value == nil:
		return text("FALSE")
	}
	return c.operand(value).following(c.quoted + comparisons[operator])
}
