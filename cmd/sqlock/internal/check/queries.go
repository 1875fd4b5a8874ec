package check

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"
	"sync"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/flow"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/sqlc"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A query is a method that sqlc has generated.
type query struct {
	// statement parses the SQL on first use.
	statement func() *statement
	// args has the source of each placeholder's value. targets says where in the method's results each selected item ends up.
	args    []queryArg
	targets []flow.Path
	// arity counts the parameters, other than the context and the database.
	arity int
	// command is sqlc's, such as :many. hasVersioned is set if there is a versioned variant.
	command      string
	hasVersioned bool
}

// A queryArg is one of a method's parameters, or a field or element of one. param is -1 if the value comes from elsewhere.
type queryArg struct {
	param int
	path  flow.Path
}

func (d database) readQueries(declarations []ast.Decl) map[string]*query {
	queries, constants := map[string]*query{}, values(declarations)
	for _, declaration := range declarations {
		method, ok := declaration.(*ast.FuncDecl)
		if !ok || method.Recv == nil || method.Body == nil {
			continue
		}
		r := queryReader{name: method.Name.Name, constants: constants, variables: map[string]queryArg{}}
		r.readMethod(method)
		if header := strings.Fields(r.sql); len(header) > 3 {
			for i, target := range r.targets {
				if header[3] == ":many" {
					target = flow.AnyElement + target
				}
				r.targets[i] = flow.Result(0) + target
			}
			r.command = header[3]
			r.statement = sync.OnceValue(func() *statement { return d.readStatement(r.sql) })
			queries[method.Name.Name] = &r.query
		}
	}
	for name, q := range queries {
		q.hasVersioned = queries[name+"Versioned"] != nil
	}
	return queries
}

func (p *project) parseQueries() {
	for _, queries := range p.queries {
		for _, q := range queries {
			q.statement()
		}
	}
}

// A queryReader finds what one method sends and scans.
type queryReader struct {
	query
	name, sql string
	constants map[string]ast.Expr
	// variables has the parameters, and the variables that range over them.
	variables map[string]queryArg
}

func (r *queryReader) readMethod(method *ast.FuncDecl) {
	for _, field := range method.Type.Params.List {
		for _, name := range field.Names {
			if kind := types.ExprString(field.Type); kind != "context.Context" && kind != "DBTX" {
				r.variables[name.Name] = queryArg{param: r.arity}
				r.arity++
			}
		}
	}
	ast.Inspect(method.Body, r.visit)
}

func (r *queryReader) visit(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.Ident:
		if r.isSQL(node) {
			r.sql = sqlc.StringOf(r.constants[node.Name])
		}
	case *ast.RangeStmt: // Over a sqlc.slice, or over the items of a batch.
		if element, ok := node.Value.(*ast.Ident); ok {
			list := r.arg(node.X)
			r.variables[element.Name] = queryArg{list.param, list.path + flow.AnyElement}
		}
	case *ast.CompositeLit: // The values of one item of a batch.
		r.addArgs(node.Elts)
	case *ast.CallExpr:
		r.visitCall(node)
	}
	return true
}

// readCopy makes up the INSERT that pgx's CopyFrom stands for. Its arguments are the context, the table's name and the columns.
func (r *queryReader) readCopy(call *ast.CallExpr) {
	names := func(list ast.Expr) (quoted []string) {
		if literal, ok := list.(*ast.CompositeLit); ok {
			for _, name := range literal.Elts {
				quoted = append(quoted, syntax.PostgreSQL.Quote(sqlc.StringOf(name)))
			}
		}
		return quoted
	}
	columns := names(call.Args[2])
	r.sql = fmt.Sprintf("-- name: %s :copyfrom\nINSERT INTO %s (%s) VALUES (%s)",
		r.name, strings.Join(names(call.Args[1]), "."), strings.Join(columns, ", "), strings.Join(slices.Repeat([]string{"$1"}, len(columns)), ", "))
}

func (r *queryReader) visitCall(call *ast.CallExpr) {
	if strings.HasSuffix(types.ExprString(call.Fun), ".CopyFrom") && len(call.Args) == 4 && r.sql == "" {
		r.readCopy(call)
	}
	if strings.HasSuffix(types.ExprString(call.Fun), ".Scan") {
		for _, target := range call.Args {
			_, path := splitSelectors(target)
			r.targets = append(r.targets, path)
		}
	}
	for i, arg := range call.Args {
		if name, ok := arg.(*ast.Ident); ok && !call.Ellipsis.IsValid() && (r.isSQL(name) || name.Name == "queryParams") {
			r.addArgs(call.Args[i+1:])
		}
	}
}

// isSQL reports whether an identifier is the constant with this query's SQL. It compares the query's name, since a parameter
// can have the same name as another query's constant.
func (r *queryReader) isSQL(name *ast.Ident) bool {
	return strings.HasPrefix(sqlc.StringOf(r.constants[name.Name]), "-- name: "+r.name+" ")
}

func (r *queryReader) addArgs(expressions []ast.Expr) {
	for _, expression := range expressions {
		r.args = append(r.args, r.arg(expression))
	}
}

func (r *queryReader) arg(expression ast.Expr) queryArg {
	root, path := splitSelectors(expression)
	variable, ok := r.variables[root]
	if !ok {
		return queryArg{param: -1}
	}
	return queryArg{variable.param, variable.path + path}
}

// splitSelectors returns the variable and the fields in an expression. For pq.Array(&i.Tags), those are i and Tags.
func splitSelectors(expression ast.Expr) (root string, path flow.Path) {
	switch x := expression.(type) {
	case *ast.Ident:
		return x.Name, ""
	case *ast.UnaryExpr:
		return splitSelectors(x.X)
	case *ast.SelectorExpr:
		root, path = splitSelectors(x.X)
		return root, path + flow.Field(x.Sel.Name)
	case *ast.CallExpr:
		if len(x.Args) == 1 {
			return splitSelectors(x.Args[0])
		}
	}
	return "", ""
}

// queryCalled returns the query that a method runs, or nil. The method may belong to sqlc's Queries, to the portable queries
// that sqlock generates, or to an interface.
func (p *project) queryCalled(method *types.Func, arity int) *query {
	receiver := method.Signature().Recv()
	if receiver == nil {
		return nil
	}
	if own, isSqlcs := p.queries[method.Pkg().Path()]; isSqlcs && (typeName(receiver.Type()) == "Queries" || types.IsInterface(receiver.Type())) {
		return own[method.Name()]
	}
	portable := method.Pkg().Path() == p.storePath && strings.HasSuffix(typeName(receiver.Type()), "Queries")
	for _, path := range p.queryPackages {
		q := p.queries[path][method.Name()]
		if q != nil && q.arity == arity && (portable || types.IsInterface(receiver.Type()) && usesOnly(method.Signature(), path, method.Pkg())) {
			return q
		}
	}
	return nil
}

// usesOnly reports whether an interface's method could be implemented by sqlc's package at path. It cannot be if its
// signature has a type from the package that declares the interface, unless that is sqlc's package.
func usesOnly(signature *types.Signature, path string, declaring *types.Package) bool {
	others := false
	types.TypeString(types.NewSignatureType(nil, nil, nil, signature.Params(), signature.Results(), false), func(pkg *types.Package) string {
		others = others || pkg == declaring && pkg.Path() != path
		return ""
	})
	return !others
}
