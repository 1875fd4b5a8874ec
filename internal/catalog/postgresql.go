package catalog

import (
	"context"
	"strings"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/table"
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
	owners := "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(table) + "'::regclass"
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

// postgresKeyed finds the columns that a key depends on. In turn, these are the columns of foreign keys, of unique and
// exclusion indexes, of those indexes' expressions and predicates, of partition keys, and those from which any of them is generated.
// Before version 15, a generated column itself depends on its sources, where later its default does.
const postgresKeyed = postgresFamily + `,
members (ids) AS (SELECT array_agg(id) FROM family),
constraints AS (SELECT conrelid, confrelid, contype, conkey, condeferred FROM members JOIN pg_constraint ON conrelid = ANY (ids)),
indexes AS (SELECT indrelid, indexrelid, indkey FROM members JOIN pg_index ON indrelid = ANY (ids) WHERE indisunique OR indisexclusion),
parts (owner, place) AS (
	SELECT conrelid, unnest(conkey) FROM constraints WHERE contype = 'f'
	UNION SELECT indrelid, unnest(indkey) FROM indexes
	UNION SELECT indrelid, refobjsubid FROM indexes JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = indexrelid AND refobjid = indrelid
	UNION SELECT objid, objsubid FROM members JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = ANY (ids) AND deptype = 'i'),
sources (owner, place) AS (
	SELECT owner, refobjsubid FROM parts JOIN pg_attrdef ON adrelid = owner AND adnum = place
	JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = pg_attrdef.oid AND refobjid = owner
	UNION SELECT owner, refobjsubid FROM parts JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = owner AND objsubid = place AND refobjid = owner),
keyed (name) AS (SELECT attname FROM (TABLE parts UNION TABLE sources) AS places JOIN pg_attribute ON attrelid = owner AND attnum = place)`

// Row security, partitioning and a CHECK on the whole row may look at any column.
const postgresShape = postgresKeyed + `
SELECT attname,
	CASE WHEN (SELECT typnamespace FROM pg_type WHERE oid = atttypid) = 'pg_catalog'::regnamespace THEN format_type(atttypid, atttypmod) ELSE '' END,
	NOT attnotnull,
	relrowsecurity OR relhassubclass OR relispartition OR relkind <> 'r'
		OR EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype = 'c' AND (conkey IS NULL OR conkey && ARRAY[attnum, 0]::int2[] AND conkey <> ARRAY[attnum]))
		OR EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = attrelid AND refobjsubid = attnum AND (
			classid = 'pg_attrdef'::regclass AND objid IN (SELECT oid FROM pg_attrdef WHERE adrelid = attrelid AND adnum <> attnum)
			OR classid = 'pg_class'::regclass AND (objid = attrelid
				OR objid IN (SELECT indexrelid FROM pg_index WHERE indrelid = attrelid AND (indexprs IS NOT NULL OR indpred IS NOT NULL))))),
	attname IN (SELECT name FROM keyed),
	COALESCE((SELECT string_agg(pg_get_expr(conbin, conrelid), ' AND ') FROM pg_constraint WHERE conrelid = attrelid AND contype = 'c' AND conkey = ARRAY[attnum]), ''),
	EXISTS (SELECT FROM constraints WHERE condeferred),
	EXISTS (SELECT FROM constraints, members WHERE confrelid = ANY (ids)),
	EXISTS (SELECT FROM pg_attrdef JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = pg_attrdef.oid AND refclassid = 'pg_proc'::regclass
		JOIN pg_proc ON pg_proc.oid = refobjid WHERE adrelid = attrelid AND adnum = attnum AND provolatile = 'v' AND probin IS NULL)
FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid WHERE attrelid = to_regclass($1::text) AND attnum > 0 AND NOT attisdropped`

func (postgresReader) shapes(ctx context.Context, db engine.Querier, of Names) ([]table.Shape, error) {
	rows, err := db.Read(ctx, postgresShape, []any{of.Quoted}, record.All)
	if err != nil {
		return nil, err
	}
	byName := map[string]table.Shape{}
	for _, row := range rows {
		var name, sqlType, checks string
		var c table.Shape
		if err := row.Scan(&name, &sqlType, &c.Nullable, &c.Checked, &c.Keyed, &checks, &c.Deferred, &c.SeesLaterRows, &c.DefaultMayWrite); err != nil {
			return nil, err
		}
		printed, _ := readType(sqlType)
		c.Form, _ = postgresReader{}.formOf(printed)
		c.BaseType = printed.name
		if checks != "" && !c.AddBounds(checks, name) {
			c.Checked = true
		}
		byName[name] = c
	}
	columns := make([]table.Shape, len(of.Columns))
	for i, name := range of.Columns {
		columns[i] = byName[name]
	}
	return columns, nil
}
