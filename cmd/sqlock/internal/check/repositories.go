package check

import (
	"go/ast"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/flow"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/sqlc"
)

// A repository is a table as the generated package describes it.
type repository struct {
	table string
	// columns has the column of each of the model's fields, by the field's name.
	columns map[string]column
}

func (p *project) readRepositories(declarations []ast.Decl) map[string]*repository {
	byModel, byType := map[string]*repository{}, map[string]*repository{}
	for _, value := range values(declarations) {
		if description, ok := value.(*ast.CompositeLit); ok {
			if kind, ok := description.Type.(*ast.IndexListExpr); ok && types.ExprString(kind.X) == "support.Table" {
				byModel[types.ExprString(kind.Indices[0])] = p.readDescription(description)
			}
		}
	}
	for _, declaration := range declarations {
		if method, ok := declaration.(*ast.FuncDecl); ok && method.Recv != nil && slices.Contains([]string{"Get", "Lock"}, method.Name.Name) && method.Type.Results != nil {
			byType[types.ExprString(method.Recv.List[0].Type)] = byModel[types.ExprString(method.Type.Results.List[0].Type)]
		}
	}
	return byType
}

// readDescription reads a generated support.Table literal. It relies on the fields and each engine's columns being listed in
// the same order.
func (p *project) readDescription(description *ast.CompositeLit) *repository {
	r := &repository{columns: map[string]column{}}
	var fields, names []string
	ast.Inspect(description, func(node ast.Node) bool {
		pair, ok := node.(*ast.KeyValueExpr)
		if !ok {
			return true
		}
		switch types.ExprString(pair.Key) {
		case "Name":
			names = append(names, strings.ToLower(sqlc.StringOf(pair.Value)))
		case "Fields":
			ast.Inspect(pair.Value, func(node ast.Node) bool {
				if field, ok := node.(*ast.SelectorExpr); ok {
					fields = append(fields, field.Sel.Name)
				}
				return true
			})
		case "PostgreSQL", "MySQL", "SQLite", "Columns":
			return true
		}
		return false
	})
	if len(names) <= len(fields) {
		return nil
	}
	r.table, names = names[0], names[1:]
	for i, field := range fields {
		r.columns[field] = column{r.table, names[i]}
	}
	return r
}

func (p *project) repositoryCalled(method *types.Func) *repository {
	if receiver := method.Signature().Recv(); receiver != nil && method.Pkg().Path() == p.storePath {
		return p.repositories[typeName(receiver.Type())]
	}
	return nil
}

// repositoryAccess fills in what a call of a repository's method reads, writes and locks. args are the arguments after the
// context.
func (c *checker) repositoryAccess(a *access, r *repository, args []ssa.Value) {
	a.statement = &statement{namesTable: true, pins: map[column]int{}}
	a.repository = r
	if len(args) > 0 && slices.Contains([]string{"Get", "Patch", "Modify"}, a.name) {
		// Each of a table's keys has a repository type of its own.
		a.pins[column{r.table, typeName(a.handle.Type())}], a.args = 0, []flow.Part{a.at.Whole(args[0])}
	}
	switch a.name {
	case "Lock", "LockMany", "Verify":
		a.locks = true
	case "Insert", "InsertMany":
		a.inserts = true
		if t := c.tableNamed(r.table); t != nil && a.name == "Insert" {
			a.inserted = &insertion{table: t, args: map[column][]int{}}
			for _, field := range slices.Sorted(maps.Keys(r.columns)) {
				if given, _, _ := types.LookupFieldOrMethod(args[0].Type(), true, nil, field); given != nil {
					a.inserted.args[r.columns[field]], a.args = []int{len(a.args)}, append(a.args, a.at.Whole(args[0]).In(flow.Field(field)))
				}
			}
		}
	case "Patch", "PatchMany", "Put":
		c.readClauses(a, r, args[len(args)-1])
	}
	row, gives := map[string]flow.Path{"Get": "", "GetOrInsert": "", "Lock": "", "LockMany": flow.AnyElement}[a.name]
	for _, field := range slices.Sorted(maps.Keys(r.columns)) {
		if gives {
			a.results, a.targets = append(a.results, []column{r.columns[field]}), append(a.targets, flow.Result(0)+row+flow.Field(field))
		}
		if a.name == "Put" {
			a.assign(r.columns[field], a.at.Whole(args[0]).In(flow.Field(field)), a.hasConditions)
		}
	}
}

// assign adds an update that stores a value.
func (a *access) assign(c column, value flow.Part, tested bool) {
	a.updates = append(a.updates, update{column: c, args: []int{len(a.args)}, tested: tested})
	a.args = append(a.args, value)
}

func (c *checker) readClauses(a *access, r *repository, list ssa.Value) {
	var tested []column
	for _, clause := range c.Sources(a.at.Whole(list).In(flow.AnyElement), a.at, flow.Same) {
		call, at := clause.Call()
		if _, isNil := clause.Value.Value.(*ssa.Const); isNil {
			continue
		}
		target, known := c.columnOfClause(r, call, at)
		switch {
		case !known: // It may test anything.
			a.hasConditions = true
		case flow.Callee(call).Name() == "To":
			a.assign(target, at.Whole(call.Args[1]), false)
		case flow.Callee(call).Name() != "Add" && flow.Callee(call).Name() != "ToNow":
			tested = append(tested, target)
		}
	}
	for _, test := range tested {
		a.hasConditions = a.hasConditions || c.isVersion(test) || slices.ContainsFunc(a.updates, func(u update) bool { return u.column == test })
	}
	for i := range a.updates {
		a.updates[i].tested = a.hasConditions
	}
}

// columnOfClause reads a call such as StockColumns.Quantity.To(n).
func (c *checker) columnOfClause(r *repository, call *ssa.CallCommon, at flow.Point) (_ column, known bool) {
	if call == nil || !isIn(flow.Callee(call), "optlock") || call.Signature().Recv() == nil {
		return column{}, false
	}
	sources := c.Sources(at.Whole(call.Args[0]), at, flow.Same)
	if len(sources) != 1 {
		return column{}, false
	}
	target, known := r.columns[sources[0].Path.Last()]
	return target, known
}

// modifiedAt tests whether a place is in the row that a Modify passes to its callback. If so, it returns that Modify and the
// place's column.
func (c *checker) modifiedAt(place flow.Part) (*access, column) {
	if _, isRow := place.Value.Value.(*ssa.Parameter); !isRow || !place.Frame.IsCallback {
		return nil, column{}
	}
	modify := c.accessAt(place.Frame.Site)
	if modify == nil || modify.repository == nil || modify.name != "Modify" {
		return nil, column{}
	}
	field, _ := place.Path.First()
	return modify, modify.repository.columns[field]
}
