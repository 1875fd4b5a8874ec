package catalog

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/value"
)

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

// postgresFires leaves out the trigger of `sqlock schema --version-triggers`, which does nothing to a write that raises the version.
const postgresFires = `NOT tgisinternal AND tgenabled <> 'D' AND tgname <> 'sqlock_version'`

// The one row is facts as JSON. In tgtype, 1 means FOR EACH ROW, 2 BEFORE, 4 INSERT and 16 UPDATE.
const postgresFacts = postgresKeyed + `
SELECT json_build_object(
	'IsView', relkind NOT IN ('r', 'p'),
	'Other', CASE WHEN relrowsecurity THEN 'the row security' WHEN relhasrules THEN 'a rule'
		WHEN relispartition OR relkind = 'p' OR (SELECT count(*) > 1 FROM family) THEN 'the partitions or heirs' END,
	'Deferred', EXISTS (SELECT FROM constraints WHERE condeferred),
	'Columns', (SELECT json_object_agg(attname, json_build_object(
			'SQLType', CASE WHEN typnamespace = 'pg_catalog'::regnamespace THEN format_type(atttypid, atttypmod) END,
			'EnumType', CASE WHEN typtype = 'e' THEN format_type(atttypid, NULL) END,
			'Labels', (SELECT json_agg(enumlabel) FROM pg_enum WHERE enumtypid = atttypid),
			CASE WHEN attgenerated = '' THEN 'Default' ELSE 'Generated' END, COALESCE(pg_get_expr(adbin, adrelid), typdefault),
			'Nullable', NOT attnotnull, 'Unicode', current_setting('server_encoding') = 'UTF8', 'Keyed', attname IN (SELECT name FROM keyed),
			'Indexed', EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND attnum = ANY (indkey)),
			'InExpression', EXISTS (SELECT FROM pg_index JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = indexrelid
				WHERE indrelid = attrelid AND refobjid = attrelid AND refobjsubid = attnum AND (indexprs IS NOT NULL OR indpred IS NOT NULL))))
		FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
		WHERE attrelid = own.oid AND attnum > 0 AND NOT attisdropped),
	'Checks', (SELECT json_agg(json_build_object('Name', conname, 'SQL', pg_get_expr(conbin, conrelid), 'WholeRow', 0 = ANY (conkey)) ORDER BY conname)
		FROM (SELECT * FROM pg_constraint WHERE conrelid = own.oid
			UNION ALL SELECT * FROM pg_constraint WHERE contypid = ANY (` + postgresOwnTypes + `)) AS checks WHERE contype = 'c'),
	'Triggers', (SELECT json_agg(json_build_object('ID', pg_trigger.oid::bigint, 'Name', tgname,
			'Body', CASE WHEN prosrc = 'moddatetime' AND probin IS NOT NULL
				THEN 'NEW.' || quote_ident(replace(encode(tgargs, 'escape'), E'\\000', '')) || ' = now()' WHEN prosrc ~* 'return\s+new' THEN prosrc END,
			'OnUpdate', tgtype & 16 <> 0, 'OnInsert', tgtype & 4 <> 0,
			'IsPlain', tgtype & 3 = 3 AND tgqual IS NULL AND tgattr::text = '' AND tgenabled <> 'R' AND proconfig IS NULL) ORDER BY tgname)
		FROM family JOIN pg_trigger ON tgrelid = id JOIN pg_proc ON pg_proc.oid = tgfoid WHERE ` + postgresFires + `),
	'Parents', (SELECT json_agg(json_build_object('Table', (SELECT relname FROM pg_class WHERE oid = confrelid),
			'Lockable', (SELECT pg_table_is_visible(oid) AND NOT relrowsecurity AND NOT relispartition AND has_table_privilege(oid, 'SELECT')
				AND has_any_column_privilege(oid, 'UPDATE') FROM pg_class WHERE oid = confrelid)
				AND NOT EXISTS (SELECT FROM pg_attribute WHERE atttypid <> ALL ('{int2, int4, int8, text, varchar, uuid}'::regtype[])
					AND (attrelid = conrelid AND attnum = ANY (conkey) OR attrelid = confrelid AND attnum = ANY (confkey))),
			'Columns', (SELECT json_agg(attname ORDER BY n) FROM unnest(conkey) WITH ORDINALITY AS k (place, n)
				JOIN pg_attribute ON attrelid = conrelid AND attnum = place),
			'Referenced', (SELECT json_agg(attname ORDER BY n) FROM unnest(confkey) WITH ORDINALITY AS k (place, n)
				JOIN pg_attribute ON attrelid = confrelid AND attnum = place)))
		FROM pg_constraint WHERE conrelid = own.oid AND contype = 'f')
)::text FROM pg_class AS own WHERE oid = to_regclass($1::text)`

func (postgresReader) facts(ctx context.Context, db engine.Querier, of Names, noTriggers bool) (f facts, _ error) {
	rows, err := db.Read(ctx, postgresFacts, []any{of.Quoted}, 1)
	if err != nil || len(rows) == 0 {
		return f, err
	}
	var text []byte
	if err := rows[0].Scan(&text); err != nil {
		return f, err
	}
	err = json.Unmarshal(text, &f)
	if noTriggers {
		f.Triggers = nil
	}
	return f, err
}

// The table's own row changes when it gets a CHECK, a rule or row security.
func (postgresReader) signature(of Names) (string, []any) {
	return `COALESCE((SELECT own.xmin::text || COALESCE((SELECT string_agg(' ' || t.xmin || ' ' || f.xmin, '' ORDER BY t.oid)
		FROM pg_trigger AS t JOIN pg_proc AS f ON f.oid = tgfoid WHERE tgrelid = own.oid AND NOT tgisinternal), '')
		FROM pg_class AS own WHERE oid = ` + postgresID(of.Quoted) + `), '')`, nil
}

var postgresKinds = map[string]value.Kind{"uuid": value.UUID, "json": value.VerbatimJSON, "jsonb": value.SortedJSON}

func (r postgresReader) storageOf(printed printedType, c columnFacts) value.Storage {
	const anyLength, inIndex = 1 << 20, 255 // An index has room for about 2,700 bytes, which its columns share.
	s := value.Storage{Kind: postgresKinds[printed.name], MaxBytes: anyLength}
	if s.Form, _ = r.formOf(printed); c.Indexed {
		s.MaxBytes = inIndex
	}
	return s
}

func (postgresReader) asTime(sql string, form value.Form) string {
	types := map[value.Type]string{value.Time: "timestamptz(%d)", value.LocalTime: "timestamp(%d)"}
	if form.Type == value.Date {
		return "(" + sql + ")::date"
	}
	return "(" + sql + ")::" + fmt.Sprintf(types[form.Type], form.Scale)
}

func (postgresReader) fold(name string) string { return name }
