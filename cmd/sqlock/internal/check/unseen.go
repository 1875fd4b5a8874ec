package check

import (
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/flow"
)

// checkUnseen reports a write that may match no row, if the code goes on as though it had.
func (c *checker) checkUnseen(w *access) bool {
	if w.repository != nil || w.handle == nil || c.isSeen(w) || c.isHeld(w) {
		return false
	}
	scope := c.scopeAround(w)
	isLookedFor := slices.ContainsFunc(c.readingsDeciding(w), func(read reading) bool { return read.table() == w.writtenTable() })
	isAddition := func(other *access) bool { return other.adds(c.project) && (isLookedFor || c.Precedes(w.at, other.at)) }
	var matters bool
	switch rows := w.updated; {
	case rows != nil && rows.isKeyed() && slices.ContainsFunc(w.updates, func(u update) bool { return u.tested }):
		guardsNumber := slices.ContainsFunc(w.updates, func(u update) bool { return u.relative && slices.Contains(rows.tests, u.column) })
		comparesOld := slices.ContainsFunc(w.updates, func(u update) bool {
			_, isPinned := rows.pins[u.column]
			return isPinned && !c.isConstant(w, u) || isPinned && c.isVersion(u.column)
		})
		isGuarded := slices.ContainsFunc(w.updates, func(u update) bool { return slices.Contains(rows.tests, u.column) })
		claims := slices.ContainsFunc(w.updates, func(u update) bool {
			return !u.relative && isReference.MatchString(u.name) && slices.Contains(rows.tests, u.column) && !c.isConstant(w, u)
		})
		hasEffect := c.effectWith(w, nil, scope) != nil || c.actsOutwardWith(w, w, scope)
		matters = comparesOld || claims || guardsNumber && rows.hasArguments || isGuarded && hasEffect && !c.isRefusedTwice(w, scope)
	case w.deleted != nil && w.deleted.isKeyed(), w.inserted != nil && w.inserted.skipsDuplicate:
		matters = slices.ContainsFunc(c.beside(w, scope), isAddition)
	}
	if matters {
		c.report(w.at, scope, uncheckedWrite, "use sqlock's generated Patch or Update, which fail if no row matches; or make the query :execrows, and test the count",
			"%s may match no row, and nobody sees that, so the code goes on as if it had", w.name)
	}
	return matters
}

// isHeld reports whether the request has locked a write's table, or cannot lose to another, so that the write's own test cannot fail.
func (c *checker) isHeld(w *access) bool {
	return slices.ContainsFunc(c.all, func(earlier *access) bool {
		read := reading{access: earlier, column: column{table: w.writtenTable()}}
		return !earlier.writes() && slices.Contains(earlier.tablesUsed(), w.writtenTable()) && c.Precedes(earlier.at, w.at) && c.isProtected(read, w)
	})
}

// scopeAround returns the innermost frame around a write that has another access too, or else the write's own.
func (c *checker) scopeAround(w *access) *flow.Frame {
	for f := w.at.Frame; f != nil; f = f.Site.Frame {
		if slices.ContainsFunc(c.all, func(other *access) bool { return other != w && other.at.Frame.Within(f) }) {
			return f
		}
	}
	return w.at.Frame
}

// isSeen reports whether the code can learn if a write matched a row.
func (c *checker) isSeen(w *access) bool {
	call, ok := w.at.Instruction.(*ssa.Call)
	switch {
	case !ok || w.query == nil && w.name != "Exec" && w.name != "ExecContext":
		return true
	case w.query != nil && w.query.command == ":exec":
		return false
	case w.query != nil && w.query.command != ":execrows" && w.query.command != ":execresult":
		return true
	}
	return isResultUsed(call, 0, w.at.Frame)
}

// isResultUsed reports whether the code acts on one of a call's results, in its own frame or in those that it is returned to.
func isResultUsed(call *ssa.Call, index int, f *flow.Frame) bool {
	if call.Call.Signature().Results().Len() == 1 {
		return isUsed(call, f)
	}
	return slices.ContainsFunc(*call.Referrers(), func(use ssa.Instruction) bool {
		result, ok := use.(*ssa.Extract)
		return ok && result.Index == index && isUsed(result, f)
	})
}

func isUsed(v ssa.Value, f *flow.Frame) bool {
	return slices.ContainsFunc(*v.Referrers(), func(use ssa.Instruction) bool {
		switch use := use.(type) {
		case *ssa.BinOp, *ssa.Convert:
			return isUsed(use.(ssa.Value), f)
		case *ssa.Call:
			return flow.Callee(use.Common()) == nil || flow.Callee(use.Common()).Name() != "RowsAffected" || isResultUsed(use, 0, f)
		case *ssa.Return:
			caller, isCalled := f.Site.Instruction.(*ssa.Call)
			return !isCalled || f.IsCallback || isResultUsed(caller, slices.Index(use.Results, v), f.Site.Frame)
		}
		return true
	})
}

// checkVersionSkipped reports a call of the query that a versioned variant is made from.
func (c *checker) checkVersionSkipped(w *access) {
	if w.query != nil && w.query.hasVersioned && len(w.updates) > 0 && !slices.ContainsFunc(w.updates, func(u update) bool { return c.versions[u.column] }) {
		c.report(w.at, w.at.Frame, skipsVersion, "call "+w.name+"Versioned; or raise the version in the query's own SET",
			"%s does not raise the version, so a writer who has read the row before can overwrite its change", w.name)
	}
}
