package check

import (
	"go/token"
	"maps"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/flow"
)

const (
	mendLostUpdate = "use sqlock's generated Modify, or a counter for a number; or read the row with FOR UPDATE in the same transaction"
	mendTest       = "give sqlock's generated Patch the test as a condition, or make the test inside Modify; or repeat it in the write's WHERE, and look at the count of rows"
	mendRule       = "lock the rows' parent first, with sqlock's generated Lock or with pessimistic.LockName; or with FOR UPDATE, in the same transaction"
)

// checkUpdate reports an update that depends on a read which may be out of date.
func (c *checker) checkUpdate(w *access) bool {
	if len(w.updates) == 0 || c.picksOwnRow(w) {
		return false
	}
	// If the code tests the column again under a lock, an earlier test with no lock does no harm.
	updates := slices.DeleteFunc(slices.Clone(w.updates), func(u update) bool {
		return u.tested || slices.ContainsFunc(c.readingsDeciding(w), func(read reading) bool {
			return read.column.table == u.table && (read.column == u.column || c.isVersion(read.column)) && c.isProtected(read, w)
		})
	})
	return c.checkOwnSubquery(w) || c.checkLost(w, updates) || c.checkTested(w, updates) || c.checkRuleOfRows(w) || c.checkChildren(w)
}

// checkOwnSubquery reports an UPDATE whose test is in a subquery. After waiting for the row, PostgreSQL does not run that again.
func (c *checker) checkOwnSubquery(w *access) bool {
	for _, inner := range w.inner {
		for _, u := range w.updates {
			if w.updated == nil || inner.table != w.updated.table || !slices.Contains(inner.tests, u.column) || slices.Contains(w.updated.tests, u.column) {
				continue
			}
			if len(w.updated.pins) == 0 && w.query != nil && w.query.command != ":exec" && !c.hasProtection(w, w, func(protection) bool { return true }) {
				c.report(w.at, w.at.Frame, checkThenWrite, "use a claim; or repeat the test in the UPDATE's own WHERE, or add FOR UPDATE to the subquery",
					"%s tests %s only in a subquery, which is not run again after a wait for the row, so two callers can both get it", w.name, u.column)
				return true
			}
		}
	}
	return false
}

func (c *checker) checkLost(w *access, updates []update) bool {
	var changed, kept []reading
	for _, u := range updates {
		read, found := c.staleAmong(c.readingsStored(w, u.args, flow.Computed), w, u)
		if !found || u.relative {
			continue
		}
		if _, isKept := c.staleAmong(c.readingsStored(w, u.args, flow.Same), w, u); !isKept {
			changed = append(changed, read)
		} else if !u.isTime || len(w.updates) > 1 { // A time that is only filled in may be either caller's.
			kept = append(kept, read)
		}
	}
	// A column that the code has changed makes a clearer message than one that it only writes back.
	if lost := append(changed, kept...); len(lost) > 0 {
		c.reportRace(w, lost[0], lostUpdate, mendLostUpdate, "%s stores a value that comes from reading %s with no lock, so it can overwrite another writer's change")
		return true
	}
	return c.checkTotal(w, updates)
}

// checkTotal reports a total that is stored after the request has changed the rows which it sums up.
func (c *checker) checkTotal(w *access, updates []update) bool {
	for _, u := range updates {
		for _, read := range c.readingsStored(w, u.args, flow.Computed) {
			changesRows := func(other *access) bool { return other.writtenTable() == read.table() && c.Precedes(other.at, read.at) }
			if read.kind == aTally && !u.relative && !u.isTime && read.table() != u.table && slices.ContainsFunc(c.all, changesRows) && !c.isSetProtected(read, w) {
				c.reportRace(w, read, lostUpdate, mendRule, "%s stores a total of %s that was read with no lock, so it can leave out another writer's rows")
				return true
			}
		}
	}
	return false
}

func (c *checker) checkTested(w *access, updates []update) bool {
	for _, u := range updates {
		read, found := c.staleAmong(c.testsOf(u, w), w, u)
		if !found || u.relative && u.bounded || c.isKeptUnique(w, u) {
			continue
		}
		suspect := c.suspectRace(w, read, checkThenWrite, mendTest, "%s runs after a test of %s that was read with no lock, so two callers can both pass the test")
		if c.isHarmlessToRepeat(w, read, u) {
			move, isKnown := c.transitionOf(w, u)
			if !isKnown {
				continue
			}
			suspect.holds = c.rivals.conflictsWith(u.column, move)
		}
		c.suspects = append(c.suspects, suspect)
		if suspect.holds == nil {
			return true
		}
	}
	return false
}

// isKeptUnique reports whether the code has looked for another row with an update's new value, and a unique key backs that.
// The old value then only lets a row keep its own.
func (c *checker) isKeptUnique(w *access, u update) bool {
	return slices.ContainsFunc(c.readingsDeciding(w), func(read reading) bool {
		if read.rows == nil || read.kind == aValue {
			return false
		}
		arg, isPinned := read.rows.pins[u.column]
		return isPinned && read.rows.isKeyed() && len(u.args) == 1 && c.isSame(read.access, arg, w, u.args[0])
	})
}

// testsOf returns the readings of an update's column that decide on the write. A column in a read's WHERE counts as tested.
func (c *checker) testsOf(u update, w *access) (tests []reading) {
	keys := slices.Collect(maps.Values(w.pins))
	for _, read := range slices.Concat(c.readingsDeciding(w), c.readingsStored(w, keys, flow.Same)) {
		if read.rows == nil || !slices.Contains(read.rows.tests, u.column) || read.kind == aTally && !read.rows.isKeyed() {
			continue
		}
		// A row that is only looked up by a column, such as an e-mail address, may well get another.
		if _, isPinned := read.rows.pins[u.column]; !isPinned || c.isConstant(w, u) {
			if read.kind == aValue || !c.stopsIfFound(read, w) {
				tests = append(tests, reading{access: read.access, column: u.column, rows: read.rows})
			}
		}
	}
	return append(slices.Clone(c.readingsDeciding(w)), tests...)
}

// checkRuleOfRows reports an update of a column by which the code has just counted rows, as in "at most five for each owner".
func (c *checker) checkRuleOfRows(w *access) bool {
	for _, read := range c.readingsDeciding(w) {
		if read.rows == nil || read.rows.isKeyed() || w.inserted != nil || read.kind == aValue || read.kind == aPresence && !c.stopsIfFound(read, w) {
			continue
		}
		counted := slices.Concat(read.rows.tests, read.of)
		changesCounted := slices.ContainsFunc(w.updates, func(u update) bool { return slices.Contains(counted, u.column) })
		if changesCounted && w.updated != nil && w.updated.isKeyed() && !keepsUnique(read.rows.table, counted) && !c.isSetProtected(read, w) {
			c.reportRace(w, read, checkThenWrite, mendRule, "%s runs after a test of other rows of %s that were read with no lock, so two callers can both pass the test")
			return true
		}
	}
	return false
}

// checkChildren suspects a parent that is changed because it has few children. That is a race if another request adds one because of the old value.
func (c *checker) checkChildren(w *access) bool {
	for _, read := range c.readingsDeciding(w) {
		if read.kind == aValue || read.table() == w.writtenTable() || !descendsFrom(read.rows.table, c.tableNamed(w.writtenTable()), 1) {
			continue
		}
		if c.stopsIfFound(read, w) && !c.isSetProtected(read, w) {
			suspect := c.suspectRace(w, read, checkThenWrite, mendRule, "%s runs after a test of %s that was read with no lock, so it misses a row that comes in between")
			inserted, updates, child := c.rivals.insertedAfter, w.updates, read.table()
			suspect.holds = func() bool {
				return slices.ContainsFunc(updates, func(u update) bool { return inserted[u.column][child] })
			}
			c.suspects = append(c.suspects, suspect)
		}
	}
	return false
}

// staleAmong returns the first reading of the column and row that an update changes. It finds none if any such reading is
// protected.
func (c *checker) staleAmong(readings []reading, w *access, u update) (stale reading, found bool) {
	for _, read := range readings {
		switch {
		case read.column != u.column || c.picksOtherRow(read.access, w):
		case c.isProtected(read, w):
			return reading{}, false
		case !found:
			stale, found = read, true
		}
	}
	return stale, found
}

// onlySkipsNoChange reports whether a condition only skips a write that would change nothing, because it compares something
// with the variable that the write stores.
func (c *checker) onlySkipsNoChange(condition flow.Origin, w *access) bool {
	test, ok := condition.Value.Value.(*ssa.BinOp)
	if !ok || test.Op != token.EQL && test.Op != token.NEQ {
		return false
	}
	for _, side := range []ssa.Value{test.X, test.Y} {
		compared := c.Sources(condition.At.Whole(side), condition.At, flow.Same)
		if len(compared) != 1 || compared[0].Frame == nil || len(c.valuesIn(compared[0])) > 0 {
			continue
		}
		for _, u := range w.updates {
			if len(u.args) == 1 && slices.Equal(compared, c.argSources(w, u.args[0], flow.Same)) {
				return true
			}
		}
	}
	return false
}
