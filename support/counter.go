package support

import (
	"context"
	"math/big"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/relay"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/retry"
)

// Add adds delta to a counter of r, and returns its new value.
func Add[N, R, K any](ctx context.Context, r Repository[R, K], key K, counter string, delta int64, opts []retry.Option) (value N, err error) {
	k, err := r.key(key)
	if err != nil {
		return value, err
	}
	c := r.plan.column(counter)
	changes := []change{{column: c, adds: true, delta: delta}}
	// Only the counter is read, since sqlc's field for it may be narrower than the column.
	keep := func(row relay.Row) (err error) {
		value, err = integer[N](c, row.Cells[c.index])
		return err
	}
	add := func(ctx context.Context, scope *txn.Scope) error {
		return r.plan.update(ctx, scope, r.plan.with(write{key: k}, changes), keep)
	}
	if !r.open.combines(ctx, r.binding, opts) {
		return result(&value, r.runWrite(ctx, "Add", k, opts, add))
	}
	j := &job{key: k, edit: func(relay.Row) ([]change, error) { return changes, nil }, keep: keep}
	return result(&value, r.open.inTurn(ctx, r.binding, &r.open.queues.edits, k, opts, j, func(*turn) error {
		return r.run(ctx, "Add", opts, add)
	}))
}

// A limit is a lowest or highest value, and the error for passing it.
type limit struct {
	value *big.Int
	// side is -1 for a lowest value and 1 for a highest.
	side int
	err  func() error
}

func (l limit) excludes(n *big.Int) bool { return n.Cmp(l.value) == l.side }

// operator is SQL's comparison for a value that is within the limit.
func (l limit) operator() string {
	if l.side < 0 {
		return " >= "
	}
	return " <= "
}

func (c *column) typeRange() (lowest, highest *big.Int) {
	r := integerRanges[c.Type]
	return big.NewInt(r.lowest), new(big.Int).SetUint64(r.highest)
}

// limits returns an integer column's bounds, and then its range.
func (p *plan) limits(c *column, key rowKey) (limits []limit) {
	refused := func() error { return p.conditionFailed(c, key) }
	if c.counter != nil && c.counter.HasMin {
		limits = append(limits, limit{big.NewInt(c.counter.Min), -1, refused})
	}
	if c.counter != nil && c.counter.HasMax {
		limits = append(limits, limit{big.NewInt(c.counter.Max), 1, refused})
	}
	lowest, highest := c.typeRange()
	overflow := func() error { return p.overflow(c) }
	return append(limits, limit{lowest, -1, overflow}, limit{highest, 1, overflow})
}

func (p *plan) conditionFailed(c *column, key rowKey) error {
	return &sqlock.ConditionError{Table: p.name, Key: key.typed, Column: c.label}
}

// add moves each limit by delta and tests the old value against it. The server
// then never computes a sum that does not fit, which it might clamp in silence.
func (p *plan) add(w *write, c *column, delta int64) {
	w.set = append(w.set, p.plus(c, delta).following(c.quoted+" = "))
	w.changes = append(w.changes, change{column: c, adds: true, delta: delta})
	lowest, highest := c.typeRange()
	for _, l := range p.limits(c, w.key) {
		l.value.Sub(l.value, big.NewInt(delta))
		var holds expr
		switch low, high := l.excludes(lowest), l.excludes(highest); {
		case !low && !high:
			continue
		case low && high:
			holds = text("FALSE")
		case l.value.IsInt64():
			holds = p.operand(c, l.value.Int64()).following(c.orZero() + l.operator())
		default:
			holds = bound(c.orZero()+l.operator(), l.value.Uint64(), "")
		}
		w.checks = append(w.checks, check{holds: holds, refuse: func(refusal) error { return l.err() }})
	}
}

// plainlyAllows spares most values the big numbers.
func (c *column) plainlyAllows(n int64) bool {
	r, b := integerRanges[c.Type], c.counter
	return n >= r.lowest && (n < 0 || uint64(n) <= r.highest) && (b == nil || (!b.HasMin || n >= b.Min) && (!b.HasMax || n <= b.Max))
}

// checkValue tests a value that is about to be stored against c's limits.
func (p *plan) checkValue(c *column, value any, key rowKey) error {
	if !c.isInteger() {
		return nil
	}
	if small, ok := value.(int64); ok && c.plainlyAllows(small) {
		return nil
	}
	n := new(big.Int)
	switch value := value.(type) {
	case int64:
		n.SetInt64(value)
	case uint64:
		n.SetUint64(value)
	case string: // Some overrides send numbers as text.
		if _, ok := n.SetString(value, 10); !ok {
			return nil
		}
	case nil:
	default:
		return nil
	}
	for _, l := range p.limits(c, key) {
		if l.excludes(n) {
			return l.err()
		}
	}
	return nil
}
