package sqlc

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/variant"
)

// A Query is a portable query as sqlc compiles it for the repository package's driver.
type Query struct {
	variant.Variant
	// SQL has the engine's placeholders, and a list of columns for each star.
	SQL string
	// Params is nil if there are none.
	Params *Model
	// Result is the type of a row, if the query returns any.
	Result string
	// Args are in the order of the placeholders, and Targets in that of the columns.
	Args, Targets []Value

	*Scope
	// Structs has the package's structs, by name.
	Structs map[string]*Model
}

// A Value is a field of the parameters or of a row.
type Value struct {
	// Path is empty for a row of one column, and has two fields under sqlc.embed.
	Path []Field
	// Array is set for a PostgreSQL array, and List for a sqlc.slice.
	Array, List bool
}

// Name is the value's name in SQL, in lower case.
func (v Value) Name() string {
	names := make([]string, len(v.Path))
	for i, field := range v.Path {
		names[i] = strings.ToLower(field.DBTag)
	}
	return strings.Join(names, ".")
}

// addPortable has sqlc compile the portable queries once more, in one fixed style, so
// that what it sends and scans can be read from its Go whatever the user's settings.
func (b *build) addPortable(unit *Unit) error {
	if len(unit.Portable) == 0 {
		return nil
	}
	out := filepath.Join(b.folder(), "out")
	file := variant.Compose(filepath.Join(b.folder(), "portable.sql"), "", unit.Portable)
	if err := writeFile(file.Path, file.Text); err != nil {
		return err
	}
	b.variants[file.Path] = file

	options := plainOptions(unit.Entry)
	if b.project.ForPgx() {
		options = goOptions(unit.Entry)
	}
	maps.Copy(options, map[string]any{
		"query_parameter_limit": 0, "emit_db_tags": true, "emit_prepared_queries": false, "emit_exported_queries": false, "omit_unused_structs": true,
		"emit_methods_with_db_argument": false, "emit_params_struct_pointers": false, "emit_result_struct_pointers": false,
	})
	b.collect = append(b.collect, func(r *Result) error {
		p, err := readPackage(out)
		for i := 0; err == nil && i < len(unit.Portable); i++ {
			var q *Query
			q, err = p.query(unit.Portable[i])
			if err == nil && unit.Entry.Engine == syntax.SQLite {
				q.unnumber()
			}
			r.Queries[unit.Entry] = append(r.Queries[unit.Entry], q)
		}
		return err
	})
	return b.addEntry(maps.Clone(unit.Entry.Raw), unit.Schema, []string{file.Path}, options, out)
}

func (p *goPackage) query(v variant.Variant) (*Query, error) {
	method := p.methods[v.Name]
	if method == nil {
		return nil, fmt.Errorf("%s: sqlc generated no method for %s", v.Origin, v.Name)
	}
	q := &Query{Variant: v, Scope: &p.Scope, Structs: p.structs, Params: p.structs[v.Name+"Params"]}
	if v.Command == ":one" || v.Command == ":many" {
		q.Result = types.ExprString(method.Type.Results.List[0].Type)
	}
	if v.Command == ":many" {
		q.Result = strings.TrimPrefix(q.Result, "[]")
	}
	if name := []rune(v.Name); len(name) > 0 {
		q.SQL = strings.TrimSpace(StringOf(p.constants[strings.ToLower(string(name[0]))+string(name[1:])]))
	}
	if q.SQL == "" {
		return nil, fmt.Errorf("%s: sqlc generated no SQL for %s", v.Origin, v.Name)
	}

	addArg := func(expression ast.Expr, list bool) {
		if value, root := p.value(expression, q.Params); root == "arg" {
			value.List = list
			q.Args = append(q.Args, value)
		}
	}
	ast.Inspect(method.Body, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.RangeStmt:
			addArg(node.X, true)
		case *ast.CallExpr:
			function := types.ExprString(node.Fun)
			for _, arg := range node.Args {
				if function == "append" || strings.HasPrefix(function, "q.db.") {
					addArg(arg, false)
				} else if strings.HasSuffix(function, ".Scan") {
					target, _ := p.value(arg, p.structs[q.Result])
					q.Targets = append(q.Targets, target)
				}
			}
		}
		return true
	})
	return q, nil
}

// value reads an expression such as pq.Array(&i.Tags), whose root variable is a model.
func (p *goPackage) value(expression ast.Expr, model *Model) (v Value, root string) {
	text, array := strings.CutPrefix(types.ExprString(expression), "pq.Array(")
	names := strings.Split(strings.Trim(text, "&)"), ".")
	for _, name := range names[1:] {
		if model == nil {
			return v, ""
		}
		i := slices.IndexFunc(model.Fields, func(f Field) bool { return f.Name == name })
		if i < 0 {
			return v, ""
		}
		v.Path, model = append(v.Path, model.Fields[i]), p.structs[model.Fields[i].Type]
	}
	v.Array = array
	return v, names[0]
}

// StringOf returns the value of string literals that are added together.
func StringOf(expression ast.Expr) string {
	switch x := expression.(type) {
	case *ast.BinaryExpr:
		return StringOf(x.X) + StringOf(x.Y)
	case *ast.BasicLit:
		if x.Kind == token.STRING {
			text, _ := strconv.Unquote(x.Value)
			return text
		}
	}
	return ""
}
