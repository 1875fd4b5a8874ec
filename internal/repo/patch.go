package repo

import (
	"context"
	"fmt"
	"slices"

	"github.com/sqlock/sqlock/internal/clause"
	"github.com/sqlock/sqlock/internal/txn"
)

// Patch makes changes to a row if conditions hold.
func (t Table) Patch(ctx context.Context, key any, clauses []*clause.Clause, row any) error {
	p := t.plan
	w, err := p.conditionalWriteAt(key, clauses)
	if err != nil {
		return err
	}
	return result(row, t.writeWithVersion(ctx, "Patch", w.key, func(ctx context.Context, scope *txn.Scope) error {
		return p.update(ctx, scope, w, p.into(row))
	}))
}

// DeleteByKey removes a row if conditions hold.
func (t Table) DeleteByKey(ctx context.Context, key any, conditions []*clause.Clause) error {
	w, err := t.plan.conditionalWriteAt(key, conditions)
	if err != nil {
		return err
	}
	return t.writeWithVersion(ctx, "DeleteByKey", w.key, func(ctx context.Context, scope *txn.Scope) error {
		return t.plan.delete(ctx, scope, w)
	})
}

func (p *plan) conditionalWriteAt(key any, clauses []*clause.Clause) (write, error) {
	k, err := p.keyAt(key)
	if err != nil {
		return write{}, err
	}
	return p.conditionalWrite(k, clauses)
}

// conditionalWrite orders the checks: the version, the other conditions, then the bounds.
func (p *plan) conditionalWrite(key rowKey, clauses []*clause.Clause) (write, error) {
	w := write{key: key}
	var onVersion, conditions []check
	var changed []*column
	for _, item := range clauses {
		c, value, err := p.resolve(item)
		if err != nil {
			return w, err
		}
		switch isChange := item.Operator == clause.To || item.Operator == clause.Add; {
		case !isChange && c == p.version:
			version, err := p.compareVersion(comparisons[item.Operator], value)
			if err != nil {
				return w, err
			}
			onVersion = append(onVersion, version)
		case !isChange:
			conditions = append(conditions, check{
				holds:  p.condition(c, item.Operator, value),
				refuse: func(refusal) error { return p.conditionFailed(c, key) },
			})
		case c.fixed != "":
			return w, p.cannotChange(c)
		case slices.Contains(changed, c):
			return w, fmt.Errorf("sqlock: %s: two changes to %s; make them one", p.name, c.Label)
		case item.Operator == clause.Add:
			changed = append(changed, c)
			p.add(&w, c, item.Delta)
		default:
			changed = append(changed, c)
			p.assign(&w, c, value)
		}
	}
	w.checks = slices.Concat(onVersion, conditions, w.checks)
	return w, nil
}

func (p *plan) resolve(item *clause.Clause) (c *column, value any, err error) {
	if item != nil {
		c = p.column(item.Column)
	}
	switch {
	case c == nil || item.Operator == clause.Add && !c.isInteger():
		return nil, nil, fmt.Errorf("sqlock: %s: a clause is empty or fits no column; make it from the generated Columns", p.name)
	case item.Operator != clause.Add:
		value, err = c.value(item.Value)
	}
	return c, value, err
}

var comparisons = map[clause.Operator]string{clause.Is: " = ", clause.IsNot: " <> ", clause.AtLeast: " >= ", clause.AtMost: " <= "}

func (p *plan) condition(c *column, operator clause.Operator, value any) expr {
	switch {
	case c.counter != nil && value == nil:
		return text(c.orZero() + comparisons[operator] + "0")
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
