package repo

import (
	"database/sql/driver"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
)

// A change sets a column to a value, or adds to it.
type change struct {
	column *column
	value  driver.Value
	adds   bool
	delta  amount
	// byClock is set if the value is the server's time.
	byClock bool
}

// with returns w with these changes, and the checks of their bounds.
func (p *plan) with(w write, changes []change) write {
	for _, ch := range changes {
		if ch.adds {
			p.add(&w, ch.column, ch.delta)
		} else {
			p.assign(&w, ch.column, ch.value)
		}
	}
	return w
}

// foresee returns the row that these changes would leave, or their refusal. It is
// certain only if the server would store each value as it is, and check nothing.
func (p *plan) foresee(columns shape, key rowKey, row record.Row, changes []change) (next record.Row, certain bool, refusal error) {
	next = row.Clone()
	for _, ch := range changes {
		if certain, refusal = p.foreseeChange(columns, key, next, ch); !certain || refusal != nil {
			return next, certain, refusal
		}
	}
	certain, refusal = p.foreseeRelations(key, next, changes)
	if certain && refusal == nil && p.version != nil {
		certain, refusal = p.foreseeChange(columns, key, next, change{column: p.version, adds: true, delta: amount{whole: 1}})
	}
	return next, certain, refusal
}

// foreseesWrites reports whether a write should try to work out the row that it leaves. That
// is so if UPDATE cannot return the row, and nothing but the call's own changes can alter it.
func (p *plan) foreseesWrites() bool {
	changesUnasked := func(c *column) bool { return c.OnUpdate || c.OnWrite != "" }
	return !p.engine.UpdateReturns && p.noTriggers && !slices.ContainsFunc(p.columns, changesUnasked)
}

// foreseen returns the row that a write about to be sent will leave. It returns nil
// unless the server is certain to accept the write as it is.
func (p *plan) foreseen(columns shape, key rowKey, row record.Row, changes []change) *record.Row {
	next, certain, refusal := p.foresee(columns, key, row, changes)
	if !certain || refusal != nil {
		return nil
	}
	return &next
}

// foreseeChange makes one change to the cells of next.
func (p *plan) foreseeChange(columns shape, key rowKey, next record.Row, ch change) (certain bool, refusal error) {
	cell := &next.Cells[ch.column.index]
	value, known := ch.appliedTo(*cell)
	if !known {
		return false, nil
	}
	if err := p.checkValue(ch.column, value, key); err != nil {
		return true, err
	}
	*cell, certain = columnStores(columns[ch.column.index], value, *cell)
	return certain, nil
}

// appliedTo returns the value that a column would be given.
func (ch change) appliedTo(cell driver.Value) (_ driver.Value, known bool) {
	if !ch.adds {
		return ch.value, true
	}
	if ch.delta.isDecimal {
		if units, ok := ch.column.units(cell); ok && ch.delta.large == nil {
			return unitsText(units+ch.delta.whole, ch.delta.scale), true
		}
		old, isNumber := numberOf(cell)
		if !isNumber {
			return nil, false
		}
		if ch.column.unit != nil {
			return decimalText(old.Add(old, ch.delta.number())), true
		}
		// If the column has no scale, a sum keeps the decimals of its terms. pgx does not report how many decimals a zero has.
		_, fraction, _ := strings.Cut(cellText(cell), ".")
		known := old.Sign() != 0 || ch.column.types == nil
		return old.Add(old, ch.delta.number()).FloatString(max(len(fraction), decimals(ch.delta.number()))), known
	}
	n, known := cell.(int64)
	sum := n + ch.delta.whole
	return sum, (known || cell == nil) && (sum > n) == (ch.delta.whole > 0)
}

func columnStores(c engine.ColumnShape, value, now driver.Value) (_ driver.Value, certain bool) {
	if c.Checked || c.Keyed || c.Storage.Kind == "" {
		return nil, false
	}
	if value == nil {
		return nil, c.Nullable
	}
	if c.Bounds != nil && !withinBounds(c, value) {
		return nil, false // The error has to be the server's.
	}
	return stores(c.Storage, value, now)
}

func withinBounds(c engine.ColumnShape, value driver.Value) bool {
	if units, ok := unitsOf(value, c.Storage.Scale); ok {
		return c.AllowedUnits.Has(units)
	}
	n, isNumber := numberOf(value)
	return isNumber && c.Allows(n)
}
