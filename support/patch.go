package support

import (
	"context"
	"fmt"
	"slices"

	"github.com/sqlock/sqlock/internal/clause"
	"github.com/sqlock/sqlock/internal/handle"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/optlock"
)

// Patch makes changes to a row if conditions hold.
func (r Repository[R, K]) Patch(ctx context.Context, key K, clauses []optlock.Clause[R]) (row R, err error) {
	w, err := r.conditionalWrite(key, unwrapClauses(clauses))
	if err != nil {
		return row, err
	}
	return result(&row, r.runWithVersion(ctx, "Patch", w.key, func(ctx context.Context, scope *txn.Scope) error {
		return r.plan.update(ctx, scope, w, r.into(&row))
	}))
}

// DeleteByKey removes a row if conditions hold.
func (r Repository[R, K]) DeleteByKey(ctx context.Context, key K, conditions []optlock.Condition[R]) error {
	w, err := r.conditionalWrite(key, unwrapClauses(conditions))
	if err != nil {
		return err
	}
	return r.runWithVersion(ctx, "DeleteByKey", w.key, func(ctx context.Context, scope *txn.Scope) error {
		return r.plan.delete(ctx, scope, w)
	})
}

func unwrapClauses[C handle.Holder[clause.Clause]](clauses []C) []*clause.Clause {
	inner := make([]*clause.Clause, len(clauses))
	for i, c := range clauses {
		if any(c) != nil {
			inner[i] = handle.Unwrap[clause.Clause](c)
		}
	}
	return inner
}

func (r Repository[R, K]) conditionalWrite(key K, clauses []*clause.Clause) (write, error) {
	k, err := r.key(key)
	if err != nil {
		return write{}, err
	}
	return r.plan.conditionalWrite(k, clauses)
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
			return w, fmt.Errorf("sqlock: %s: two changes to %s; make them one", p.name, c.label)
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
		return p.operand(c, value).following(c.orZero() + comparisons[operator])
	case operator == clause.Is && value == nil:
		return text(c.quoted + " IS NULL")
	case operator == clause.Is:
		return p.equals(c, value)
	case operator == clause.IsNot:
		is := p.condition(c, clause.Is, value).following("(")
		is.after += ") IS NOT TRUE"
		return is
	case value == nil:
		return text("FALSE")
	}
	return p.operand(c, value).following(c.quoted + comparisons[operator])
}
