package check

import (
	"maps"
	"regexp"
	"slices"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/flow"
)

const mendInsert = "add a unique key and use sqlock's generated GetOrInsert, or first take its Lock on the parent row; " +
	"or add a unique or exclusion constraint, or read the parent row with FOR UPDATE in the same transaction"

// checkInsert reports an insert that rests on a read which may be out of date.
func (c *checker) checkInsert(w *access) bool {
	return w.inserted != nil && (c.checkOwnLook(w) || c.checkLook(w) || c.checkReplacedSet(w) || c.checkParentState(w))
}

// checkOwnLook reports an INSERT that reads its own table. It does not see a row that has yet to be committed.
func (c *checker) checkOwnLook(w *access) bool {
	for _, inner := range w.inner {
		// A column that gets no argument may get what the subquery has found.
		columns := slices.Clone(inner.tests)
		for target, args := range w.inserted.args {
			if _, isPinned := inner.pins[target]; !isPinned && (len(args) == 0 || slices.ContainsFunc(slices.Collect(maps.Values(inner.pins)), func(arg int) bool { return slices.Contains(args, arg) })) {
				columns = append(columns, target)
			}
		}
		isCopy := len(inner.pins) > 0 && !slices.ContainsFunc(slices.Collect(maps.Keys(inner.pins)), func(pinned column) bool {
			return slices.Contains(w.inserted.args[pinned], inner.pins[pinned])
		})
		if inner.table == w.inserted.table && !isCopy && !keepsUnique(inner.table, columns) && !c.hasProtection(w, w, func(p protection) bool { return p.level == exclusive }) {
			c.report(w.at, w.at.Frame, checkThenInsert, mendInsert,
				"%s reads %s in a subquery, which does not see another caller's new row, so both can insert", w.name, inner.name())
			return true
		}
	}
	return false
}

// checkLook reports an insert of a row that would have changed the answer of an earlier read of its table.
func (c *checker) checkLook(w *access) bool {
	deciding := c.readingsDeciding(w)
	for _, read := range deciding {
		if read.rows == nil || read.rows.table != w.inserted.table || !c.wouldFind(read, w) || read.kind == aPresence && !c.stopsIfFound(read, w) {
			continue
		}
		// The code may compare further columns itself.
		columns := slices.Clone(read.rows.tests)
		for _, other := range deciding {
			if other.access == read.access && other.kind == aValue {
				columns = append(columns, other.column)
			}
		}
		if read.givesList() && len(read.results) == 1 {
			columns = append(columns, read.results[0]...)
		}
		// An upsert gets past the key, and replaces the row that the test was to protect.
		replaces := slices.ContainsFunc(w.updates, func(u update) bool {
			return !u.relative && !u.tested && !slices.Contains(columns, u.column) && !c.isConstant(w, u)
		}) && c.stopsIfFound(read, w)
		if (replaces || !keepsUnique(w.inserted.table, columns)) && !c.isSetProtected(read, w) && !c.isRetested(w, read) {
			c.reportRace(w, read, checkThenInsert, mendInsert, "%s runs after a test of %s that was read with no lock, so two callers can both pass the test and insert")
			return true
		}
	}
	for _, target := range slices.SortedFunc(maps.Keys(w.inserted.args), compareColumns) {
		copies := c.readingsStored(w, w.inserted.args[target], flow.Same)
		for _, read := range c.readingsStored(w, w.inserted.args[target], flow.Computed) {
			isCopy := read.kind == aValue && slices.ContainsFunc(copies, func(other reading) bool { return other.column == read.column })
			if isCopy || read.kind == aPresence || read.rows == nil || read.rows.table != w.inserted.table || !c.wouldFind(read, w) {
				continue
			}
			if !keepsUnique(w.inserted.table, append(slices.Clone(read.rows.tests), target)) && !c.isSetProtected(read, w) && !c.isRetested(w, read) {
				c.reportRace(w, read, checkThenInsert, mendInsert, "%s stores a value that comes from reading %s with no lock, so two callers can both store it")
				return true
			}
		}
	}
	return false
}

// wouldFind reports whether the row that w inserts may be among those that a read asks for.
func (c *checker) wouldFind(read reading, w *access) bool {
	for pinned, arg := range read.rows.pins {
		given, isGiven := w.inserted.args[pinned]
		if declared := w.inserted.table.Column(pinned.name); !isGiven && (declared == nil || declared.AutoIncrement || declared.DefaultIsComputed || !declared.HasDefault) {
			return false
		}
		if len(given) == 1 && c.differ(read.access, arg, w, given[0]) {
			return false
		}
	}
	return true
}

// isRetested reports whether a protected read of the same table decides on the write too, or a conditional write of a table that it has read.
func (c *checker) isRetested(w *access, read reading) bool {
	return slices.ContainsFunc(c.readingsDeciding(w), func(other reading) bool {
		return other.access != read.access && other.table() == read.table() && (len(other.updates) > 0 || c.isSetProtected(other, w))
	})
}

// checkReplacedSet reports rows that are deleted and inserted again. Neither caller's DELETE sees the other's new rows.
func (c *checker) checkReplacedSet(w *access) bool {
	for _, earlier := range c.all {
		rows := earlier.deleted
		if rows == nil || rows.table != w.inserted.table || !rows.onPostgres || len(rows.pins) == 0 || keepsUnique(rows.table, rows.tests) || !c.Precedes(earlier.at, w.at) {
			continue
		}
		read := reading{access: earlier, kind: aTally, rows: rows}
		isSet := w.inserted.isList || slices.ContainsFunc(w.at.Chain(earlier.at.Frame.Common(w.at.Frame)), c.InLoop)
		if isSet && c.wouldFind(read, w) && !c.isSetProtected(read, w) {
			c.reportRace(w, read, checkThenInsert, mendRule, "%s replaces a set of %s with no lock on its parent, so two callers can leave both their sets")
			return true
		}
	}
	return false
}

// checkParentState suspects a child that is inserted because of its parent's state. That is a race if
// another request changes the state and also deals with the children, since it would miss the new one.
func (c *checker) checkParentState(w *access) bool {
	child := w.writtenTable()
	for _, read := range c.statesDeciding(w) {
		changesIt := func(other *access) bool {
			return slices.ContainsFunc(other.updates, func(u update) bool { return u.column == read.column })
		}
		if read.table() == child || !c.isParentOf(read, w) || slices.ContainsFunc(c.all, changesIt) || c.isSetProtected(read, w) || c.isRetested(w, read) {
			continue
		}
		suspect := c.suspectRace(w, read, checkThenInsert,
			"first take sqlock's generated Lock or Verify on the parent row; or read it with FOR SHARE in the same transaction",
			"%s runs after a test of %s that was read with no lock, so a request that changes it can miss the new row")
		beside, state := c.rivals.changedBeside, read.column
		suspect.holds = func() bool { return beside[state][child] }
		c.suspects = append(c.suspects, suspect)
	}
	return false
}

// statesDeciding returns the values that decide on a write, with the columns that the read of one row has tested in its WHERE.
func (c *checker) statesDeciding(w *access) (states []reading) {
	for _, read := range c.readingsDeciding(w) {
		switch {
		case len(read.updates) > 0:
		case read.kind == aValue:
			states = append(states, read)
		case read.kind == aPresence && read.rows.isKeyed():
			states = append(states, statesInWhere(read)...)
		}
	}
	// A reference, such as an owner, is tested to authorize the caller.
	return slices.DeleteFunc(states, func(read reading) bool { return isReference.MatchString(read.column.name) })
}

// statesInWhere returns the columns that a read tests without looking rows up by them.
func statesInWhere(read reading) (states []reading) {
	for _, tested := range read.rows.tests {
		if _, isPinned := read.rows.pins[tested]; !isPinned {
			states = append(states, reading{access: read.access, column: tested, rows: read.rows})
		}
	}
	return states
}

var isReference = regexp.MustCompile(`(^|_)(id|by)$`)

func (c *checker) isParentOf(read reading, w *access) bool {
	for target, args := range w.inserted.args {
		if referenceFrom(w.inserted.table, target, read.table()) != nil {
			return true
		}
		for _, arg := range read.pins {
			if len(args) == 1 && isReference.MatchString(target.name) && c.isSame(read.access, arg, w, args[0]) {
				return true
			}
		}
	}
	return false
}
