package check

import (
	"go/constant"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/flow"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// An access is a call that reaches the database.
type access struct {
	*statement
	at   flow.Point
	name string
	// handle is the pool, transaction, queries or repository that the call runs on. ctx is nil if the call takes no context.
	handle, ctx ssa.Value
	// args has the Go value of each of the statement's arguments. targets says where in the call's results each selected item
	// ends up.
	args    []flow.Part
	targets []flow.Path

	// route caches routeOf.
	route *route
	// query is nil unless the call is a method of sqlc's.
	query *query
	// repository is set if the call is a repository's method. hasConditions is then set if the call's clauses guard the write.
	repository    *repository
	hasConditions bool
}

// accessAt returns the access that a call makes. It returns nil if the call does not reach the database, or if its SQL
// cannot be read.
func (c *checker) accessAt(at flow.Point) *access {
	a, known := c.accesses[at]
	if !known {
		a = c.recognize(at)
		c.accesses[at] = a
	}
	return a
}

func (c *checker) recognize(at flow.Point) *access {
	call := at.Instruction.(ssa.CallInstruction).Common()
	callee := flow.Callee(call)
	if callee == nil || callee.Pkg() == nil || len(c.Followed(at)) > 0 {
		return nil
	}
	a := &access{at: at, name: callee.Name()}
	var all, args []ssa.Value
	a.handle, all = flow.Arguments(call)
	for _, arg := range all {
		switch {
		case flow.IsContext(arg.Type()):
			a.ctx = arg
		case typeName(arg.Type()) == "DBTX":
			a.handle = arg
		default:
			args = append(args, arg)
		}
	}
	q, r := c.queryCalled(callee, len(args)), c.repositoryCalled(callee)
	switch {
	case a.handle == nil:
	case q != nil && a.ctx != nil:
		a.statement, a.targets, a.query = q.statement(), q.targets, q
		for _, arg := range q.args {
			a.args = append(a.args, partOf(at, args, arg))
		}
	case r != nil && a.ctx != nil:
		c.repositoryAccess(a, r, args)
	case sendsSQL.MatchString(a.name) && call.Signature().Variadic() && len(args) == 2:
		c.handWritten(a, args[0], flow.Variadic(call))
	}
	if a.statement == nil {
		return nil
	}
	return a
}

func partOf(at flow.Point, args []ssa.Value, arg queryArg) flow.Part {
	if arg.param < 0 || arg.param >= len(args) {
		return flow.Part{}
	}
	return at.Whole(args[arg.param]).In(arg.path)
}

var (
	sendsSQL = regexp.MustCompile(`^(Exec|Query|QueryRow)(Context)?$`)
	// slot matches a placeholder of MySQL's, or a verb of fmt with the quotes around it.
	slot = regexp.MustCompile(`\?|'%[dsvf]'|%[dsvf]`)
)

// handWritten reads SQL that is a constant, or is made by fmt.Sprintf with values in it.
func (c *checker) handWritten(a *access, sql ssa.Value, bound []ssa.Value) {
	text, formatted := c.textOf(a.at.Whole(sql), a.at)
	for _, d := range c.databases {
		var args []flow.Part
		for _, arg := range bound {
			args = append(args, a.at.Whole(arg))
		}
		text, args := withPlaceholders(d.Engine, text, args, formatted)
		type key struct {
			database
			text string
		}
		known, ok := c.statements.Load(key{d, text})
		if !ok {
			known, _ = c.statements.LoadOrStore(key{d, text}, d.readStatement(text))
		}
		if s := known.(*statement); s != nil && (a.statement == nil || s.namesTable && !a.namesTable) {
			a.statement, a.args = s, args
		}
	}
}

func (c *checker) textOf(sql flow.Part, at flow.Point) (text string, formatted []flow.Part) {
	sources := c.Sources(sql, at, flow.Same)
	if len(sources) != 1 {
		return "", nil
	}
	if literal, ok := sources[0].Value.Value.(*ssa.Const); ok && literal.Value != nil && literal.Value.Kind() == constant.String {
		return constant.StringVal(literal.Value), nil
	}
	call, site := sources[0].Call()
	if call == nil || flow.Callee(call) == nil || flow.Callee(call).FullName() != "fmt.Sprintf" {
		return "", nil
	}
	text, _ = c.textOf(site.Whole(call.Args[0]), site)
	for _, arg := range flow.Variadic(call) {
		formatted = append(formatted, site.Whole(arg))
	}
	return text, formatted
}

// withPlaceholders turns the verbs of a format into placeholders, and returns the value for each placeholder.
func withPlaceholders(engine syntax.Engine, text string, bound, formatted []flow.Part) (_ string, args []flow.Part) {
	if len(formatted) == 0 {
		return text, bound
	}
	if engine == syntax.PostgreSQL {
		args, bound = slices.Clone(bound), nil
	}
	return slot.ReplaceAllStringFunc(text, func(match string) string {
		from := &formatted
		if match == "?" {
			from = &bound
		}
		if len(*from) == 0 {
			return match
		}
		if args, *from = append(args, (*from)[0]), (*from)[1:]; engine != syntax.PostgreSQL {
			return "?"
		}
		return "$" + strconv.Itoa(len(args))
	}), args
}

const sqlockPath = "github.com/sqlock/sqlock"

// isIn reports whether callee is declared in one of the named packages of sqlock.
func isIn(callee *types.Func, packages ...string) bool {
	if callee == nil || callee.Pkg() == nil {
		return false
	}
	name, isSqlocks := strings.CutPrefix(callee.Pkg().Path(), sqlockPath+"/")
	return isSqlocks && slices.Contains(packages, name)
}

// named returns the declaration of a named type, or of the named type that t points to. It returns nil for any other type,
// and for a built-in one.
func named(t types.Type) *types.TypeName {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if declared, ok := types.Unalias(t).(*types.Named); ok && declared.Obj().Pkg() != nil {
		return declared.Obj()
	}
	return nil
}

func typeName(t types.Type) string {
	if declared := named(t); declared != nil {
		return declared.Name()
	}
	return ""
}
