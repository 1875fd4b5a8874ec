package check

import (
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/flow"
)

// A protection is a lock, a write or an isolation level that makes later reads in its transaction safe.
type protection struct {
	at    flow.Point
	level level
	// write is set if the protection is a write, which locks only the rows that it changes.
	write *access
	// outlasts is set for a lock that does not belong to a transaction, and so covers queries on the pool too.
	outlasts bool
	// onlyInside is set if the call takes a callback, and protects only the code in that callback.
	onlyInside bool
}

// takesLock matches the full names of other packages' functions that are taken to lock, such as LockName.
var takesLock = regexp.MustCompile(`\.\w*Lock([^e.][^.]*)?$|(?i:lock|mutex).*\.(Try)?(Acquire|Obtain)\w*$`)

// noteProtection records the protection that a call gives, if any. It is for calls whose bodies are not followed. a is nil
// unless the call is an access.
func (c *checker) noteProtection(at flow.Point, a *access) {
	p := protection{at: at}
	switch {
	case a == nil:
		p.level, p.outlasts = c.levelOfCall(at)
		p.onlyInside = len(c.Callees(at)) > 0
	case a.locksSession, a.locks && c.routeOf(a) != onPool:
		p.level, p.outlasts = exclusive, a.locksSession
	case len(a.updates) > 0 && c.routeOf(a) == inTransaction:
		p.level, p.write = exclusive, a
	default:
		p.level = a.level
	}
	if p.level != unprotected {
		c.protections = append(c.protections, p)
	}
}

func (c *checker) levelOfCall(at flow.Point) (highest level, outlasts bool) {
	call := at.Instruction.(ssa.CallInstruction).Common()
	callee := flow.Callee(call)
	if callee == nil || !slices.ContainsFunc(call.Args, func(arg ssa.Value) bool { return flow.IsContext(arg.Type()) }) {
		return unprotected, false
	}
	// sqlock's own path has "lock" in it.
	if takesLock.MatchString(strings.ReplaceAll(callee.FullName(), sqlockPath, "")) || isIn(callee, "lease") {
		return exclusive, true
	}
	hasCallback, results := len(c.Callees(at)) > 0, call.Signature().Results()
	_, implemented := c.levels[levelKey(callee, true)]
	if hasCallback && (c.isUnread(callee.Pkg()) || call.IsInvoke() && !implemented || strings.Contains(callee.Name(), "Serializable")) {
		return exclusive, false
	}
	if hasCallback || results.Len() > 0 && c.carriesTransaction(results.At(0).Type()) {
		highest = c.levels[levelKey(callee, call.IsInvoke())]
	}
	for _, arg := range call.Args {
		if kind := arg.Type().String(); strings.HasSuffix(kind, "TxOptions") || strings.HasSuffix(kind, "Level") || strings.HasSuffix(kind, "retry.Option") {
			highest = max(highest, c.levelIn(at.Whole(arg), at, maxHops))
		}
	}
	return highest, false
}

// isUnread reports whether a package belongs to the user's module but is not being checked. The transactions that it begins
// may have any level.
func (c *checker) isUnread(pkg *types.Package) bool {
	module := c.pass.Module
	return pkg != nil && module != nil && strings.HasPrefix(pkg.Path(), module.Path+"/") && !c.checked[pkg.Path()] && pkg.Path() != c.storePath
}

func (c *checker) levelIn(options flow.Part, at flow.Point, hops int) (highest level) {
	for _, source := range c.Sources(options, at, flow.Computed) {
		if literal, ok := source.Value.Value.(*ssa.Const); ok {
			highest = max(highest, levelOfConstant(literal.Type(), literal.Value))
		}
		if global, ok := source.Value.Value.(*ssa.Global); ok && global.Object() != nil {
			highest = max(highest, c.levels[levelKey(global.Object(), false)])
		}
		if hops == 0 {
			continue
		}
		for _, origin := range c.Origins(source) {
			highest = max(highest, c.levelIn(origin.Part, origin.At, hops-1))
		}
	}
	return highest
}

// isProtected reports whether a value that was read is safe to use in a write: no other writer can change it in between, or
// such a change makes the transaction fail.
func (c *checker) isProtected(read reading, write *access) bool {
	if read.locks || len(read.updates) > 0 || read.name == "Modify" && read.repository != nil {
		return true
	}
	return slices.ContainsFunc(c.protections, func(p protection) bool {
		strong := p.level == exclusive || c.onlyOnPostgreSQL(read.column.table)
		if !strong || p.write != nil && (p.write.updates[0].table != read.column.table || c.picksOtherRow(p.write, read.access)) {
			return false
		}
		// Verify fails if the row has changed since the read.
		if a := c.accesses[p.at]; a != nil && a.name == "Verify" {
			return p.covers(write.at)
		}
		return p.covers(read.at) && p.covers(write.at) && (p.outlasts || c.routeOf(read.access) != onPool)
	})
}

// covers reports whether a point comes after the protection, and before its end. A protection that is taken inside a
// function literal is assumed to end with the literal, as it does in a transaction's callback.
func (p protection) covers(at flow.Point) bool {
	if p.onlyInside {
		for f := at.Frame; f != nil; f = f.Site.Frame {
			if f.Site == p.at {
				return true
			}
		}
		return false
	}
	scope := p.at.Frame
	for scope.Site.Frame != nil && !scope.IsCallback && scope.Func.Parent() == nil {
		scope = scope.Site.Frame
	}
	return p.at != at && at.Frame.Within(scope) && flow.Precedes(p.at, at)
}
