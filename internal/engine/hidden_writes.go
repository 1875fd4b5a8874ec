package engine

import (
	"context"
	"database/sql"

	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/sqltext"
)

// HidesWrites reports whether a query may call a function that writes, through a view, a policy, an operator, a cast or a domain.
func (e *Engine) HidesWrites(ctx context.Context, db Querier, query string) (bool, error) {
	switch {
	case e.OneWriter, e.Unrecognized(): // A query of SQLite's cannot write, and another server's catalog is not known.
		return false, nil
	case e.Name == postgresName:
		return e.reachesWriter(ctx, db, query)
	}
	return e.viewsCall(ctx, db, query, map[sqltext.Table]bool{})
}

// viewsCall follows the views of MySQL or MariaDB. One whose definition the account cannot see may call anything.
// A name with no database is looked for in all of them, since Config.Begin may be yet to choose one.
func (e *Engine) viewsCall(ctx context.Context, db Querier, query string, seen map[sqltext.Table]bool) (bool, error) {
	for _, table := range e.Dialect.Tables(query) {
		if seen[table] {
			continue
		}
		seen[table] = true
		const ask = "SELECT VIEW_DEFINITION FROM information_schema.VIEWS WHERE TABLE_NAME = ? AND ? IN ('', TABLE_SCHEMA)"
		rows, err := db.Read(ctx, ask, []any{table.Name, table.Schema}, record.All)
		if err != nil {
			return false, err
		}
		if len(rows) == 0 && table.Schema != "" { // A view may read another that the account cannot see at all.
			const find = "SELECT 1 FROM information_schema.TABLES WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?"
			if found, err := db.Read(ctx, find, []any{table.Schema, table.Name}, 1); err != nil || len(found) == 0 {
				return err == nil, err
			}
		}
		for _, row := range rows {
			var definition sql.NullString
			if err := row.Scan(&definition); err != nil {
				return false, err
			}
			if definition.String == "" || e.Dialect.Read(definition.String).Any(sqltext.MayWrite) {
				return true, nil
			}
			if calls, err := e.viewsCall(ctx, db, definition.String, seen); calls || err != nil {
				return calls, err
			}
		}
	}
	return false, nil
}
