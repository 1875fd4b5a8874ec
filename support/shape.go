package support

import (
	"context"
	"regexp"
	"strings"

	"github.com/sqlock/sqlock/internal/relay"
	"github.com/sqlock/sqlock/internal/txn"
)

// A shape is what the server's catalog says of a table's columns, in the plan's order. The generated
// description will not do for a batch: it lacks constraints, and may be older or newer than the table.
type shape []columnShape

// The zero columnShape says that only the server can tell what it would store.
type columnShape struct {
	storage  storage
	nullable bool
	// checked is set if a CHECK, a generated column or anything else looks at the value.
	checked bool
	// keyed is set if the column is in a unique or foreign key, where a write can wait, or be checked only at COMMIT.
	keyed bool
}

func (p *plan) shape(ctx context.Context, scope *txn.Scope) (shape, error) {
	return p.knownShapes.get(scope.Partition(), func() (shape, error) {
		if p.postgres {
			return p.askPostgresShape(ctx, scope)
		}
		return p.askMySQLShape(ctx, scope)
	})
}

// Row security, partitioning and a CHECK on the whole row may look at any column.
const postgresShape = `SELECT attname,
	CASE WHEN (SELECT typnamespace FROM pg_type WHERE oid = atttypid) = 'pg_catalog'::regnamespace THEN format_type(atttypid, atttypmod) ELSE '' END,
	NOT attnotnull,
	relrowsecurity OR relhassubclass OR relispartition OR relkind <> 'r'
		OR EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype = 'c' AND (conkey IS NULL OR conkey && ARRAY[attnum, 0]::int2[]))
		OR EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = attrelid AND refobjsubid = attnum AND (
			classid = 'pg_attrdef'::regclass AND objid IN (SELECT oid FROM pg_attrdef WHERE adrelid = attrelid AND adnum <> attnum)
			OR classid = 'pg_class'::regclass AND (objid = attrelid
				OR objid IN (SELECT indexrelid FROM pg_index WHERE indrelid = attrelid AND (indexprs IS NOT NULL OR indpred IS NOT NULL))))),
	EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype IN ('f', 'x') AND attnum = ANY (conkey))
		OR EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indisunique AND attnum = ANY (indkey))
FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid WHERE attrelid = to_regclass($1::text) AND attnum > 0 AND NOT attisdropped`

func (p *plan) askPostgresShape(ctx context.Context, scope *txn.Scope) (shape, error) {
	byName := map[string]columnShape{}
	err := scope.Read(ctx, postgresShape, []any{p.table}, relay.All, func(row relay.Row) error {
		var name, sqlType string
		var c columnShape
		err := row.Scan(&name, &sqlType, &c.nullable, &c.checked, &c.keyed)
		c.storage = storageOf(sqlType, p.postgres)
		byName[name] = c
		return err
	})
	columns := make(shape, len(p.columns))
	for i, c := range p.columns {
		columns[i] = byName[c.Name]
	}
	return columns, err
}

// askMySQLShape reads the table's definition, since information_schema hides constraints from some accounts.
func (p *plan) askMySQLShape(ctx context.Context, scope *txn.Scope) (shape, error) {
	var definition string
	err := scope.Read(ctx, "SHOW CREATE TABLE "+p.table, nil, 1, func(row relay.Row) error {
		return row.ScanCell(1, &definition)
	})
	definition = strings.ToLower(definition)
	columns := make(shape, len(p.columns))
	if strings.Contains(definition, "partition by") || strings.Contains(definition, "system versioning") {
		return columns, err
	}
	lines := strings.Split(definition, "\n")
	for i, c := range p.columns {
		columns[i] = mysqlColumnShape(lines, strings.ToLower(c.quoted))
	}
	return columns, err
}

var mysqlType = regexp.MustCompile(`^\w+(\([\d,]+\))?( unsigned)?( zerofill)?`)

// mysqlColumnShape takes every mention of a column, other than its own definition, for something that looks at it.
func mysqlColumnShape(lines []string, quoted string) (c columnShape) {
	for _, line := range lines[min(1, len(lines)):] {
		line = strings.TrimSpace(line)
		if rest, defines := strings.CutPrefix(line, quoted+" "); defines {
			c.storage = storageOf(mysqlType.FindString(rest), false)
			c.nullable = !strings.Contains(rest, "not null")
			line = rest
		}
		if strings.Contains(line, quoted) {
			c.checked = true
			c.keyed = c.keyed || strings.HasPrefix(line, "unique ") || strings.HasPrefix(line, "primary ") || strings.Contains(line, " foreign key ")
		}
	}
	return c
}
