package catalog

import (
	"context"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
)

// UniqueKeys are some of the unique indexes of a table and its partitions, on an engine that can defer them.
type UniqueKeys struct {
	// Columns has those of each index, by the name that its errors give.
	Columns map[string][]string
	// Check is the statement that checks the deferrable ones now, or "" if there are none.
	Check string
}

const postgresUniqueKeys = postgresFamily + `
SELECT relname, COALESCE(attname, ''), COALESCE(connamespace::regnamespace::text || '.' || quote_ident(conname), '')
FROM family JOIN pg_index ON indrelid = id JOIN pg_class ON pg_class.oid = indexrelid
CROSS JOIN generate_series(0, indnkeyatts - 1) AS place
LEFT JOIN pg_attribute ON attrelid = id AND attnum = indkey[place]
LEFT JOIN pg_constraint ON conrelid = id AND conindid = indexrelid AND contype IN ('p', 'u') AND condeferrable
WHERE indisunique ORDER BY indexrelid`

// UniqueKeysWithin returns the unique indexes that have no columns but those of Key.
func UniqueKeysWithin(ctx context.Context, db engine.Querier, of Names) (UniqueKeys, error) {
	rows, err := db.Read(ctx, postgresUniqueKeys, []any{of.Quoted}, record.All)
	if err != nil {
		return UniqueKeys{}, err
	}
	keys, deferrable := UniqueKeys{Columns: map[string][]string{}}, map[string]string{}
	for _, row := range rows {
		var index, column, constraint string
		if err := row.Scan(&index, &column, &constraint); err != nil {
			return UniqueKeys{}, err
		}
		keys.Columns[index], deferrable[index] = append(keys.Columns[index], column), constraint
	}
	var names []string
	for index, columns := range keys.Columns {
		if slices.ContainsFunc(columns, func(name string) bool { return !slices.Contains(of.Key, name) }) {
			delete(keys.Columns, index)
		} else if deferrable[index] != "" {
			names = append(names, deferrable[index])
		}
	}
	if len(names) > 0 {
		slices.Sort(names)
		keys.Check = "SET CONSTRAINTS " + strings.Join(names, ", ") + " IMMEDIATE"
	}
	return keys, nil
}
