package retry

import "github.com/sqlock/sqlock/internal/waiting"

// A HotRow is a row that repository calls of this process are waiting for.
type HotRow struct {
	Table string
	// Key is the key as the repository takes it.
	Key any
	// Waiting counts the calls that write or lock the row and have not yet returned,
	// whether they are in the row's queue or at the server.
	Waiting int
}

// HotRows returns up to n rows, those with the most calls waiting at this moment first.
// It asks no server, and knows nothing of hand-written statements or of other runners.
func (r *Runner) HotRows(n int) []HotRow {
	var rows []HotRow
	for _, row := range waiting.BoardOf(r.pool()).Hottest(n) {
		rows = append(rows, HotRow(row))
	}
	return rows
}
