package plan

import (
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/sqlc"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A Query is the method for a portable query.
type Query struct {
	Name, Command string
	Comments      []string
	// Locks is set for a method that only a transaction has.
	Locks bool
	// Params are in a struct, which is Arg, if there are more than sqlc's limit.
	Params []Field
	Arg    *GoType
	// Row is nil for a query that returns none.
	Row        *GoType
	Statements []Statement
}

// A Statement is a query on one engine.
type Statement struct {
	Engine        syntax.Engine
	SQL           string
	Args, Targets []Value
}

// A Value is a field of the parameters or of a row.
type Value struct {
	// Path is empty for a row of one column.
	Path        []string
	Array, List bool
}

// A Struct is a type that portable queries need. It has Fields or an Alias.
type Struct struct {
	Name, Doc string
	Alias     *GoType
	Fields    []Field
}

// queryPlanner adds the queries of one sql entry to a package.
type queryPlanner struct {
	*Package
	home *home
	// taken has the package's names, and declared the type for each of sqlc's structs.
	taken    map[string]bool
	declared map[string]GoType
}

func (p *Package) newQueryPlanner(h *home, taken map[string]bool) *queryPlanner {
	planner := &queryPlanner{Package: p, home: h, taken: taken, declared: map[string]GoType{}}
	for _, r := range p.Repositories {
		if r.home == h {
			planner.declared[r.sqlcModel] = GoType{text: r.Model}
		}
	}
	return planner
}

func (p *queryPlanner) add(forms portable) {
	first := forms[0]
	q := &Query{Name: first.Name, Command: first.Command}
	for _, comment := range first.Comments {
		q.Comments = append(q.Comments, strings.Split(strings.Trim(comment, "-#/*"), "\n")...)
	}
	if first.Params != nil {
		if q.Params = p.fields(first, first.Params); len(q.Params) > first.Entry.ParameterLimit() {
			q.Arg = new(p.declare(first, first.Params, "has the parameters of "+q.Name))
		}
	}
	if first.Result != "" {
		if q.Row = (&GoType{text: first.Result, scope: first.Scope, home: p.home}); len(first.Targets[0].Path) > 0 {
			q.Row = new(p.declare(first, first.Structs[first.Result], "is a row that "+q.Name+" returns"))
		}
	}
	for _, f := range forms {
		q.Locks = q.Locks || f.Locks
		q.Statements = append(q.Statements, Statement{Engine: f.Entry.Engine, SQL: f.SQL, Args: named(f.Args, first.Args), Targets: named(f.Targets, first.Targets)})
	}
	p.Queries = append(p.Queries, q)
}

// named gives one engine's values the Go names that the first has for them.
func named(values, first []sqlc.Value) []Value {
	all := make([]Value, len(values))
	for i, v := range values {
		all[i] = Value{Array: v.Array, List: v.List}
		for _, field := range first[slices.IndexFunc(first, func(other sqlc.Value) bool { return other.Name() == v.Name() })].Path {
			all[i].Path = append(all[i].Path, ensureExported(field.Name))
		}
	}
	return all
}

// declare returns the package's type for one of sqlc's structs.
func (p *queryPlanner) declare(f form, model *sqlc.Model, doc string) GoType {
	if known, ok := p.declared[model.Name]; ok {
		return known
	}
	s := &Struct{Name: ensureExported(model.Name), Doc: doc}
	for p.taken[s.Name] {
		s.Name = "Query" + s.Name
	}
	p.taken[s.Name], p.declared[model.Name] = true, GoType{text: s.Name}
	embedsUnexported := slices.ContainsFunc(model.Fields, func(field sqlc.Field) bool {
		return f.Structs[field.Type] != nil && !hasOnlyExported(f.Structs[field.Type])
	})
	if p.home.types[model.Name] && f.Entry.UsesPgx() == p.PGX && hasOnlyExported(model) && !embedsUnexported {
		s.Alias = &GoType{text: model.Name, scope: model.Scope, home: p.home}
	} else {
		s.Fields = p.fields(f, model)
	}
	p.Structs = append(p.Structs, s)
	return p.declared[model.Name]
}

func (p *queryPlanner) fields(f form, model *sqlc.Model) []Field {
	fields := make([]Field, len(model.Fields))
	for i, field := range model.Fields {
		fields[i] = Field{Name: ensureExported(field.Name), Type: GoType{text: field.Type, scope: model.Scope, home: p.home}, JSONTag: field.JSONTag}
		if slices.ContainsFunc(f.Targets, func(v sqlc.Value) bool { return len(v.Path) > 1 && v.Path[0] == field }) {
			fields[i].Type = p.declare(f, f.Structs[field.Type], "is a row of a table")
		}
	}
	return fields
}
