package plan

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/sqlc"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// nativeOnly are the types that pgx fills only without database/sql.
var nativeOnly = regexp.MustCompile(`\b(netip|net)\.|pgtype\.(Range|Multirange)|\[\]pgtype\.`)

var standardImports = &sqlc.Scope{Imports: []sqlc.Import{{Path: "database/sql"}}}

// scannableType returns the type for field i of the models: sqlc's own if database/sql can
// fill it on every engine, or else sqlc's for database/sql, or else the value as text.
// Most of pgx's types take PostgreSQL's values, and none takes MySQL's.
func scannableType(t *Table, c *schema.Column, models *sqlc.Models, i int, h *home) GoType {
	model := models.Own
	name := model.Fields[i].Type
	if c == nil {
		return GoType{text: name, scope: model.Scope, home: h}
	}
	// An override is spelled alike in both, but only the user's own package imports the right pgtype for it.
	if (len(t.Sides) > 1 || nativeOnly.MatchString(name) || c.SQL == "money") && models.Plain.Fields[i].Type != name {
		model = models.Plain
		name = model.Fields[i].Type
	}
	if replacement := substitute(t.Sides[0].Engine(), c, name); replacement != "" {
		return GoType{text: replacement, scope: standardImports, home: h}
	}
	return GoType{text: name, scope: model.Scope, home: h}
}

// substitute returns a type for a column that sqlc's own code could not scan, or not exactly, or "".
func substitute(engine syntax.Engine, c *schema.Column, goType string) string {
	element := strings.TrimPrefix(goType, "[]")
	switch {
	case c.SQL == "interval" && slices.Contains([]string{"int64", "*int64", "sql.NullInt64"}, goType):
	case c.SQL == "time" && engine == syntax.MySQL && slices.Contains([]string{"time.Time", "sql.NullTime"}, goType):
	case c.SQL == schema.DecimalText && slices.Contains([]string{"float64", "*float64", "sql.NullFloat64"}, goType):
	case c.Class != schema.Array:
		return ""
	case strings.HasPrefix(element, "[]") && element != "[]byte": // pq.Array reads one dimension.
	case element == "int16":
		return "[]int32"
	case slices.Contains([]string{"time.Time", "json.RawMessage", "interface{}", "any"}, element),
		element == "[]byte" && c.SQL != "bytea[]", element == "int64" && c.SQL == "interval[]":
		return "[]string"
	default:
		return ""
	}
	if c.NotNull {
		return "string"
	}
	return "sql.NullString"
}
