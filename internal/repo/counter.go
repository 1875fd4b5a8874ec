package repo

import (
	"context"
	"fmt"
	"math/big"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/txn"
)

// Add adds delta to a counter, and stores its new value in the integer that value points to.
func (t Table) Add(ctx context.Context, key any, counter string, delta int64, options *Options, value any) error {
	p := t.plan
	k, err := p.keyAt(key)
	if err != nil {
		return err
	}
	column := p.column(counter)
	changes := []change{{column: column, adds: true, delta: delta}}
	// Only the counter is read, since sqlc's field for it may be narrower than the column.
	keep := func(row record.Row) error { return column.scanInteger(row.Cells[column.index], value) }
	c := t.call("Add", options, func(ctx context.Context, scope *txn.Scope) error {
		return p.update(ctx, scope, p.with(write{key: k}, changes), keep)
	})
	if !p.combines(ctx, c) {
		return result(value, p.runWrite(ctx, c, k))
	}
	j := &job{key: k, edit: func(record.Row) ([]change, error) { return changes, nil }, keep: keep}
	turn, served, err := p.awaitTurn(ctx, c, &p.queues.edits, k, j)
	if served {
		return result(value, err)
	}
	defer turn.End()
	return result(value, c.run(ctx))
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
	return big.NewInt(c.integers.Lowest), new(big.Int).SetUint64(c.integers.Highest)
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
	return &sqlock.ConditionError{Table: p.name, Key: key.typed(), Column: c.Label}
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
			holds = c.operand(l.value.Int64()).following(c.orZero() + l.operator())
		default:
			holds = bound(c.orZero()+l.operator(), l.value.Uint64(), "")
		}
		w.checks = append(w.checks, check{holds: holds, refuse: func(refusal) error { return l.err() }})
	}
}

// plainlyAllows spares most values the big numbers.
func (c *column) plainlyAllows(n int64) bool {
	b := c.counter
	return c.integers.Has(n) && (b == nil || (!b.HasMin || n >= b.Min) && (!b.HasMax || n <= b.Max))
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
	case backend.Opaque:
		if c.counter == nil {
			return nil
		}
		return fmt.Errorf("sqlock: %s: the bounds of %s cannot be checked on a %T; give it an Int64Value method", p.name, c.Label, value.Value)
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
