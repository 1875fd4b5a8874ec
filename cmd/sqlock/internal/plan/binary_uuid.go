package plan

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/sqlc"
)

// checkBinaryUUIDs refuses a query that sends a UUID to a table which keeps one in 16 bytes.
// A repository converts the UUID, but sqlc's code sends its text, which would match no row.
func (r *Repository) checkBinaryUUIDs(t *Table, built *sqlc.Result) error {
	for i, side := range t.Sides {
		place := slices.IndexFunc(r.Fields, func(f *Field) bool { return f.Sides[i].Class == schema.Bytes && strings.Contains(f.Type.text, "uuid.") })
		if place < 0 {
			continue
		}
		queries, err := built.QueriesWithUUIDs(side.Entry)
		if err != nil {
			return err
		}
		namesTable := regexp.MustCompile(`(?i)(^|\W)` + regexp.QuoteMeta(side.Name) + `($|\W)`)
		for _, name := range slices.Sorted(maps.Keys(queries)) {
			if namesTable.MatchString(queries[name]) {
				return problem.At(side.Entry.Position, "the query %s sends a UUID as text, which would match no row in a binary column such as %s.%s", name, side.FullName(), r.Fields[place].Sides[i].Name).
					Fix("write the parameter as UNHEX(REPLACE(sqlc.arg(id), '-', '')), or as CONCAT(sqlc.arg(id)) for a column of text")
			}
		}
	}
	return nil
}
