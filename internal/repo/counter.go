package repo

import (
	"context"
	"fmt"
	"math/big"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
)

// Add adds delta to an integer counter, and stores its new value in the integer that value points to.
func (t Table) Add(ctx context.Context, key any, counter string, delta int64, value any) error {
	k, err := t.keyAt(key)
	if err != nil {
		return err
	}
	c := t.plan.column(counter)
	// Only the counter is read, since sqlc's field for it may be narrower than the column.
	keep := func(row record.Row) error { return c.scanInteger(row.Cells[c.index], value) }
	return result(value, t.add(ctx, k, change{column: c, adds: true, delta: amount{whole: delta}}, keep))
}

// AddDecimal is Add for a decimal counter. delta and value point to values of its field's type.
func (t Table) AddDecimal(ctx context.Context, key any, counter string, delta, value any) error {
	k, err := t.keyAt(key)
	if err != nil {
		return err
	}
	c := t.plan.column(counter)
	exact, err := t.plan.decimalAmount(c, delta)
	if err != nil {
		return err
	}
	keep := func(row record.Row) error {
		reset(value)
		return row.ScanCell(c.index, value)
	}
	return result(value, t.add(ctx, k, change{column: c, adds: true, delta: exact}, keep))
}

func (t Table) add(ctx context.Context, key rowKey, ch change, keep func(record.Row) error) error {
	p, changes := t.plan, []change{ch}
	c := t.updateCall(ctx, "Add", p.with(write{key: key}, changes), keep)
	if !p.combines(ctx, c) {
		return p.runWrite(ctx, c, key)
	}
	j := &job{key: key, edit: func(record.Row) ([]change, error) { return changes, nil }, keep: keep}
	turn, served, err := p.awaitTurn(ctx, c, &p.queues.edits, key, j)
	if served {
		return err
	}
	defer turn.End()
	return c.run(ctx)
}

// decimalAmount refuses a delta that the server would round, since money would appear or vanish.
func (p *plan) decimalAmount(c *column, field any) (amount, error) {
	if c.Type != engine.Decimal || c.counter == nil {
		return amount{}, fmt.Errorf("sqlock: %s: %s is not a decimal counter", p.name, c.Label)
	}
	value, err := c.value(field)
	if err != nil {
		return amount{}, err
	}
	n, isNumber := numberOf(value)
	switch {
	case value == nil:
		return amount{}, fmt.Errorf("sqlock: %s: the delta for %s is NULL", p.name, c.Label)
	case !isNumber:
		return amount{}, p.refuseNonNumber(c, value)
	case c.rounded(n).Cmp(n) != 0:
		return amount{}, fmt.Errorf("sqlock: %s: the delta has more decimals than %s keeps, which counts in steps of %s; round it first", p.name, c.Label, decimalText(c.unit))
	}
	return amount{decimal: n}, nil
}

// add moves each limit by delta and tests the old value against it. The server
// then never computes a sum that does not fit, which it might clamp in silence.
func (p *plan) add(w *write, c *column, delta amount) {
	sum := p.plus(c, delta)
	for _, l := range p.limits(c) {
		l.value = new(big.Rat).Sub(l.value, delta.number())
		holds, needed := p.within(c, l)
		if !needed {
			continue
		}
		w.checks = append(w.checks, check{holds: holds, refuse: func(r refusal) error { return l.err(r.key) }})
		if !holds.hasValue { // No value passes, and the delta itself may be more than the server can read.
			w.set = append(w.set, text(c.quoted+" = "+c.quoted))
			return
		}
	}
	w.set = append(w.set, sum.following(c.quoted+" = "))
	w.changes = append(w.changes, change{column: c, adds: true, delta: delta})
}

// plus is a column with delta added to it.
func (p *plan) plus(c *column, delta amount) expr {
	if delta.decimal != nil {
		return p.exactly(delta.decimal).following(c.orZero() + " + ")
	}
	return around(p.engine.Syntax.Delta, delta.whole).following(c.orZero() + " + ")
}
