package relay

import (
	"bytes"
	"cmp"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"
)

// A Row is one row of a result, as the driver gave it, held in memory.
//
// Scanners are users' code, and one that panics or stalls inside the real sql.Rows
// keeps its transaction from ever rolling back. So they only get to see a Row.
type Row struct {
	Columns []string
	Cells   []driver.Value
}

// All is the limit for reading every row.
const All = math.MaxInt

// ReadRows reads up to limit rows, and closes the result.
func ReadRows(rows *sql.Rows, limit int) ([]Row, error) {
	var all []Row
	columns, _ := rows.Columns() // It fails only on closed rows, and CloseRows reports why.
	cells, targets := make([]any, len(columns)), make([]any, len(columns))
	for i := range targets {
		targets[i] = &cells[i]
	}
	for len(all) < limit && rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, cmp.Or(CloseRows(rows), err)
		}
		row := Row{Columns: columns, Cells: make([]driver.Value, len(cells))}
		for i, cell := range cells {
			row.Cells[i] = cell
		}
		all = append(all, row)
	}
	return all, CloseRows(rows)
}

// ReadDriverRows is ReadRows for a result that comes straight from a driver.
func ReadDriverRows(rows driver.Rows, limit int) ([]Row, error) {
	var all []Row
	for columns := rows.Columns(); len(all) < limit; {
		row := Row{Columns: columns, Cells: make([]driver.Value, len(columns))}
		err := rows.Next(row.Cells)
		if err == io.EOF { //nolint:errorlint // A wrapped EOF is a broken connection, not the end of the rows.
			break
		}
		if err != nil {
			_ = rows.Close()
			return nil, err
		}
		for i, cell := range row.Cells {
			row.Cells[i] = unshared(cell) // The driver reuses its buffer.
		}
		all = append(all, row)
	}
	return all, rows.Close()
}

// Scan is sql.Rows.Scan. The targets share no memory with the row, so it can be scanned again.
func (r Row) Scan(targets ...any) error {
	if len(targets) != len(r.Cells) {
		return fmt.Errorf("sql: expected %d destination arguments in Scan, not %d", len(r.Cells), len(targets))
	}
	for i, target := range targets {
		if err := r.ScanCell(i, target); err != nil {
			return err
		}
	}
	return nil
}

// ScanCell is Scan for one column.
func (r Row) ScanCell(i int, target any) error {
	if err := assign(target, r.Cells[i]); err != nil {
		return fmt.Errorf("sql: Scan error on column index %d, name %q: %w", i, r.Columns[i], err)
	}
	return nil
}

func unshared(cell driver.Value) driver.Value {
	if data, ok := cell.([]byte); ok {
		return bytes.Clone(data)
	}
	return cell
}

// assign takes a short cut for the usual targets, and leaves the rest to database/sql.
func assign(target any, cell driver.Value) error {
	switch target := target.(type) {
	case sql.Scanner:
		return target.Scan(unshared(cell))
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
	err := c.assign(target, unshared(cell))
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
	db := sql.OpenDB(result{rows: c})
	defer db.Close()
	c.rows, _ = db.Query("") // It cannot fail.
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
