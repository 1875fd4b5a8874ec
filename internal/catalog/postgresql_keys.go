package catalog

import (
	"cmp"
	"context"
	"encoding/json"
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
SELECT relname, (SELECT json_agg(COALESCE(attname, '')) FROM generate_series(0, indnkeyatts - 1) AS place
		LEFT JOIN pg_attribute ON attrelid = id AND attnum = indkey[place])::text,
	COALESCE(connamespace::regnamespace::text || '.' || quote_ident(conname), '')
FROM family JOIN pg_index ON indrelid = id JOIN pg_class ON pg_class.oid = indexrelid
LEFT JOIN pg_constraint ON conrelid = id AND conindid = indexrelid AND contype IN ('p', 'u') AND condeferrable
WHERE indisunique ORDER BY indexrelid`

// UniqueKeysWithin returns the unique indexes that have no columns but those of Key.
func UniqueKeysWithin(ctx context.Context, db engine.Querier, of Names) (UniqueKeys, error) {
	rows, err := db.Read(ctx, postgresUniqueKeys, []any{of.Quoted}, record.All)
	keys := UniqueKeys{Columns: map[string][]string{}}
	var deferrable []string
	for _, row := range rows {
		var index, list, constraint string
		var columns []string
		err := row.Scan(&index, &list, &constraint)
		if err = cmp.Or(err, json.Unmarshal([]byte(list), &columns)); err != nil {
			return keys, err
		}
		if slices.ContainsFunc(columns, func(name string) bool { return !slices.Contains(of.Key, name) }) {
			continue
		}
		if keys.Columns[index] = columns; constraint != "" {
			deferrable = append(deferrable, constraint)
			keys.Check = "SET CONSTRAINTS " + strings.Join(deferrable, ", ") + " IMMEDIATE"
		}
	}
	return keys, err
}
