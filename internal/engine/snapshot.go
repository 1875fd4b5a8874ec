package engine

import (
	"context"
	"strings"
)

// This file has the questions about a transaction's snapshot, for an engine with LocksSeePastSnapshot. The server does not
// say whether there is one, so they ask for what may have begun one.

// A rollback to a savepoint from before any table was used ends InnoDB's part of the transaction, and the snapshot with it.
const (
	PlaceProbeSQL    = "SAVEPOINT sqlock_probe"
	ReturnToProbeSQL = "ROLLBACK TO SAVEPOINT sqlock_probe"
)

// HasUsedTables places the probe, and reports whether the open transaction has read or written any table.
// SAVEPOINT calls on each storage engine that has taken part so far, and the server counts those calls.
func HasUsedTables(ctx context.Context, db Querier) (bool, error) {
	before, err := sessionCount(ctx, db, "Handler_savepoint")
	if err != nil {
		return true, err
	}
	if _, err := db.Exec(ctx, PlaceProbeSQL); err != nil {
		return true, err
	}
	after, err := sessionCount(ctx, db, "Handler_savepoint")
	return before < 0 || after != before, err
}

// CountSelects returns how many SELECTs the session has run, or -1 if the server does not say. It counts those of triggers and
// functions too, and a write reads a snapshot only through such a SELECT: the subqueries of other statements lock their rows.
func CountSelects(ctx context.Context, db Querier) (int64, error) {
	return sessionCount(ctx, db, "Com_select")
}

func sessionCount(ctx context.Context, db Querier, name string) (count int64, _ error) {
	rows, err := db.Read(ctx, "SHOW SESSION STATUS LIKE '"+name+"'", nil, 1)
	if err != nil || len(rows) == 0 {
		return -1, err
	}
	err = rows[0].ScanCell(1, &count)
	return count, err
}

// IsSelect reports whether CountSelects counts a statement.
func (e *Engine) IsSelect(statement string) bool {
	if strings.HasPrefix(statement, ownSettings) {
		_, statement, _ = strings.Cut(statement, " FOR ")
	}
	return e.Dialect.BeginsWith(statement, "select", "with", "(")
}
