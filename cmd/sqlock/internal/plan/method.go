package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/sqlc"
)

// A ClaimMethod is the Go side of a claim.
type ClaimMethod struct {
	Name, Label string
	// ParamsType names the struct of Params, if there are any.
	ParamsType string
	Params     []Field
	// Arguments has what is sent for each of Params, as a selector on the struct.
	Arguments []string
	// OnlyLocks is set for a claim that changes nothing, which makes sense only in a transaction.
	OnlyLocks bool
}

// paramTypes has the types that a claim's parameter can have, and SQL's names for them.
var paramTypes = map[string][]string{
	"string":        {"text", "varchar", "numeric", "decimal"},
	"bool":          {"boolean"},
	"int":           nil,
	"int16":         {"smallint"},
	"int32":         {"integer"},
	"int64":         {"bigint"},
	"float64":       {"double", "double precision"},
	"[]byte":        {"bytea", "blob"},
	"time.Time":     {"timestamp", "timestamptz", "datetime"},
	"time.Duration": {"interval", "duration"},
	"uuid.UUID":     {"uuid"},
}

var paramImports = &sqlc.Scope{Imports: []sqlc.Import{{Path: "time"}, {Path: "github.com/google/uuid"}}}

func namesType(name settings.Word, goName string) bool {
	return strings.EqualFold(name.Text, goName) || slices.Contains(paramTypes[goName], strings.ToLower(name.Text))
}

func isDuration(name settings.Word) bool { return namesType(name, "time.Duration") }

func isDecimal(name settings.Word) bool {
	return strings.EqualFold(name.Text, "decimal") || strings.EqualFold(name.Text, "numeric")
}

func paramType(name settings.Word, h *home) (GoType, error) {
	for goName := range paramTypes {
		if namesType(name, goName) {
			return GoType{text: goName, scope: paramImports, home: h}, nil
		}
	}
	return GoType{}, problem.At(name.Position, "unknown parameter type %q", name.Text).Fix("the types are %s", problem.OneOf(slices.Sorted(maps.Keys(paramTypes))))
}

func (r *Repository) addClaim(claim settings.Claim, h *home) error {
	m := ClaimMethod{Name: "Claim" + h.exported(claim.Name.Text), Label: claim.Name.Text, OnlyLocks: len(claim.Set) == 0}
	if slices.ContainsFunc(r.Claims, func(other ClaimMethod) bool { return other.Name == m.Name }) {
		return problem.At(claim.Name.Position, "two claims of %s would be called %s", r.Name, m.Name).Fix("rename one")
	}
	for _, param := range claim.Params {
		goType, err := paramType(param.Type, h)
		if err != nil {
			return err
		}
		field := Field{Name: h.exported(param.Name.Text), Type: goType}
		if slices.ContainsFunc(m.Params, func(other Field) bool { return strings.EqualFold(other.Name, field.Name) }) {
			return problem.At(param.Name.Position, "two parameters of the claim would be called %s", field.Name).Fix("rename one")
		}
		argument := field.Name
		if isDuration(param.Type) {
			argument += ".Microseconds()"
		}
		m.Params, m.Arguments = append(m.Params, field), append(m.Arguments, argument)
	}
	r.Claims = append(r.Claims, m)
	return nil
}
