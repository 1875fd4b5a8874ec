package repo

import (
	"database/sql/driver"
	"strconv"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
)

// A change sets a column to a value, or adds to it.
type change struct {
	column *column
	value  driver.Value
	adds   bool
	delta  int64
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
	for i := range len(changes) + 1 {
		ch := change{column: p.version, adds: true, delta: 1}
		if i < len(changes) {
			ch = changes[i]
		} else if p.version == nil {
			break
		}
		cell, column := &next.Cells[ch.column.index], columns[ch.column.index]
		value, known := ch.appliedTo(*cell)
		if !known {
			return next, false, nil
		}
		if err := p.checkValue(ch.column, value, key); err != nil {
			return next, true, err
		}
		if *cell, known = columnStores(column, value, *cell); !known {
			return next, false, nil
		}
	}
	return next, true, nil
}

// appliedTo returns the value that a column would be given.
func (ch change) appliedTo(cell driver.Value) (_ driver.Value, known bool) {
	if !ch.adds {
		return ch.value, true
	}
	n, known := cell.(int64)
	if digits, isText := cell.([]byte); isText { // As older MySQL drivers give it, with interpolateParams.
		parsed, err := strconv.ParseInt(string(digits), 10, 64)
		n, known = parsed, err == nil
	}
	sum := n + ch.delta
	return sum, (known || cell == nil) && (sum > n) == (ch.delta > 0)
}

func columnStores(c engine.ColumnShape, value, now driver.Value) (_ driver.Value, certain bool) {
	if c.Checked || c.Keyed || c.Storage.Kind == "" {
		return nil, false
	}
	if value == nil {
		return nil, c.Nullable
	}
	return stores(c.Storage, value, now)
}
