package check

import (
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/flow"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
)

const mendOrder = "run it in a runner, which retries a deadlock, or take the rows with sqlock's generated LockMany; or sort the keys first"

var (
	sortsKeys    = regexp.MustCompile(`^(sort\.|slices\.Sort)`)
	comparesKeys = regexp.MustCompile(`Compare|Less|Cmp`)
)

func isSort(callee *types.Func) bool { return sortsKeys.MatchString(callee.FullName()) }

// checkLockOrders reports each transaction that locks rows of one table in an order which its caller chooses.
func (c *checker) checkLockOrders() {
	for _, tx := range c.transactions {
		if tx.isSavepoint || c.isRetried(tx) {
			continue
		}
		first := map[string]*access{}
		for _, a := range c.all {
			rows := a.lockedRows()
			if rows == nil || c.transactionOf(a) != tx || c.onlyOnSQLite(rows.name()) {
				continue
			}
			earlier, isLater := first[rows.name()]
			switch {
			case !isLater && rows.isKeyed() && !c.isQueued(a) && c.locksInCallersOrder(tx, a, rows):
				c.report(a.at, c.authorOf(tx, a), lockOrder, mendOrder,
					"%s locks rows of %s in the order of a list that is not sorted, so two callers can deadlock", a.name, rows.name())
				first[rows.name()] = nil
			case !isLater:
				if first[rows.name()] = a; !rows.isKeyed() || c.isQueued(a) {
					first[rows.name()] = nil
				}
			case earlier != nil && rows.isKeyed() && c.Precedes(earlier.at, a.at) && c.canSwap(earlier, a):
				c.report(a.at, earlier.at.Frame.Common(a.at.Frame), lockOrder, mendOrder,
					"%s locks a second row of %s, in an order that the caller chooses, so two callers can deadlock", a.name, rows.name())
				first[rows.name()] = nil
			}
		}
	}
}

// lockedRows returns the rows that an access keeps other writers from, or nil.
func (a *access) lockedRows() *scan {
	switch {
	case a.updated != nil:
		return a.updated
	case a.locks && !a.shares && len(a.scans) > 0:
		return a.scans[0]
	}
	return nil
}

// isQueued reports whether a lock on something that both callers may share comes first. Then they cannot meet.
func (c *checker) isQueued(a *access) bool {
	return slices.ContainsFunc(c.protections, func(p protection) bool {
		holder := c.accesses[p.at]
		return c.covers(p, a.at) && (p.outlasts || holder != nil && holder.locks && !holder.namesTable)
	})
}

var retries = regexp.MustCompile(`(?i)retr(y|ie)`)

func (c *checker) isRetried(tx *transaction) bool {
	if callee := flow.Callee(tx.begin.Instruction.(ssa.CallInstruction).Common()); tx.isCallback && slices.ContainsFunc(c.Callees(tx.begin), c.getsTransaction) || retries.MatchString(callee.FullName()) {
		return true
	}
	return slices.ContainsFunc(tx.begin.Chain(nil), func(call flow.Point) bool {
		// A loop that goes through a list begins a transaction for each item. Any other may be trying again.
		isForEach := func(block *ssa.BasicBlock) bool {
			return (block.Comment == "rangeindex.body" || block.Comment == "rangeiter.body") && block.Dominates(call.Block())
		}
		site, isCall := call.Instruction.(ssa.CallInstruction)
		return c.InLoop(call) && !slices.ContainsFunc(call.Frame.Func.Blocks, isForEach) || isCall && flow.Callee(site.Common()) != nil && retries.MatchString(flow.Callee(site.Common()).FullName())
	})
}

// canSwap reports whether another caller could give two accesses each other's keys.
func (c *checker) canSwap(first, second *access) bool {
	if c.isOrdered(second) {
		return false
	}
	first, second = c.firstToPick(first), c.firstToPick(second)
	for key, arg := range first.pins {
		other, isPinned := second.pins[key]
		if !isPinned {
			continue
		}
		a, b := c.keySources(first, arg, second, flow.Same), c.keySources(second, other, first, flow.Same)
		isFixed := func(source flow.Part) bool {
			_, isGlobal := source.Value.Value.(*ssa.Global)
			return source.Frame == nil || isGlobal || strings.Contains(string(source.Path), "[") || isExtreme(source)
		}
		// Two columns of one row, such as a trade's two sides, may be the other way round in another row.
		areSides := len(a) == 1 && len(b) == 1 && a[0].Value == b[0].Value && a[0].Path != b[0].Path
		if (areSides || c.differ(first, arg, second, other)) && !slices.ContainsFunc(slices.Concat(a, b), isFixed) && !c.isOrderedAbove(first, arg, second, other) {
			return true
		}
	}
	return false
}

func isExtreme(source flow.Part) bool {
	call, _ := source.Call()
	if call == nil {
		return false
	}
	builtin, ok := call.Value.(*ssa.Builtin)
	return ok && (builtin.Name() == "min" || builtin.Name() == "max")
}

// isOrderedAbove reports whether a caller has put the keys in order, so that each may be either of its own.
func (c *checker) isOrderedAbove(first *access, arg int, second *access, other int) bool {
	a, b := c.argSources(first, arg, flow.Same), c.argSources(second, other, flow.Same)
	return overlap(a, b) || slices.ContainsFunc(slices.Concat(a, b), isExtreme)
}

// isOrdered reports whether a comparison of which key is less decides on an access.
func (c *checker) isOrdered(a *access) bool {
	return slices.ContainsFunc(c.Conditions(a.at), func(condition flow.Origin) bool {
		test, isTest := condition.Value.Value.(*ssa.BinOp)
		call, _ := condition.Call()
		orders := isTest && test.Op != token.EQL && test.Op != token.NEQ || call != nil && flow.Callee(call) != nil && comparesKeys.MatchString(flow.Callee(call).Name())
		// Both sides lock the rows, each in its own order.
		return orders && slices.ContainsFunc(c.all, func(other *access) bool {
			return other.lockedRows() != nil && other.lockedRows().table == a.lockedRows().table && c.Precedes(condition.At, other.at) &&
				other != a && !c.Precedes(other.at, a.at) && !c.Precedes(a.at, other.at)
		})
	})
}

// locksInCallersOrder reports whether an access runs in a loop, on keys from a list that comes from outside.
func (c *checker) locksInCallersOrder(tx *transaction, a *access, rows *scan) bool {
	chain := a.at.Chain(tx.begin.Frame.Common(a.at.Frame))
	if tx.isCallback || c.InLoop(tx.begin.Chain(chain[0].Frame)[0]) {
		chain = chain[1:]
	}
	if !slices.ContainsFunc(chain, c.InLoop) || slices.ContainsFunc(c.sorts, func(sort flow.Point) bool { return c.Precedes(sort, a.at) }) {
		return false
	}
	for _, arg := range rows.pins {
		for _, source := range c.argSources(a, arg, flow.Same) {
			_, isParameter := source.Value.Value.(*ssa.Parameter)
			if (isParameter || source.IsFilled()) && strings.Contains(string(source.Path), string(flow.AnyElement)) && !c.holdsParentOf(a, rows) {
				return true
			}
		}
	}
	return false
}

// holdsParentOf reports whether the transaction has locked a row that all the rows belong to.
func (c *checker) holdsParentOf(a *access, rows *scan) bool {
	return slices.ContainsFunc(c.all, func(earlier *access) bool {
		parent := earlier.lockedRows()
		return parent != nil && c.Precedes(earlier.at, a.at) && slices.ContainsFunc(rows.table.Constraints, func(key schema.Constraint) bool { return key.Parent == parent.table })
	})
}
