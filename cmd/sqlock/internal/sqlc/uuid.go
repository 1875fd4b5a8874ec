package sqlc

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
)

// QueriesWithUUIDs returns the SQL of each of an entry's queries that has a parameter of a UUID type, by the query's name.
func (r *Result) QueriesWithUUIDs(entry *settings.Entry) (map[string]string, error) {
	isUUID := func(f Field) bool { return strings.Contains(f.Type, "uuid.") }
	found := map[string]string{}
	for _, q := range r.Queries[entry] {
		if q.Params != nil && slices.ContainsFunc(q.Params.Fields, isUUID) {
			found[q.Name] = q.SQL
		}
	}
	if entry.Go == nil {
		return found, nil
	}
	p, err := parsePackage(r.Files, r.filesIn(entry.Go.Out)...)
	if err != nil {
		return nil, err
	}
	takesUUID := func(param *ast.Field) bool {
		name := types.ExprString(param.Type)
		params := p.structs[strings.TrimLeft(name, "[]*")]
		return isUUID(Field{Type: name}) || params != nil && slices.ContainsFunc(params.Fields, isUUID)
	}
	for name, method := range p.methods {
		// sqlc names a query's constant after its method.
		for constant, text := range p.constants {
			if strings.EqualFold(constant, name) && slices.ContainsFunc(method.Type.Params.List, takesUUID) {
				found[name] = types.ExprString(text)
			}
		}
	}
	return found, nil
}
