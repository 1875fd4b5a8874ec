package table

import (
	"fmt"

	"github.com/sqlock/sqlock/internal/clause"
)

// maxAlternatives bounds the conditions in one Any or In.
const maxAlternatives = 10_000

// WriteFor turns a caller's clauses into a write. Conditions on the version come first.
func (t *Table) WriteFor(key Key, clauses []*clause.Clause) (Write, error) {
	w := Write{Key: key}
	var others []Condition
	for _, item := range clauses {
		if item != nil && item.Operator.Changes() {
			change, err := t.changeFor(item)
			if err != nil {
				return w, err
			}
			if w.Sets(change.Column) {
				return w, fmt.Errorf("sqlock: %s: two changes to %s; make them one", t.Name, item.Column)
			}
			w.Changes = append(w.Changes, change)
			continue
		}
		switch condition, err := t.conditionFor(item); {
		case err != nil:
			return w, err
		case condition.Refusal.Reason == Stale:
			w.Conditions = append(w.Conditions, condition)
		default:
			others = append(others, condition)
		}
	}
	w.Conditions = append(w.Conditions, others...)
	return w, nil
}

func (t *Table) changeFor(item *clause.Clause) (ch Change, err error) {
	if ch.Column, err = t.columnOf(item); err != nil {
		return ch, err
	}
	switch c := ch.Column; {
	case c.Fixed != "":
		err = t.cannotChange(c)
	case item.Operator == clause.Add:
		ch.Kind, ch.Delta.Whole = Add, item.Delta
	case item.Operator == clause.AddDecimal:
		ch.Kind = Add
		ch.Delta, err = t.decimalAmount(c, item.Value)
	case item.Operator == clause.ToNow:
		ch.Kind, ch.Value, err = SetNow, item.Delta, t.requireTime(c)
	default:
		ch.Value, err = c.Encode(item.Value)
	}
	return ch, err
}

func (t *Table) conditionFor(item *clause.Clause) (Condition, error) {
	if item != nil && item.Operator == clause.Any {
		return t.anyOf(item)
	}
	c, err := t.columnOf(item)
	if err != nil {
		return Condition{}, err
	}
	condition := Condition{Column: c, Operator: item.Operator, Refusal: Refusal{Label: c.Label}}
	switch item.Operator {
	case clause.BeforeNow, clause.AfterNow:
		return condition, t.requireTime(c)
	case clause.AtLeast, clause.AtMost:
		condition.Value, err = c.Boundary(item.Value)
	default:
		condition.Value, err = c.Encode(item.Value)
	}
	if err == nil && c == t.Version {
		return t.onVersion(item.Operator, condition.Value)
	}
	return condition, err
}

// anyOf gives an Any the refusal of its first condition that is not on the version, or else that of its first condition.
func (t *Table) anyOf(item *clause.Clause) (Condition, error) {
	all := Condition{Kind: AnyOf, Refusal: Refusal{Label: item.Column}}
	if n := item.Count(); n > maxAlternatives {
		return all, fmt.Errorf("sqlock: %s: Any and In take at most %d conditions or values, not %d", t.Name, maxAlternatives, n)
	}
	for i, alternative := range item.Alternatives {
		one, err := t.conditionFor(alternative)
		if err != nil {
			return all, err
		}
		if i == 0 || all.Refusal.Reason == Stale && one.Refusal.Reason != Stale {
			all.Refusal = one.Refusal
		}
		all.Alternatives = append(all.Alternatives, one)
	}
	return all, nil
}

func (t *Table) columnOf(item *clause.Clause) (c *Column, _ error) {
	if item != nil {
		c = t.Column(item.Column)
	}
	if c == nil || item.Operator == clause.Add && !c.IsInteger() {
		return nil, fmt.Errorf("sqlock: %s: a clause is empty or fits no column; make it from the generated Columns", t.Name)
	}
	return c, nil
}

// requireTime returns an error unless c is a time.
func (t *Table) requireTime(c *Column) error {
	if c.Type.IsTime() {
		return nil
	}
	return fmt.Errorf("sqlock: %s: %s is not a time, so ToNow, BeforeNow and AfterNow do not apply to it", t.Name, c.Label)
}
