package batch

import (
	"cmp"
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/method"
	"github.com/sqlock/sqlock/internal/table"
)

// A job is what a batch needs of a call. Its functions hold users' code, so they run on the caller's goroutine.
type job struct {
	// rows are those that the call has named, in the order of their tables' names.
	rows    []namedRow
	options *method.Options
	// partition is set for a CombinedTx.
	partition string
	// A job is either one write of its only row, or the callback of a CombinedTx.
	write    *table.OneWrite
	callback func(*CombinedTx) error
	// hooks are what the latest run of the callback has registered.
	hooks []func(context.Context)
	// account is set by the batch that answers the call or sends it away, before the call hears of that.
	account account
}

// tableIn returns the name of the table that the job waits for in a lane. j may be nil.
func (j *job) tableIn(l lane) string {
	if l.row == nil && j != nil && len(j.rows) > 0 {
		return j.rows[0].table.Name
	}
	return l.table.Name
}

// A namedRow is a row as a call spells its key.
type namedRow struct {
	table *Table
	key   table.Key
	// id is the key's identity.
	id string
}

func compareTables(a, b namedRow) int { return cmp.Compare(a.table.Name, b.table.Name) }

func compareRows(a, b namedRow) int {
	if a.table != b.table {
		return compareTables(a, b)
	}
	return cmp.Compare(a.id, b.id)
}

// place returns where a row is among the job's.
func (j *job) place(row namedRow) (_ int, named bool) {
	return slices.BinarySearchFunc(j.rows, row, compareRows)
}

// byTable splits rows into one list for each table. The rows of each table must be next to each other.
func byTable(rows []namedRow) (lists [][]namedRow) {
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && rows[n].table == rows[0].table {
			n++
		}
		lists, rows = append(lists, rows[:n]), rows[n:]
	}
	return lists
}

func keysOf(rows []namedRow) [][]any {
	keys := make([][]any, len(rows))
	for i, row := range rows {
		keys[i] = row.key.Values
	}
	return keys
}
