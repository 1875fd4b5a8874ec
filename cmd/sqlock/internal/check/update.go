package check

import (
	"fmt"
	"go/token"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/flow"
)

// checkWrite reports a write that depends on a read which may be out of date.
func (c *checker) checkWrite(w *access) {
	updates := slices.DeleteFunc(slices.Clone(w.updates), func(u update) bool { return u.tested })
	if len(updates) == 0 {
		return
	}
	deciding := c.readingsDeciding(w)
	// If the code tests the column again under a lock, an earlier test with no lock does no harm.
	updates = slices.DeleteFunc(updates, func(u update) bool {
		return slices.ContainsFunc(deciding, func(read reading) bool {
			return read.column.table == u.table && (read.column == u.column || c.isVersion(read.column)) && c.isProtected(read, w)
		})
	})
	// A column that the code has changed makes a clearer message than one that it only writes back, so it goes first.
	var lost []reading
	for _, u := range updates {
		if read, found := c.staleAmong(c.readingsStored(w, u, flow.Computed), w, u); found && !u.relative {
			if _, unchanged := c.staleAmong(c.readingsStored(w, u, flow.Same), w, u); unchanged {
				lost = append(lost, read)
			} else {
				lost = slices.Insert(lost, 0, read)
			}
		}
	}
	if len(lost) > 0 {
		c.reportRace(w, lost[0], lostUpdate,
			"use the repository's Modify, or a counter for a number; or read the row with FOR UPDATE in the same transaction",
			"%s stores a value that comes from reading %s with no lock, so it can overwrite another writer's change")
		return
	}
	for _, u := range updates {
		if read, found := c.staleAmong(deciding, w, u); found {
			c.reportRace(w, read, checkThenWrite,
				"repeat the test in the write's WHERE, as the repository's Patch does with a condition, or make the test inside Modify",
				"%s runs after a test of %s that was read with no lock, so two callers can both pass the test")
			return
		}
	}
}

func (c *checker) reportRace(w *access, read reading, kind kind, remedy, format string) {
	at := c.locate(read.at)
	f := c.newFinding(w.at, kind, remedy, fmt.Sprintf(format+" (the read is %s, at %s)", w.name, read.column, read.name, at))
	f.Read = &at
	c.findings = append(c.findings, f)
}

// staleAmong returns the first reading of the column and row that an update changes. It finds none if any such reading is
// protected.
func (c *checker) staleAmong(readings []reading, w *access, u update) (stale reading, found bool) {
	for _, read := range readings {
		switch {
		case read.column != u.column || c.picksOtherRow(read.access, w) || c.picksOwnRow(w):
		case c.isProtected(read, w):
			return reading{}, false
		case !found:
			stale, found = read, true
		}
	}
	return stale, found
}

func (c *checker) argSources(a *access, arg int, mode flow.Mode) []flow.Part {
	if arg < 0 || arg >= len(a.args) || a.args[arg].Value.Value == nil {
		return nil
	}
	return c.Sources(a.args[arg], a.at, mode)
}

func (c *checker) readingsStored(w *access, u update, mode flow.Mode) (readings []reading) {
	for _, arg := range u.args {
		for _, source := range c.argSources(w, arg, mode) {
			readings = append(readings, c.readingsIn(source)...)
		}
	}
	return readings
}

func (c *checker) readingsDeciding(w *access) (readings []reading) {
	for _, condition := range c.Conditions(w.at) {
		if c.onlySkipsNoChange(condition, w) {
			continue
		}
		if _, known := c.decided[condition]; !known {
			c.decided[condition] = c.readingsInCondition(condition)
		}
		readings = append(readings, c.decided[condition]...)
	}
	return readings
}

// readingsInCondition returns the readings that a condition depends on. The outcome of a conditional write counts as a
// reading of the columns that the write tested.
func (c *checker) readingsInCondition(condition flow.Origin) (readings []reading) {
	for _, source := range c.Sources(condition.Part, condition.At, flow.Decided) {
		readings = append(readings, c.readingsIn(source)...)
		if a := c.accessGiving(source); a != nil {
			for _, u := range a.updates {
				if u.tested {
					readings = append(readings, reading{a, u.column})
				}
			}
		}
	}
	return readings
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
		if len(compared) != 1 || compared[0].Frame == nil || len(c.readingsIn(compared[0])) > 0 {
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
