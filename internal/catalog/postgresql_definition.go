package catalog

import (
	"context"
	"regexp"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/value"
)

// There is a row for the table, one for each column, and one for each part of each unique index.
const postgresDefinition = `WITH own AS (SELECT * FROM pg_class WHERE oid = to_regclass($1::text))
SELECT 'table', relkind::text, '', relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = own.oid), relrowsecurity, '',
	has_table_privilege(oid, 'SELECT') FROM own
UNION ALL SELECT 'column', attname::text,
	(WITH RECURSIVE under (id, modifier, depth) AS (SELECT atttypid, atttypmod, 0
		UNION ALL SELECT d.typbasetype, d.typtypmod, depth + 1 FROM under JOIN pg_type d ON d.oid = id AND d.typtype = 'd')
	SELECT format_type(id, modifier) FROM under ORDER BY depth DESC LIMIT 1),
	NOT (attnotnull OR typnotnull) AND relkind IN ('r', 'p'), false, COALESCE(pg_get_expr(adbin, adrelid), typdefault, ''), false
FROM own JOIN pg_attribute ON attrelid = own.oid AND attnum > 0 AND NOT attisdropped JOIN pg_type ON pg_type.oid = atttypid
LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
UNION ALL SELECT 'key', (SELECT relname::text FROM pg_class WHERE oid = indexrelid), COALESCE(attname::text, ''), indpred IS NOT NULL OR indisexclusion, false, '', false
FROM own JOIN pg_index ON indrelid = own.oid AND (indisunique OR indisexclusion) AND indisvalid CROSS JOIN generate_series(0, indnkeyatts - 1) AS place
LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[place]`

func (postgresReader) definition(ctx context.Context, db engine.Querier, of Names) (d Definition, _ error) {
	rows, err := db.Read(ctx, postgresDefinition, []any{of.Quoted}, record.All)
	if err != nil || len(rows) == 0 {
		return d, err
	}
	d.Columns, d.UniqueKeys = map[string]Column{}, map[string]UniqueKey{}
	for _, row := range rows {
		var kind, name, detail, defaultValue string
		var flag, hasPolicies, readsAll bool
		if err := row.Scan(&kind, &name, &detail, &flag, &hasPolicies, &defaultValue, &readsAll); err != nil {
			return d, err
		}
		switch kind {
		case "table":
			isStored := name == "r" || name == "p"
			// The partitions of a table may each have an index that the table itself lacks.
			d.HidesKeys, d.HasHeirs, d.HidesLocks, d.Stamped = name != "r", flag, hasPolicies || !isStored, isStored && readsAll
		case "column":
			d.Columns[name] = Column{SQLType: detail, Nullable: flag, ComputesDefault: computes(defaultValue)}
		default:
			d.UniqueKeys[name] = UniqueKey{Columns: append(d.UniqueKeys[name].Columns, detail), Partial: flag}
		}
	}
	return d, nil
}

var postgresTypes = map[string]value.Type{
	"smallint": value.Int16, "integer": value.Int32, "bigint": value.Int64, "numeric": value.Decimal,
	"real": value.Float32, "double precision": value.Unspecified, "text": value.Text, "character varying": value.Text, "character": value.Char,
	"boolean": value.Bool, "bytea": value.Bytes, "date": value.Date, "timestamp with time zone": value.Time, "timestamp without time zone": value.LocalTime,
}

func (postgresReader) formOf(printed printedType) (form value.Form, known bool) {
	const finestSeconds = 6
	switch form.Type, known = postgresTypes[printed.name]; form.Type {
	case value.Decimal:
		form.Precision, form.Scale = printed.size, printed.scale
	case value.Text, value.Char:
		form.Size = printed.size
	case value.Time, value.LocalTime:
		if form.Scale = finestSeconds; printed.hasSize {
			form.Scale = printed.size
		}
	}
	return form, known
}

var postgresRounds = regexp.MustCompile(`^(?:numeric|time|timestamp|interval)\b[a-z ]*\([-\d,]+\)[a-z ]*(?:\[\])?$`)

func (postgresReader) withCast(spec table.ColumnSpec, sqlType string) table.ColumnSpec {
	takesCast := spec.Type == value.TimeOfDay || spec.Type == value.Interval || spec.Type == value.Array
	if takesCast && !sameModifiers(spec.Cast, sqlType) {
		spec.Cast = postgresRounds.FindString(sqlType)
	}
	return spec
}

// Whoever may read the catalog gets the whole definition.
func (postgresReader) columnsOnly(context.Context, engine.Querier, Names) (Definition, error) {
	return Definition{}, nil
}
