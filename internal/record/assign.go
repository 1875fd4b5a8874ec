package record

import (
	"bytes"
	"cmp"
	"database/sql"
	"database/sql/driver"
	"errors"
	"sync"
)

// Unshared returns a cell that shares no memory with this one.
func Unshared(cell driver.Value) driver.Value {
	if data, ok := cell.([]byte); ok {
		return bytes.Clone(data)
	}
	return cell
}

// Assign scans one cell. It takes a short cut for the usual targets, and leaves the rest to database/sql.
func Assign(target any, cell driver.Value) error {
	switch target := target.(type) {
	case sql.Scanner:
		return target.Scan(Unshared(cell))
	case *int64:
		if n, ok := cell.(int64); ok {
			*target = n
			return nil
		}
	case *string:
		switch text := cell.(type) {
		case string:
			*target = text
			return nil
		case []byte:
			*target = string(text)
			return nil
		}
	}
	c := converters.Get().(*converter)
	err := c.assign(target, Unshared(cell))
	converters.Put(c) // Not deferred: after a panic its rows stay locked.
	return err
}

// A converter is an endless result of one column, in memory. It lends the rules of
// sql.Rows.Scan, which database/sql does not export.
type converter struct {
	rows *sql.Rows
	cell driver.Value
}

var converters = sync.Pool{New: func() any {
	c := new(converter)
	c.rows, _ = SQLRows(c) // It cannot fail.
	return c
}}

func (c *converter) assign(target any, cell driver.Value) error {
	c.cell = cell
	c.rows.Next()
	err := c.rows.Scan(target)
	return cmp.Or(errors.Unwrap(err), err) // Its wrapping names the wrong column.
}

func (c *converter) Columns() []string { return []string{""} }
func (c *converter) Close() error      { return nil }

func (c *converter) Next(dest []driver.Value) error {
	dest[0] = c.cell
	return nil
}
