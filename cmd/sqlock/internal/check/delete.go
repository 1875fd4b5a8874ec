package check

import (
	"maps"
	"slices"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/flow"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
)

// checkDelete reports a delete that rests on a read which may be out of date.
func (c *checker) checkDelete(w *access) bool {
	return w.deleted != nil && (c.checkChildless(w) || c.checkNotLast(w) || c.checkUsedUp(w) || c.checkStateOfDeleted(w))
}

// checkChildless reports a parent that is deleted because it has no children.
func (c *checker) checkChildless(w *access) bool {
	for _, read := range c.readingsDeciding(w) {
		if read.kind == aValue || read.rows.table == w.deleted.table {
			continue
		}
		for pinned, arg := range read.rows.pins {
			key := referenceFrom(read.rows.table, pinned, w.deleted.name())
			isChild := key != nil || slices.ContainsFunc(slices.Collect(maps.Values(w.pins)), func(own int) bool { return c.isSame(read.access, arg, w, own) })
			if isChild && (key == nil || !key.Restricts) && c.stopsIfFound(read, w) && !c.isSetProtected(read, w) {
				c.reportRace(w, read, checkThenDelete, "first take sqlock's generated Lock on the row; or give the children a foreign key with ON DELETE RESTRICT",
					"%s runs after a test of %s that was read with no lock, so a child that comes in between is lost or left with no parent")
				return true
			}
		}
	}
	return false
}

// checkNotLast reports a row that is deleted because enough others remain.
func (c *checker) checkNotLast(w *access) bool {
	for _, read := range c.readingsDeciding(w) {
		isOfSet := read.rows != nil && read.rows.table == w.deleted.table && !read.rows.isKeyed() && read.kind == aTally
		if isOfSet && w.deleted.isKeyed() && !c.stopsIfFound(read, w) && c.mayStopIfFew(read, w) && !c.isSetProtected(read, w) {
			c.reportRace(w, read, checkThenDelete, mendRule, "%s runs after a count of %s that was read with no lock, so the last two rows can both be deleted")
			return true
		}
	}
	return false
}

// mayStopIfFew is false for an EXISTS that only authorizes the caller.
func (c *checker) mayStopIfFew(read reading, w *access) bool {
	for pinned, arg := range read.rows.pins {
		if own, isPinned := w.pins[pinned]; isPinned && c.differ(read.access, arg, w, own) {
			return false
		}
	}
	return true
}

// checkUsedUp reports a row that is read, acted on and deleted, if nobody sees who has deleted it.
func (c *checker) checkUsedUp(w *access) bool {
	if c.isSeen(w) {
		return false
	}
	for _, earlier := range c.all {
		i := slices.IndexFunc(earlier.scans, func(rows *scan) bool { return rows.table == w.deleted.table })
		if tallied := earlier.tallies[0].scans; i < 0 && (len(tallied) == 0 || tallied[0].table != w.deleted.table) || !c.Precedes(earlier.at, w.at) {
			continue
		}
		read := reading{access: earlier, kind: aPresence, rows: w.deleted}
		holder := earlier.at.Frame.Common(w.at.Frame)
		if holder == nil || c.picksOtherRow(earlier, w) || c.isProtected(read, w) || c.isRefusedTwice(w, holder) {
			continue
		}
		usesRow := func(other *access) bool {
			isValuable := c.addsUp(other) || singleUse.MatchString(w.deleted.name()) && slices.ContainsFunc(other.updates, func(u update) bool { return !c.isConstant(other, u) })
			return isValuable && c.restsOn(other, earlier) && !c.isRetested(other, read)
		}
		if slices.ContainsFunc(c.beside(w, holder), usesRow) {
			c.reportRace(w, read, checkThenDelete,
				"delete first, with sqlock's generated DeleteByKey, which fails if the row is gone; or use DELETE ... RETURNING, or test the count of rows",
				"%s uses up %s that was read with no lock, and nobody sees whether it was still there, so two callers can both use it")
			return true
		}
	}
	return false
}

// restsOn reports whether a read decides on a write, or gives it a value.
func (c *checker) restsOn(w, read *access) bool {
	args := make([]int, len(w.args))
	for i := range args {
		args[i] = i
	}
	return slices.ContainsFunc(slices.Concat(c.readingsDeciding(w), c.readingsStored(w, args, flow.Computed)), func(r reading) bool { return r.access == read })
}

// checkStateOfDeleted suspects a row that is deleted because of its own state. That is a race if another request changes the state.
func (c *checker) checkStateOfDeleted(w *access) bool {
	states := c.statesDeciding(w)
	for _, picked := range c.readingsStored(w, slices.Collect(maps.Values(w.pins)), flow.Same) {
		if picked.givesList() && picked.rows != nil {
			states = append(states, statesInWhere(picked)...)
		}
	}
	for _, read := range states {
		declared := w.deleted.table.Column(read.column.name)
		if read.table() != w.deleted.name() || declared == nil || declared.Class == schema.Time || slices.Contains(w.deleted.tests, read.column) {
			continue
		}
		if slices.ContainsFunc(w.deleted.tests, c.isVersion) || c.picksOtherRow(read.access, w) || c.isProtected(read, w) || c.isRetested(w, read) {
			continue
		}
		suspect := c.suspectRace(w, read, checkThenDelete, "give sqlock's generated DeleteByKey the test as a condition; or repeat it in the DELETE's WHERE",
			"%s runs after a test of %s that was read with no lock, so it can delete a row that has changed since")
		changed, state := c.rivals.changed, read.column
		suspect.holds = func() bool { return changed[state] }
		c.suspects = append(c.suspects, suspect)
	}
	return false
}
