package render

import (
	"go/token"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
)

// sqlLiteral keeps a query's lines where Go allows it.
func sqlLiteral(sql string) string {
	if strconv.CanBackquote(strings.ReplaceAll(sql, "\n", "")) {
		return "`" + sql + "`"
	}
	return strconv.Quote(sql)
}

// paramName returns the name of a method's parameter, which must hide nothing that its body uses.
func (r *renderer) paramName(q *plan.Query, field string) string {
	rest := strings.TrimLeftFunc(field, unicode.IsUpper)
	name := strings.ToLower(strings.TrimSuffix(field, rest)) + rest
	used := []string{"ctx", "q", "support", "pq", "any", "err"}
	if r.pkg.PGX {
		used = append(used, "pgconn", "tag")
	}
	if q.Row != nil {
		used = append(used, strings.FieldsFunc(q.Row.Spell(r.imports.qualify), func(c rune) bool { return strings.ContainsRune("[]*.,", c) })...)
	}
	if token.IsKeyword(name) || slices.Contains(used, name) {
		return name + "Arg"
	}
	return name
}

// argument returns what a method sends for a value.
func (r *renderer) argument(q *plan.Query, v plan.Value) string {
	text := "arg." + v.Path[0]
	if q.Arg == nil {
		text = r.paramName(q, v.Path[0])
	}
	if v.List {
		return "support.List(" + text + ")"
	}
	return r.wrapArray(v, text)
}

// target returns what a method scans a value into.
func (r *renderer) target(v plan.Value) string {
	if len(v.Path) == 0 {
		return r.wrapArray(v, "row")
	}
	return r.wrapArray(v, "&row."+strings.Join(v.Path, "."))
}

func (r *renderer) wrapArray(v plan.Value, text string) string {
	if !v.Array {
		return text
	}
	r.imports.use("pq")
	return "pq.Array(" + text + ")"
}
