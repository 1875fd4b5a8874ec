package stdsql

import (
	"cmp"
	"database/sql"
	"database/sql/driver"
	"io"

	"github.com/sqlock/sqlock/internal/record"
)

// readRows reads up to limit rows, and closes the result.
func readRows(rows *sql.Rows, limit int) ([]record.Row, error) {
	var all []record.Row
	columns, _ := rows.Columns() // It fails only on closed rows, and CloseRows reports why.
	cells, targets := make([]any, len(columns)), make([]any, len(columns))
	for i := range targets {
		targets[i] = &cells[i]
	}
	for len(all) < limit && rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, cmp.Or(record.CloseRows(rows), err)
		}
		row := record.Row{Columns: columns, Cells: make([]driver.Value, len(cells))}
		for i, cell := range cells {
			row.Cells[i] = cell
		}
		all = append(all, row)
	}
	return all, record.CloseRows(rows)
}

// readDriverRows is readRows for a result that comes straight from a driver.
func readDriverRows(rows driver.Rows, limit int) ([]record.Row, error) {
	var all []record.Row
	columns := rows.Columns()
	// Most results have one row. So the first row's cells come with those into which the driver reads.
	room := make([]driver.Value, 2*len(columns))
	cells, first := room[:len(columns)], room[len(columns):]
	for len(all) < limit {
		err := rows.Next(cells)
		if err == io.EOF { //nolint:errorlint // A wrapped EOF is a broken connection, not the end of the rows.
			break
		}
		if err != nil {
			_ = rows.Close()
			return nil, err
		}
		row := record.Row{Columns: columns, Cells: first}
		if len(all) > 0 {
			row.Cells = make([]driver.Value, len(columns))
		}
		for i, cell := range cells {
			row.Cells[i] = record.Unshared(cell) // The driver reuses its buffer.
		}
		all = append(all, row)
	}
	return all, rows.Close()
}
