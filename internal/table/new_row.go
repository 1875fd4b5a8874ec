package table

import (
	"math/rand/v2"
	"reflect"
	"slices"

	"github.com/sqlock/sqlock/internal/value"
)

// A NewRow is a row to insert.
type NewRow struct {
	// Values has a value for each column, unless IsAbsent says otherwise.
	Values []any
	// Key is meaningful only where its values are not absent.
	Key Key
	// model has the fields that were given.
	model any
}

type absent struct{}

// IsAbsent reports whether a new row leaves this value to the server.
func IsAbsent(given any) bool { return given == absent{} }

// Leaves reports whether the row leaves a column to the server.
func (row NewRow) Leaves(c *Column) bool { return IsAbsent(row.Values[c.Index]) }

// AsksForNumber reports whether the row leaves a column to be numbered, or gives it 0, which MySQL may take for the same.
func (row NewRow) AsksForNumber(c *Column) bool {
	return c.AutoIncrement && (row.Leaves(c) || row.Values[c.Index] == int64(0))
}

// NewRow converts fields, which are in the order of the columns, and nil for those left to the server.
func (t *Table) NewRow(fields []any) (row NewRow, err error) {
	fields = slices.Clone(fields)
	model := t.Model.New()
	own := t.Model.Fields(model)
	for i, c := range t.Columns {
		switch {
		case c == t.Version && !c.HasDefault:
			fields[i] = int64(1)
		case fields[i] == nil || reflect.ValueOf(fields[i]).IsNil():
			fields[i] = absent{}
		default:
			Copy(own[i], fields[i])
			if fields[i], err = c.Encode(fields[i]); err != nil {
				return row, err
			}
			if fields[i] == nil && c.Habits().NullAsksForNumber {
				fields[i] = absent{}
			}
		}
	}
	row = NewRow{Values: fields, Key: Key{Pointer: t.Model.KeyOf(model), Values: Pick(fields, t.Key)}, model: model}
	if hasFreshKey := t.freshKey != nil && row.Leaves(t.freshKey); t.reusedKeys && !hasFreshKey {
		row.Values[t.Version.Index] = 1 + rand.Int64N(firstVersions)
	}
	return row, nil
}

// firstVersions is how many versions a row with a reused key can start at. It leaves a 32-bit column room for a billion writes.
const firstVersions = 1 << 30

// NewRows converts the fields of n new rows, and checks each row.
func (t *Table) NewRows(n int, fields func(i int) []any) (rows []NewRow, err error) {
	rows = make([]NewRow, n)
	for i := range rows {
		if rows[i], err = t.NewRow(fields(i)); err != nil {
			return nil, err
		}
		if err := t.CheckNewRow(rows[i]); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// CheckNewRow tests a new row against the table's limits and relations.
func (t *Table) CheckNewRow(row NewRow) error {
	for i, c := range t.Columns {
		if row.Leaves(c) {
			continue
		}
		if err := t.checkValue(c, row.Values[i], row.Key); err != nil {
			return err
		}
	}
	// The generator allows a related column only a constant default.
	valueOf := func(c *Column) any {
		if row.Leaves(c) {
			return c.Constant
		}
		return row.Values[c.Index]
	}
	for _, r := range t.Relations {
		if holds, _ := r.holdsIn(valueOf); !holds {
			return t.failed(r.counter.Label, row.Key)
		}
	}
	return nil
}

// KeyedBy returns a new row with a further key in place of the table's own.
func (t *Table) KeyedBy(by *FurtherKey, row NewRow) NewRow {
	row.Key = Key{By: by, Pointer: reflect.New(by.goType).Interface(), Values: Pick(row.Values, by.Columns)}
	fields := t.Model.Fields(row.model)
	for i, part := range by.fields(row.Key.Pointer) {
		Copy(part, fields[by.Columns[i].Index])
	}
	return row
}

// Overwriting returns the changes that give each column what an insert would, but keep what the server computed for the first one.
func (t *Table) Overwriting(row NewRow, computesDefault func(*Column) bool) (changes []Change) {
	for i, c := range t.Columns {
		switch {
		case c.Fixed != "" || slices.ContainsFunc(t.ColumnsOf(row.Key), func(part *Column) bool { return part.Index == i }):
		case !row.Leaves(c):
			changes = append(changes, Change{Column: c, Value: row.Values[i]})
		case c.AutoIncrement || c.Identifies || computesDefault(c):
		case c.Related:
			changes = append(changes, Change{Column: c, Value: c.constant()})
		default:
			changes = append(changes, Change{Column: c, Kind: SetDefault})
		}
	}
	return changes
}

// constant returns the column's Constant as a value to send.
func (c *Column) constant() any {
	if n, isNumber := value.NumberOf(c.Constant); isNumber && c.IsInteger() && n.Num().IsInt64() {
		return n.Num().Int64()
	}
	return c.Constant
}
