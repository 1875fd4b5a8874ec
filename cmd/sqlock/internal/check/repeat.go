package check

import (
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/flow"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
)

// This file tells whether it does harm if two callers both get past a test.

var (
	onlyLooks   = regexp.MustCompile(`^(Get|Find|Load|Fetch|List|Is|Has|Can|Check|Verify|Log|Info|Warn|Error|Debug|Invalidate|Del|Set|Record|Track|Now)`)
	sendsOrPays = regexp.MustCompile(`^(Send|Charge|Refund|Pay|Capture|Transfer|Deliver|Dispatch|Publish|Notify|Enqueue|Provision)`)
	// A row too many in such a table is no harm worth a finding.
	recordsOnly = regexp.MustCompile(`audit|histor|activit|notification|outbox|(^|_)(log|event)s?$`)
	singleUse   = regexp.MustCompile(`token|code|otp|nonce|reset|voucher|coupon`)
	makesFresh  = regexp.MustCompile(`(?i)^(new|must|gen|make|rand|read|text|now|sum|hash)`)
)

// actsOutward reports whether a call that does not reach the database seems to do something that two callers should not both do.
// An interface of the project's own usually stands for another system.
func (c *checker) actsOutward(call *ssa.CallCommon, callee *types.Func) bool {
	isPort := call.IsInvoke() && c.isOwn(callee.Pkg()) && !onlyLooks.MatchString(callee.Name()) && !takesLock.MatchString(callee.FullName())
	return flow.HasContext(call) && (isPort || sendsOrPays.MatchString(callee.Name()))
}

// isConstant reports whether every caller stores the same, or a time.
func (c *checker) isConstant(w *access, u update) bool {
	if u.isTime || c.isVersion(u.column) {
		return true
	}
	return !u.computed && !slices.ContainsFunc(u.args, func(arg int) bool {
		return slices.ContainsFunc(c.argSources(w, arg, flow.Computed), func(source flow.Part) bool { _, is := source.Value.Value.(*ssa.Const); return !is })
	})
}

// isHarmlessToRepeat reports whether two callers who both pass a test of a column leave what one would.
func (c *checker) isHarmlessToRepeat(w *access, read reading, tested update) bool {
	holder := read.at.Frame.Common(w.at.Frame)
	if c.isRefusedTwice(w, holder) {
		return true
	}
	isInWhere := read.rows != nil && slices.Contains(read.rows.tests, tested.column)
	switch {
	case slices.ContainsFunc(w.updates, func(u update) bool { return !c.isConstant(w, u) }):
		return false
	case isInWhere && !read.givesList() && !read.rows.isKeyed(): // It is the next row of a queue.
		return false
	case (isInWhere || !tested.isTime) && c.actsOutwardWith(w, read.access, holder): // Otherwise the time only paces that work.
		return false
	}
	isUsedUp := singleUse.MatchString(tested.table) && c.writesOtherTable(w, holder)
	return !isUsedUp && c.effectWith(w, read.access, holder) == nil
}

// beside returns the other writes within a frame that can run together with w.
func (c *checker) beside(w *access, within *flow.Frame) []*access {
	tx := c.transactionOf(w)
	return slices.DeleteFunc(slices.Clone(c.all), func(other *access) bool {
		isNear := other.at.Frame.Within(within) || tx != nil && c.transactionOf(other) == tx
		return other == w || !other.writes() || !isNear || !c.Precedes(w.at, other.at) && !c.Precedes(other.at, w.at)
	})
}

// effectWith returns a write that goes with w and adds up if it is repeated, or nil. after may be nil.
func (c *checker) effectWith(w, after *access, within *flow.Frame) *access {
	for _, other := range c.beside(w, within) {
		if (after == nil || c.Precedes(after.at, other.at)) && c.addsUp(other) {
			return other
		}
	}
	return nil
}

func (c *checker) addsUp(w *access) bool {
	if w.adds(c.project) || w.repository != nil && strings.HasPrefix(w.name, "Add") {
		return true
	}
	return w.inserted != nil && !recordsOnly.MatchString(w.writtenTable()) && !c.hasRepeatableKey(w)
}

// decidesAddition reports whether a condition of w's also decides on a write that adds to a number.
func (c *checker) decidesAddition(condition flow.Origin, w *access) bool {
	return slices.ContainsFunc(c.beside(w, condition.At.Frame), func(other *access) bool {
		return other.adds(c.project) && slices.Contains(c.Conditions(other.at), condition)
	})
}

// adds reports whether the statement changes a number by an amount.
func (s *statement) adds(p *project) bool {
	return slices.ContainsFunc(s.updates, func(u update) bool { return u.relative && !u.isTime && !p.isVersion(u.column) })
}

// hasRepeatableKey reports whether two callers would give their new rows the same unique key.
func (c *checker) hasRepeatableKey(w *access) bool {
	isFresh := func(source flow.Part) bool {
		call, _ := source.Call()
		return call != nil && c.accessGiving(source) == nil && flow.Callee(call) != nil && makesFresh.MatchString(flow.Callee(call).Name()) ||
			c.accessGiving(source) != nil && c.accessGiving(source).inserted != nil
	}
	return slices.ContainsFunc(uniqueWithin(w.inserted.table, func(target column) bool {
		args, isGiven := w.inserted.args[target]
		return isGiven && !slices.ContainsFunc(args, func(arg int) bool {
			sources := slices.Concat(c.argSources(w, arg, flow.Same), c.argSources(w, arg, flow.Computed))
			return slices.ContainsFunc(sources, isFresh) || !slices.ContainsFunc(sources, func(source flow.Part) bool { return source.Frame != nil })
		})
	}), func(index *schema.Index) bool {
		isOwnID := len(index.Columns) == 1 && index.Columns[0] != nil && strings.EqualFold(index.Columns[0].Name, "id")
		return !isOwnID
	})
}

// isRefusedTwice reports whether a unique key stops the second caller, before w or in its transaction.
func (c *checker) isRefusedTwice(w *access, within *flow.Frame) bool {
	tx := c.transactionOf(w)
	return slices.ContainsFunc(c.beside(w, within), func(other *access) bool {
		stops := c.Precedes(other.at, w.at) || tx != nil && c.transactionOf(other) == tx
		return stops && other.inserts && other.inserted != nil && !other.inserted.skipsDuplicate && c.hasRepeatableKey(other) && !c.addsUpBefore(other, w, within)
	})
}

// addsUpBefore reports whether something is stored for good before a write that refuses the second caller.
func (c *checker) addsUpBefore(refusing, w *access, within *flow.Frame) bool {
	return c.transactionOf(refusing) == nil && slices.ContainsFunc(c.beside(w, within), func(other *access) bool {
		return c.Precedes(other.at, refusing.at) && c.addsUp(other)
	})
}

func (c *checker) actsOutwardWith(w, after *access, within *flow.Frame) bool {
	return slices.ContainsFunc(c.outward, func(call flow.Point) bool {
		return call.Frame.Within(within) && c.Precedes(after.at, call) && (c.Precedes(call, w.at) || c.Precedes(w.at, call))
	})
}

func (c *checker) writesOtherTable(w *access, within *flow.Frame) bool {
	return slices.ContainsFunc(c.beside(w, within), func(other *access) bool {
		return other.writtenTable() != w.writtenTable() && slices.ContainsFunc(other.updates, func(u update) bool { return !c.isConstant(other, u) })
	})
}
