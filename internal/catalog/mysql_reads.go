package catalog

import (
	"context"
	"database/sql"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/sqltext"
)

// This file tells where a read of a snapshot may hide from the text of a statement.

// TriggersMayRead reports whether a write in a schema may run a trigger that reads a table without a lock.
// A trigger whose text the account cannot see may. The empty name stands for the session's own schema.
func TriggersMayRead(ctx context.Context, e *engine.Engine, db engine.Querier, schema string) (bool, error) {
	const triggers = "SELECT 'TRIGGER', ACTION_STATEMENT FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = :schema UNION ALL "
	query, args := bindNames(triggers+mysqlRights, Names{Schema: schema})
	rows, err := db.Read(ctx, query, args, record.All)
	if onlyRefuses(e, err) {
		return true, nil
	}
	visible := false
	for _, row := range rows {
		var kind, detail sql.NullString
		switch err := row.Scan(&kind, &detail); {
		case err != nil:
			return true, err
		case kind.String == "RIGHT":
			visible = visible || mysqlReader{e}.showsTriggers(detail.String)
		case detail.String == "" || e.Dialect.MayReadSnapshot(detail.String):
			return true, nil
		}
	}
	return !visible, err
}

// MayBeView reports whether a name may be that of a view. Unlike a look at information_schema, this begins no snapshot.
func MayBeView(ctx context.Context, e *engine.Engine, db engine.Querier, of sqltext.Table) (bool, error) {
	rows, err := db.Read(ctx, "SHOW CREATE TABLE "+e.Syntax.QuoteTable(of.Schema, of.Name), nil, 1)
	if onlyRefuses(e, err) {
		return !engine.Has(err, engine.MissingTable), nil
	}
	const columnsForTable = 2
	return len(rows) == 0 || len(rows[0].Cells) != columnsForTable, err
}

// onlyRefuses reports whether the server has declined to answer a question, and left the transaction as it was.
func onlyRefuses(e *engine.Engine, err error) bool {
	return engine.FromServer(err) && !e.LosesTransaction(err)
}
