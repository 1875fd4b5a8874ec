package check

import (
	"cmp"
	"regexp"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/flow"
)

// A transaction is one that a request begins.
type transaction struct {
	begin flow.Point
	// isCallback is set if it is the callback of the call at begin. Otherwise it lasts until one of the commits.
	isCallback         bool
	commits, rollbacks []flow.Point
	// isSavepoint is set if it is begun on another one, whose locks it has.
	isSavepoint bool
	// extent is the frame that has both its ends. It is nil while neither a commit nor a deferred end has been met.
	extent *flow.Frame
	// lostLock is set once a lock inside it has been reported to be on the pool.
	lostLock bool
}

var endsOrBegins = regexp.MustCompile(`^(Must)?Begin|^(Commit|Rollback)$`)

func (p *project) beginsTransaction(call *ssa.CallCommon) bool {
	callee, results := flow.Callee(call), call.Signature().Results()
	return callee != nil && endsOrBegins.MatchString(callee.Name()) && results.Len() > 0 && p.routeOfType(results.At(0).Type()) == inTransaction
}

// noteTransaction looks at a call whose body is not followed.
func (c *checker) noteTransaction(at flow.Point) {
	call := at.Instruction.(ssa.CallInstruction).Common()
	isGivenOne := func(callback *flow.Frame) bool {
		return slices.ContainsFunc(callback.Func.Params, func(param *ssa.Parameter) bool { return c.carriesTransaction(param.Type()) })
	}
	isSavepoint := slices.ContainsFunc(append([]ssa.Value{call.Value}, call.Args...), func(on ssa.Value) bool {
		if converted, ok := on.(*ssa.ChangeInterface); ok {
			on = converted.X
		}
		return c.routeOfType(on.Type()) == inTransaction
	})
	switch callee := flow.Callee(call); {
	case callee == nil:
	case c.beginsTransaction(call):
		c.transactions = append(c.transactions, &transaction{begin: at, isSavepoint: isSavepoint})
	case slices.ContainsFunc(c.Callees(at), isGivenOne):
		c.transactions = append(c.transactions, &transaction{begin: at, isCallback: true, isSavepoint: isSavepoint})
	case callee.Name() == "Commit", callee.Name() == "Rollback":
		c.noteEnd(at, callee.Name() == "Commit")
	}
}

// noteEnd gives a commit or a rollback to the latest transaction that can still be open there.
func (c *checker) noteEnd(at flow.Point, commits bool) {
	for _, tx := range slices.Backward(c.transactions) {
		hasEnded := tx.isSavepoint && slices.ContainsFunc(tx.commits, func(commit flow.Point) bool { return c.Precedes(commit, at) })
		if tx.isCallback || hasEnded || !c.Precedes(tx.begin, at) {
			continue
		}
		extent := cmp.Or(tx.extent, tx.begin.Frame).Common(at.Frame)
		switch {
		case isDeferred(at, extent):
			tx.extent = extent
		case commits:
			tx.extent, tx.commits = extent, append(tx.commits, at)
		default:
			tx.rollbacks = append(tx.rollbacks, at)
		}
		return
	}
}

func isDeferred(at flow.Point, within *flow.Frame) bool {
	return slices.ContainsFunc(at.Chain(within), func(call flow.Point) bool { _, is := call.Instruction.(*ssa.Defer); return is })
}

// transactionAt returns the innermost transaction that is open at a point, or nil.
func (c *checker) transactionAt(at flow.Point) *transaction {
	if _, known := c.open[at]; !known {
		c.open[at] = nil
		for _, tx := range slices.Backward(c.transactions) {
			if !tx.isSavepoint && c.isOpenAt(tx, at) {
				c.open[at] = tx
				break
			}
		}
	}
	return c.open[at]
}

func (c *checker) isOpenAt(tx *transaction, at flow.Point) bool {
	if tx.isCallback {
		return at != tx.begin && at.Frame.Within(tx.begin.Frame) && slices.Contains(at.Chain(nil), tx.begin)
	}
	hasCommitted := func(commit flow.Point) bool { return c.Precedes(commit, at) }
	hasRolledBack := func(rollback flow.Point) bool {
		return at.Frame.Within(rollback.Frame) && c.Precedes(rollback, at) && rollback.Block().Dominates(at.Chain(rollback.Frame)[0].Block())
	}
	return at.Frame.Within(cmp.Or(tx.extent, scopeOf(tx.begin))) && c.Precedes(tx.begin, at) &&
		!slices.ContainsFunc(tx.commits, hasCommitted) && !slices.ContainsFunc(tx.rollbacks, hasRolledBack)
}

// transactionOf returns the transaction that an access runs in, if the request has begun it.
func (c *checker) transactionOf(a *access) *transaction {
	if c.routeOf(a) == onPool {
		return nil
	}
	return c.transactionAt(a.at)
}

// scopeOf returns the innermost function literal or callback around a point, or else the root. What begins there is taken to end with it.
func scopeOf(at flow.Point) *flow.Frame {
	scope := at.Frame
	for scope.Site.Frame != nil && !scope.IsCallback && scope.Func.Parent() == nil {
		scope = scope.Site.Frame
	}
	return scope
}

// skipsTransaction reports whether a helper that runs its callback in a transaction runs it in none at this call.
// That is its way for tests, or for a caller who has one already.
func (c *checker) skipsTransaction(call ssa.CallInstruction) bool {
	callback, ok := call.Common().Value.(*ssa.Parameter)
	if !ok || call.Common().IsInvoke() {
		return false
	}
	for begin := range callsIn(call.Parent()) {
		if !c.beginsTransaction(begin.Common()) || begin.Block().Dominates(call.Block()) {
			continue
		}
		if slices.ContainsFunc(*callback.Referrers(), func(use ssa.Instruction) bool { return begin.Block().Dominates(use.Block()) }) {
			return true
		}
	}
	return false
}

func (p *project) putsTransactionInContext(function *ssa.Function) bool {
	for call := range callsIn(function) {
		if p.putsTransaction(call.Common()) {
			return true
		}
	}
	return false
}

// putsTransaction reports whether a call makes a context that carries a transaction.
func (p *project) putsTransaction(call *ssa.CallCommon) bool {
	if callee := flow.Callee(call); callee == nil || callee.FullName() != "context.WithValue" {
		return false
	}
	switch value := call.Args[2].(type) {
	case *ssa.MakeInterface:
		return p.carriesTransaction(value.X.Type())
	case *ssa.ChangeInterface:
		return p.carriesTransaction(value.X.Type())
	}
	return false
}
