package plan

import (
	"go/ast"
	"go/parser"
	"go/types"
	"path"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/sqlc"
)

// A GoType is a type as one of sqlc's files spells it, with what its names refer
// to. With no scope it is one of the repository package's own.
type GoType struct {
	text  string
	scope *sqlc.Scope
	home  *home
}

// Is reports whether sqlc spells the type so.
func (t GoType) Is(spelling string) bool { return t.text == spelling }

// IsRawJSON reports whether the type is a json.RawMessage, or one that can be NULL.
func (t GoType) IsRawJSON() bool { return strings.HasSuffix(t.text, "RawMessage") }

// Spell writes the type for another file, where qualify imports a package and returns its name.
func (t GoType) Spell(qualify func(sqlc.Import) string) string {
	expression, err := parser.ParseExpr(t.text)
	if err != nil || t.scope == nil {
		return t.text
	}
	ast.Inspect(expression, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			if pkg, ok := node.X.(*ast.Ident); ok {
				pkg.Name = qualify(t.imported(pkg.Name))
			}
			return false
		case *ast.Ident:
			node.Name = t.spellLocal(node.Name, qualify)
		}
		return true
	})
	return strings.ReplaceAll(types.ExprString(expression), "interface{}", "any")
}

func (t GoType) spellLocal(name string, qualify func(sqlc.Import) string) string {
	switch {
	case types.Universe.Lookup(name) != nil:
		return name
	case t.home.types[name], !t.scope.Siblings[name]: // The second is a type that the user wrote there.
		return qualify(t.home.Import) + "." + name
	case strings.HasPrefix(name, "Null") && t.scope.Siblings[strings.TrimPrefix(name, "Null")]:
		return qualify(sqlc.Import{Name: "sql", Path: "database/sql"}) + ".NullString"
	}
	return "string" // An enum that sqlc left out of the package.
}

// imported finds the import behind a package's name. A path need not end in the
// name, as with gopkg.in/guregu/null.v4 or github.com/jackc/pgx/v5.
func (t GoType) imported(name string) sqlc.Import {
	for _, fits := range []func(sqlc.Import) bool{
		func(i sqlc.Import) bool { return i.Name == name },
		func(i sqlc.Import) bool { return i.Name == "" && path.Base(i.Path) == name },
		func(i sqlc.Import) bool { return i.Name == "" && strings.Contains(path.Base(i.Path), name) },
		func(i sqlc.Import) bool { return i.Name == "" && strings.Contains(path.Base(path.Dir(i.Path)), name) },
		func(i sqlc.Import) bool { return i.Name == "" && strings.Contains(i.Path, name) },
	} {
		for _, candidate := range t.scope.Imports {
			if fits(candidate) {
				return sqlc.Import{Name: name, Path: candidate.Path}
			}
		}
	}
	return sqlc.Import{Name: name, Path: name}
}
