// Package record holds rows in memory, whichever back end read them.
//
// Scanners are users' code, and one that panics or stalls inside a real sql.Rows
// keeps its transaction from ever rolling back. So they only get to see a Row.
package record

import (
	"database/sql/driver"
	"fmt"
	"math"
	"regexp"
	"slices"
)

// All is the limit for reading every row.
const All = math.MaxInt

// A Row is one row of a result, as the driver gave it.
type Row struct {
	Columns []string
	Cells   []driver.Value
	// Decoder is set if the cells are scanned by the driver's own rules, and not by those of database/sql.
	Decoder Decoder
}

// A Decoder scans the cells of one result.
type Decoder interface {
	Decode(column int, cell driver.Value, target any) error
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
func (r Row) ScanCell(i int, target any) (err error) {
	if r.Decoder != nil {
		err = r.Decoder.Decode(i, r.Cells[i], target)
	} else {
		err = Assign(target, r.Cells[i])
	}
	if err != nil {
		return fmt.Errorf("sql: Scan error on column index %d, name %q: %w", i, r.Columns[i], unquoting{err})
	}
	return nil
}

// unquoting leaves the quoted texts out of an error's message, since they are stored values, and messages end up in logs.
type unquoting struct{ error }

var quotation = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

func (u unquoting) Error() string { return quotation.ReplaceAllString(u.error.Error(), `"..."`) }
func (u unquoting) Unwrap() error { return u.error }

// Clone returns a row whose cells can be replaced without changing r.
func (r Row) Clone() Row {
	r.Cells = slices.Clone(r.Cells)
	return r
}

// First returns the row's first n columns.
func (r Row) First(n int) Row {
	r.Columns, r.Cells = r.Columns[:n], r.Cells[:n]
	return r
}
