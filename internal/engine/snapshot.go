package engine

import (
	"context"
	"database/sql"
	"strings"

	"github.com/sqlock/sqlock/internal/record"
)

// This file has the questions about a transaction's snapshot, for an engine with LocksSeePastSnapshot. The server does not
// say whether there is one, so they ask for what may have begun one.

// TriggersMayRead reports whether a write in the current database may run a trigger that reads a table without a lock.
// A trigger whose text the account cannot see may.
func (e *Engine) TriggersMayRead(ctx context.Context, db Querier) (bool, error) {
	const triggers = "SELECT 'TRIGGER', ACTION_STATEMENT FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = :schema UNION ALL "
	rows, err := db.Read(ctx, strings.ReplaceAll(triggers+mysqlRights, ":schema", "DATABASE()"), nil, record.All)
	visible := false
	for _, row := range rows {
		var kind, detail sql.NullString
		switch err := row.Scan(&kind, &detail); {
		case err != nil:
			return true, err
		case kind.String == "RIGHT":
			visible = visible || e.Catalog.(mysqlCatalog).showsTriggers(detail.String)
		case detail.String == "" || e.Dialect.MayReadSnapshot(detail.String):
			return true, nil
		}
	}
	return !visible, err
}

// HasUsedTables reports whether the open transaction has read or written any table. SAVEPOINT
// calls on each storage engine that has taken part so far, and the server counts those calls.
func HasUsedTables(ctx context.Context, db Querier) (bool, error) {
	before, err := sessionCount(ctx, db, "Handler_savepoint")
	if err != nil {
		return true, err
	}
	if _, err := db.Exec(ctx, "SAVEPOINT sqlock_probe"); err != nil {
		return true, err
	}
	after, err := sessionCount(ctx, db, "Handler_savepoint")
	return before < 0 || after != before, err
}

// CountSelects returns how many SELECTs the session has run, or -1 if the server does not say.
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

// FailOnDuplicate returns the end of an INSERT that locks the row which has one of its keys, and then fails without changing
// that row. A plain INSERT would take a shared lock there, and two callers who went on to write the row would deadlock.
func FailOnDuplicate(quotedColumn string) string {
	return " ON DUPLICATE KEY UPDATE " + quotedColumn + " = IF(" + quotedColumn + " IS NULL, NULL, (SELECT 1 UNION ALL SELECT 2))"
}

// IsSelect reports whether CountSelects counts a statement.
func (e *Engine) IsSelect(statement string) bool {
	if strings.HasPrefix(statement, ownSettings) {
		_, statement, _ = strings.Cut(statement, " FOR ")
	}
	return e.Dialect.BeginsWith(statement, "select", "with", "(")
}
