package check

import (
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/flow"
)

// A route says where a query runs: on the pool, on a runner or in a transaction.
type route int

const (
	unknownRoute route = iota
	// onPool gives each statement a transaction of its own.
	onPool
	// onRunner uses the transaction in the context, if there is one.
	onRunner
	inTransaction
	// eitherWay is on the pool for some callers, and in a transaction for others.
	eitherWay
)

// maxHops limits how many constructors, fields and callers are followed to find where a handle, a context or an option was
// made.
const maxHops = 12

func declaresRunner(pkg *types.Package) bool {
	return slices.Contains([]string{sqlockPath + "/retry", sqlockPath + "/pgxtx", sqlockPath + "/sqlxtx"}, pkg.Path())
}

func (p *project) routeOfType(t types.Type) route {
	declared := named(t)
	if declared == nil {
		return unknownRoute
	}
	path, name := declared.Pkg().Path(), declared.Name()
	isDriver := path == "database/sql" || path == "github.com/jmoiron/sqlx" || strings.HasPrefix(path, "github.com/jackc/pgx")
	isSqlocks := path == p.storePath || declaresRunner(declared.Pkg())
	switch {
	case (isDriver || isSqlocks) && name == "Tx", path == p.storePath && (name == "TxQueries" || strings.HasSuffix(name, "TxRepository")):
		return inTransaction
	case isDriver && (name == "DB" || name == "Pool"):
		return onPool
	case isSqlocks && (name == "Runner" || name == "Store"):
		return onRunner
	}
	return unknownRoute
}

// carriesTransaction reports whether a value of type t can be bound to a transaction.
func (p *project) carriesTransaction(t types.Type) bool {
	return p.routeOfType(t) == inTransaction || slices.Contains([]string{"Queries", "Querier", "DBTX"}, typeName(t))
}

func (c *checker) handleSources(handle flow.Part, at flow.Point) []flow.Part {
	return c.SourcesOfType(handle, at, func(t types.Type) bool { return c.routeOfType(t) != unknownRoute })
}

func (c *checker) routeOf(a *access) route {
	if a.route == nil {
		a.route = new(unknownRoute)
		if a.handle != nil {
			*a.route = c.routeAt(a.at.Whole(a.handle), a.at, maxHops)
		}
	}
	if *a.route != eitherWay {
		return *a.route
	}
	if !c.carriesInContext || a.ctx == nil {
		return unknownRoute
	}
	// The transaction is the context's, if that has one.
	roots, known := c.contextRoots(a.at.Whole(a.ctx), a.at, maxHops)
	hasOne := func(root flow.Part) bool { call, _ := root.Call(); return call != nil && c.putsTransaction(call) }
	if known && !slices.ContainsFunc(roots, hasOne) && (c.transactionAt(a.at) != nil || c.isEntry(a.at.Chain(nil)[0].Frame.Func)) {
		return onPool
	}
	return unknownRoute
}

// isEntry reports whether a root function's caller is outside the program, and so has none of its transactions.
func (c *checker) isEntry(root *ssa.Function) bool {
	hasRequest := slices.ContainsFunc(root.Params, func(param *ssa.Parameter) bool { return !flow.IsContext(param.Type()) && flow.IsRequest(param.Type()) })
	return hasRequest || root.Name() == "main"
}

// routeAt returns the route of a handle. If the handle can come from several places whose routes differ, the route is
// eitherWay or unknown.
func (c *checker) routeAt(handle flow.Part, at flow.Point, hops int) route {
	var routes []route
	for _, source := range c.handleSources(handle, at) {
		if _, isNil := source.Value.Value.(*ssa.Const); !isNil && hops > 0 {
			routes = append(routes, c.routeOfSource(source, hops-1))
		}
	}
	return agreed(routes)
}

func agreed(routes []route) route {
	slices.Sort(routes)
	switch routes = slices.Compact(routes); {
	case len(routes) == 1:
		return routes[0]
	case len(routes) == 0 || slices.Contains(routes, unknownRoute) || slices.Contains(routes, onRunner):
		return unknownRoute
	}
	return eitherWay
}

// An outsider is a part of a value that comes from outside a root function.
type outsider struct {
	ssa.Value
	path flow.Path
}

func (c *checker) routeOfSource(source flow.Part, hops int) route {
	if known := c.routeOfType(source.Type()); known != unknownRoute {
		return known
	}
	if call, at := source.Call(); call != nil && flow.Callee(call) != nil && flow.Callee(call).Pkg() != nil {
		callee := flow.Callee(call)
		_, isSqlcs := c.queries[callee.Pkg().Path()]
		switch name := callee.Name(); {
		case name == "WithTx", name == "Value" && callee.Pkg().Path() == "context":
			return inTransaction
		case isSqlcs && (name == "New" || name == "Prepare") && len(call.Args) > 0:
			return c.routeAt(at.Whole(call.Args[len(call.Args)-1]), at, hops)
		case callee.Pkg().Path() == c.storePath && name == "With":
			return c.routeAt(at.Whole(call.Args[0]), at, hops)
		}
	}
	key := outsider{source.Value.Value, source.Path}
	if known, ok := c.routes[key]; ok {
		return known
	}
	c.routes[key] = unknownRoute // The search can lead back here.
	c.routes[key] = c.routeOfOrigins(source, hops)
	return c.routes[key]
}

func (c *checker) routeOfOrigins(source flow.Part, hops int) route {
	var routes []route
	for _, origin := range c.Origins(source) {
		routes = append(routes, c.routeAt(origin.Part, origin.At, hops))
	}
	// If a service keeps queries in a field and calls WithTx on them, the queries in that field run on the pool.
	if c.withTxFields[source.Variable()] && !slices.ContainsFunc(routes, func(r route) bool { return r > onPool }) {
		return onPool
	}
	// A field that is either way may belong to another value than this one.
	if found := agreed(routes); found != eitherWay {
		return found
	}
	return unknownRoute
}

// fieldsGivenToWithTx returns the fields and variables on which WithTx is called. It leaves out a package
// that imports a runner, since its queries may then be on that runner rather than on the pool.
func fieldsGivenToWithTx(functions []*ssa.Function) map[types.Object]bool {
	fields := map[types.Object]bool{}
	for _, function := range functions {
		for call := range callsIn(function) {
			receiver, _ := flow.Arguments(call.Common())
			load, ok := receiver.(*ssa.UnOp)
			if ok && flow.Callee(call.Common()).Name() == "WithTx" && flow.VariableAt(load.X) != nil && !slices.ContainsFunc(function.Pkg.Pkg.Imports(), declaresRunner) {
				fields[flow.VariableAt(load.X)] = true
			}
		}
	}
	return fields
}

// contextRoots returns the contexts that ctx is derived from, as far back as one that gets a transaction.
// It reports false if it cannot tell, or if the code detaches
// the context or joins a transaction on purpose.
func (c *checker) contextRoots(ctx flow.Part, at flow.Point, hops int) (roots []flow.Part, known bool) {
	for _, source := range c.Sources(ctx, at, flow.Same) {
		call, site := source.Call()
		if call == nil {
			if _, isParameter := source.Value.Value.(*ssa.Parameter); !isParameter || source.Path != "" {
				return nil, false
			}
			roots = append(roots, source)
			continue
		}
		callee := flow.Callee(call)
		if callee == nil || callee.Name() == "Detach" || callee.Name() == "Join" || hops == 0 {
			return nil, false
		}
		parent := slices.IndexFunc(call.Args, func(arg ssa.Value) bool { return flow.IsContext(arg.Type()) })
		if parent < 0 || c.putsTransaction(call) {
			roots = append(roots, source)
			continue
		}
		more, known := c.contextRoots(site.Whole(call.Args[parent]), site, hops-1)
		if !known {
			return nil, false
		}
		roots = append(roots, more...)
	}
	return roots, len(roots) > 0
}

// checkRoute reports a lock that is taken outside a transaction, and a query that runs beside the transaction which it should be in.
func (c *checker) checkRoute(a *access) {
	callback, tx := c.outermostTransaction(a.at.Frame), c.transactionAt(a.at)
	if a.handle == nil || !a.locks && (tx == nil && callback == nil || !a.namesTable) {
		return
	}
	from := a.at.Frame
	if tx != nil {
		from = c.authorOf(tx, a)
	}
	switch route := c.routeOf(a); {
	case route == inTransaction:
	case callback != nil && route == onPool:
		c.report(a.at, a.at.Frame, escapesTransaction, "build the queries on the runner, so that they join the transaction in the context, or on the callback's tx",
			"%s runs on the pool, inside a runner's callback, so it is neither rolled back nor retried with the transaction", a.name)
	case callback != nil && c.usesOuterContext(a, route, callback):
		c.report(a.at, a.at.Frame, escapesTransaction, "pass the callback's own context; to leave the transaction on purpose, pass retry.Detach(ctx)",
			"%s has a context from outside the runner's callback, so it runs outside the transaction", a.name)
	case a.locks && (route == onPool || route == onRunner && c.startsContext(a)):
		c.report(a.at, from, lockWithoutTransaction, "call it inside runner.Do with the callback's context; or on WithTx(tx)",
			"%s takes a lock outside a transaction, so the lock ends as soon as the query returns", a.name)
		if tx != nil {
			tx.lostLock = true
		}
	case tx != nil && !tx.lostLock && route == onPool && a.writes() && c.mayCommitAfter(tx, a):
		c.report(a.at, from, escapesTransaction, "build the queries on a runner, which finds the transaction in the context; or use the transaction's queries, from WithTx(tx)",
			"%s runs on the pool while a transaction is open, so it is not rolled back with it, and can wait for its locks", a.name)
	}
}

// authorOf returns the frame that wants an access to be in a transaction: its callback, or the one that begins it.
func (c *checker) authorOf(tx *transaction, a *access) *flow.Frame {
	common := tx.begin.Frame.Common(a.at.Frame)
	for _, call := range a.at.Chain(common) {
		if call.Frame.Func.Parent() != nil {
			return call.Frame
		}
	}
	return common
}

// mayCommitAfter is false for a write that records a failure, and is meant to outlast the rollback, and for one that is put off.
func (c *checker) mayCommitAfter(tx *transaction, a *access) bool {
	if slices.ContainsFunc(a.at.Chain(tx.begin.Frame.Common(a.at.Frame)), func(call flow.Point) bool { _, isNow := call.Instruction.(*ssa.Call); return !isNow }) {
		return false
	}
	return len(tx.commits) == 0 || slices.ContainsFunc(tx.commits, func(commit flow.Point) bool { return c.Precedes(a.at, commit) })
}

func (c *checker) usesOuterContext(a *access, route route, callback *flow.Frame) bool {
	inside := func(source flow.Part) bool { return source.Frame.Within(callback) }
	if a.ctx == nil || route == unknownRoute && slices.ContainsFunc(c.handleSources(a.at.Whole(a.handle), a.at), inside) {
		return false
	}
	roots, known := c.contextRoots(a.at.Whole(a.ctx), a.at, maxHops)
	return known && !slices.ContainsFunc(roots, func(root flow.Part) bool { return inside(root) && !isFreshContext(root) })
}

// startsContext reports whether a call has no context or a fresh one, so that its context cannot carry a transaction.
func (c *checker) startsContext(a *access) bool {
	if a.ctx == nil {
		return true
	}
	roots, known := c.contextRoots(a.at.Whole(a.ctx), a.at, maxHops)
	return known && !slices.ContainsFunc(roots, func(root flow.Part) bool { return !isFreshContext(root) })
}

func isFreshContext(root flow.Part) bool {
	call, _ := root.Call()
	return call != nil && slices.Contains([]string{"context.Background", "context.TODO", "(*net/http.Request).Context"}, flow.Callee(call).FullName())
}
