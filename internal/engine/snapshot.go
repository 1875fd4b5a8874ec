package engine

import (
	"context"
	"database/sql"
	"strings"

	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/sqltext"
)

// This file has the questions about a transaction's snapshot, for an engine with LocksSeePastSnapshot. The server does not
// say whether there is one, so they ask for what may have begun one.

// TriggersMayRead reports whether a write in a schema may run a trigger that reads a table without a lock.
// A trigger whose text the account cannot see may. The empty name stands for the session's own schema.
func (e *Engine) TriggersMayRead(ctx context.Context, db Querier, schema string) (bool, error) {
	const triggers = "SELECT 'TRIGGER', ACTION_STATEMENT FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = :schema UNION ALL "
	query, args := bindNames(triggers+mysqlRights, Table{Schema: schema})
	rows, err := db.Read(ctx, query, args, record.All)
	if e.onlyRefuses(err) {
		return true, nil
	}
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

// MayBeView reports whether a name may be that of a view. Unlike a look at information_schema, this begins no snapshot.
func (e *Engine) MayBeView(ctx context.Context, db Querier, table sqltext.Table) (bool, error) {
	name := e.Syntax.Quote(table.Name)
	if table.Schema != "" {
		name = e.Syntax.Quote(table.Schema) + "." + name
	}
	rows, err := db.Read(ctx, "SHOW CREATE TABLE "+name, nil, 1)
	if e.onlyRefuses(err) {
		return !Has(err, MissingTable), nil
	}
	const columnsForTable = 2
	return len(rows) == 0 || len(rows[0].Cells) != columnsForTable, err
}

// onlyRefuses reports whether the server has declined to answer a question, and left the transaction as it was.
func (e *Engine) onlyRefuses(err error) bool {
	return FromServer(err) && !e.LosesTransaction(err) && !Has(err, Conflict)
}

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
