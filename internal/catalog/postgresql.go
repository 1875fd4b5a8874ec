package catalog

import (
	"context"
	"strings"

	"github.com/sqlock/sqlock/internal/engine"
)

type postgresReader struct{}

func (postgresReader) unknown() Triggers { return Triggers{MayRewrite: true, canDefer: true} }

// postgresFamily selects a table, its partitions and the tables that inherit from it. A
// write to the table meets the triggers and keys of them all.
const postgresFamily = `WITH RECURSIVE family (id) AS (
	SELECT to_regclass($1::text)::oid UNION SELECT inhrelid FROM pg_inherits, family WHERE inhparent = id)`

// The trigger of `sqlock schema --version-triggers` does nothing to a write that raises the version. In tgtype, 2 means BEFORE.
const postgresTriggers = postgresFamily + `
SELECT COALESCE(bool_or(relkind NOT IN ('r', 'p')), false),
	COALESCE(bool_or(relhasrules OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = id AND NOT tgisinternal AND tgname <> 'sqlock_version')), false),
	COALESCE(bool_or(relkind IN ('r', 'p') AND (relhasrules OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = id AND NOT tgisinternal AND tgtype & 2 = 0))), false),
	count(*) > 1, COALESCE(has_table_privilege(to_regclass($1::text), 'SELECT'), false)
FROM family JOIN pg_class ON oid = id`

// PostgresTriggerTests returns two tests for a statement on the table with a quoted name: that it has no trigger, and that it has none
// that runs after a write. The name is a constant, which the server looks up once for each plan. inParts tests each row's partition too.
func PostgresTriggerTests(table string, inParts bool) (none, noneAfter string) {
	owners := postgresID(table)
	if inParts {
		owners += ", " + table + ".tableoid"
	}
	// IS FALSE keeps the planner from making a join of it.
	some := "(EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid IN (" + owners + ") AND NOT tgisinternal AND "
	return some + "tgname <> 'sqlock_version') IS FALSE)", some + "tgtype & 2 = 0) IS FALSE)"
}

func (postgresReader) triggers(ctx context.Context, db engine.Querier, of Names) (t Triggers, _ error) {
	rows, err := db.Read(ctx, postgresTriggers, []any{of.Quoted}, 1)
	if err != nil || len(rows) == 0 {
		return t, err
	}
	t.canDefer = true
	var hasParts, seesParts bool
	err = rows[0].Scan(&t.View, &t.Present, &t.MayRewrite, &hasParts, &seesParts)
	t.Present = t.Present || t.View
	t.Absent, t.MayUndo, t.inParts = !t.Present, t.Present, hasParts && seesParts
	if hasParts && !seesParts { // No statement could test the answer.
		t = t.Doubted()
	}
	return t, err
}

// postgresID returns a constant for the id of the table with a quoted name.
func postgresID(table string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(table) + "'::regclass"
}

// PostgresOnlyTriggers returns what goes around an array of ids, to test that a table with no partitions has no trigger but those.
func PostgresOnlyTriggers(table string) engine.Around {
	return engine.Around{
		Before: "NOT EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = " + postgresID(table) + " AND " + postgresFires +
			" AND tgtype & 16 <> 0 AND oid <> ALL (",
		After: "::text::oid[]))",
	}
}
