// Package outcome compares what schedules leave behind. It learns which columns differ by chance. It does no I/O.
package outcome

import (
	"database/sql"
	"slices"
	"strconv"
	"time"
)

// A Cell is a value as text in Go's quotes, or Null, or Hidden.
type Cell string

// The cells that have no quotes.
const (
	Null   Cell = "NULL"
	Hidden Cell = "*"
)

// A Row has a cell for each column.
type Row []Cell

// RowOf returns the row with these values.
func RowOf(values []sql.NullString) Row {
	row := make(Row, len(values))
	for i, value := range values {
		if row[i] = Null; value.Valid {
			row[i] = Cell(strconv.Quote(value.String))
		}
	}
	return row
}

// Sort gives rows the order that a Table needs.
func Sort(rows []Row) { slices.SortFunc(rows, slices.Compare) }

// A Table has its rows in the order of Sort.
type Table struct {
	Name    string
	Columns []string
	Rows    []Row
}

// An Outcome is how a run ended. All those that are compared have the same tables.
type Outcome struct {
	// Errors has what each actor returned.
	Errors []error
	Tables []Table
	Began  time.Time
}

// A Difference has the rows of a table that only one of two outcomes has.
type Difference struct {
	Table       string
	Columns     []string
	Here, There []Row
}

// Differences compares two outcomes' tables.
func Differences(here, there []Table) (all []Difference) {
	for i, t := range here {
		d := Difference{Table: t.Name, Columns: t.Columns}
		a, b := t.Rows, there[i].Rows
		for len(a) > 0 && len(b) > 0 {
			switch order := slices.Compare(a[0], b[0]); {
			case order < 0:
				d.Here, a = append(d.Here, a[0]), a[1:]
			case order > 0:
				d.There, b = append(d.There, b[0]), b[1:]
			default:
				a, b = a[1:], b[1:]
			}
		}
		if d.Here, d.There = append(d.Here, a...), append(d.There, b...); len(d.Here)+len(d.There) > 0 {
			all = append(all, d)
		}
	}
	return all
}
