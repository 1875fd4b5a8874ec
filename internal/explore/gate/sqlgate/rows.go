package sqlgate

import (
	"bytes"
	"cmp"
	"database/sql/driver"
	"errors"
	"io"
	"reflect"
)

// rows are a query's results in memory. A step reads them all, since a server may still be taking locks while it sends them.
type rows struct {
	// sets begins with the current one.
	sets []resultSet
	// err follows the last row of the last set.
	err error
}

type resultSet struct {
	names   []string
	columns []column
	rows    [][]driver.Value
}

// A column has the answers to a sql.ColumnType's questions.
type column struct {
	scanType                           reflect.Type
	typeName                           string
	length, precision, scale           int64
	nullable                           bool
	hasLength, hasPrecision, knowsNull bool
}

func readAll(from driver.Rows, err error) (*rows, error) {
	if err != nil {
		return nil, err
	}
	all := new(rows)
	for more := true; more && all.err == nil; {
		var set resultSet
		set, all.err = readSet(from)
		all.sets = append(all.sets, set)
		several, ok := from.(driver.RowsNextResultSet)
		if more = all.err == nil && ok && several.HasNextResultSet(); more {
			if err := several.NextResultSet(); errors.Is(err, io.EOF) {
				more = false
			} else {
				all.err = err
			}
		}
	}
	all.err = cmp.Or(all.err, from.Close())
	return all, nil
}

func readSet(from driver.Rows) (resultSet, error) {
	set := resultSet{names: from.Columns()}
	for i := range set.names {
		set.columns = append(set.columns, describe(from, i))
	}
	// Some drivers rely on getting the same slice each time.
	next := make([]driver.Value, len(set.names))
	for {
		if err := from.Next(next); errors.Is(err, io.EOF) {
			return set, nil
		} else if err != nil {
			return set, err
		}
		row := make([]driver.Value, len(next))
		for i, cell := range next {
			row[i] = owned(cell)
		}
		set.rows = append(set.rows, row)
	}
}

// owned copies bytes that their owner may use again.
func owned(cell driver.Value) driver.Value {
	if borrowed, ok := cell.([]byte); ok {
		return bytes.Clone(borrowed)
	}
	return cell
}

func describe(from driver.Rows, i int) column {
	c := column{scanType: reflect.TypeFor[any]()}
	if r, ok := from.(driver.RowsColumnTypeScanType); ok {
		c.scanType = r.ColumnTypeScanType(i)
	}
	if r, ok := from.(driver.RowsColumnTypeDatabaseTypeName); ok {
		c.typeName = r.ColumnTypeDatabaseTypeName(i)
	}
	if r, ok := from.(driver.RowsColumnTypeLength); ok {
		c.length, c.hasLength = r.ColumnTypeLength(i)
	}
	if r, ok := from.(driver.RowsColumnTypePrecisionScale); ok {
		c.precision, c.scale, c.hasPrecision = r.ColumnTypePrecisionScale(i)
	}
	if r, ok := from.(driver.RowsColumnTypeNullable); ok {
		c.nullable, c.knowsNull = r.ColumnTypeNullable(i)
	}
	return c
}

func (r *rows) Columns() []string { return r.sets[0].names }

func (r *rows) Close() error { return r.err }

func (r *rows) Next(into []driver.Value) error {
	set := &r.sets[0]
	switch {
	case len(set.rows) > 0:
		copy(into, set.rows[0])
		set.rows = set.rows[1:]
		return nil
	case r.HasNextResultSet():
		return io.EOF
	}
	return cmp.Or(r.err, io.EOF)
}

func (r *rows) HasNextResultSet() bool { return len(r.sets) > 1 }

func (r *rows) NextResultSet() error {
	if !r.HasNextResultSet() {
		return cmp.Or(r.err, io.EOF)
	}
	r.sets = r.sets[1:]
	return nil
}

func (r *rows) column(i int) column { return r.sets[0].columns[i] }

func (r *rows) ColumnTypeScanType(i int) reflect.Type   { return r.column(i).scanType }
func (r *rows) ColumnTypeDatabaseTypeName(i int) string { return r.column(i).typeName }
func (r *rows) ColumnTypeLength(i int) (int64, bool) {
	return r.column(i).length, r.column(i).hasLength
}
func (r *rows) ColumnTypeNullable(i int) (nullable, ok bool) {
	return r.column(i).nullable, r.column(i).knowsNull
}

func (r *rows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	c := r.column(i)
	return c.precision, c.scale, c.hasPrecision
}
