package check

import (
	"go/constant"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/flow"
)

// A reading is something that one access has told the code.
type reading struct {
	*access
	kind readingKind
	// column is set for a value.
	column column
	// rows is the table that the reading is about. It is nil if the access is no query of which that is known.
	rows *scan
	// of has the columns in a tally's aggregate.
	of []column
}

type readingKind int

const (
	// aValue is one column of a row.
	aValue readingKind = iota
	// aTally is a count, a sum or an EXISTS, or the length of a list of rows.
	aTally
	// aPresence is the error that says whether a row came.
	aPresence
)

// subject names what was read.
func (r reading) subject() string {
	if r.kind == aValue {
		return r.column.String()
	}
	return r.rows.name()
}

func (r reading) table() string {
	if r.kind == aValue {
		return r.column.table
	}
	return r.rows.name()
}

func (a *access) givesList() bool { return a.query != nil && a.query.command == ":many" }

// valuesIn is readingsIn for values only.
func (c *checker) valuesIn(source flow.Part) []reading {
	return slices.DeleteFunc(c.readingsIn(source), func(r reading) bool { return r.kind != aValue })
}

// readingsIn returns the readings that a source is, or is a part of. A whole row counts as no reading, since it is not known
// which of its columns matters.
func (c *checker) readingsIn(source flow.Part) (readings []reading) {
	if modify, modified := c.modifiedAt(source); modify != nil {
		return []reading{{access: modify, column: modified}}
	}
	call, at := source.Call()
	if call == nil {
		return nil
	}
	a, scanned := c.accessAt(at), false
	if callee := flow.Callee(call); callee != nil && callee.Name() == "Scan" {
		a, scanned = c.accessScanned(call, at), true
	}
	if a == nil {
		return nil
	}
	for i, columns := range a.results {
		target := flow.Element(i)
		if !scanned && i < len(a.targets) {
			target = a.targets[i]
		}
		if _, inside := source.Path.After(target); !inside {
			continue
		}
		for _, column := range columns {
			r := reading{access: a, column: column}
			if i := slices.IndexFunc(a.scans, func(s *scan) bool { return s.name() == column.table }); i >= 0 {
				r.rows = a.scans[i]
			}
			readings = append(readings, r)
		}
		for _, rows := range a.tallies[i].scans {
			readings = append(readings, reading{access: a, kind: aTally, rows: rows, of: a.tallies[i].of})
		}
	}
	for _, rows := range a.scans {
		switch {
		case a.givesList() && source.Path == flow.Result(0):
			readings = append(readings, reading{access: a, kind: aTally, rows: rows})
		case !a.givesList() && a.tallies[0].scans == nil && isErrorOf(source, scanned):
			readings = append(readings, reading{access: a, kind: aPresence, rows: rows})
		}
	}
	return readings
}

func isErrorOf(result flow.Part, isScan bool) bool {
	return isScan && result.Path == "" || !isScan && result.Path == flow.Result(1)
}

// accessScanned returns the hand-written query whose rows a call of Scan reads.
func (c *checker) accessScanned(scan *ssa.CallCommon, at flow.Point) *access {
	if rows, _ := flow.Arguments(scan); rows != nil {
		for _, source := range c.Sources(at.Whole(rows), at, flow.Same) {
			if call, site := source.Call(); call != nil {
				return c.accessAt(site)
			}
		}
	}
	return nil
}

// readingsDeciding returns the readings that decide whether a write runs.
func (c *checker) readingsDeciding(w *access) (readings []reading) {
	if known, ok := c.deciding[w]; ok {
		return known
	}
	for _, condition := range c.Conditions(w.at) {
		if c.onlySkipsNoChange(condition, w) && !c.decidesAddition(condition, w) || condition.At.Block().Comment == "rangeindex.loop" {
			continue
		}
		for _, source := range c.sourcesOfCondition(condition) {
			readings = append(readings, c.readingsIn(source)...)
			// The outcome of a conditional write counts as a reading of the columns that the write tested.
			if a := c.accessGiving(source); a != nil && (a.isSeenIn(source) || a.repository != nil) {
				for _, u := range a.updates {
					if u.tested {
						readings = append(readings, reading{access: a, column: u.column})
					}
				}
			}
		}
	}
	c.deciding[w] = readings
	return readings
}

// isSeenIn reports whether one of a write's results says if it matched a row.
func (a *access) isSeenIn(result flow.Part) bool {
	_, isFirst := result.Path.After(flow.Result(0))
	return isFirst || a.query != nil && a.query.command == ":one"
}

func (c *checker) sourcesOfCondition(condition flow.Origin) []flow.Part {
	sources, known := c.decided[condition]
	if !known {
		sources = c.Sources(condition.Part, condition.At, flow.Decided)
		c.decided[condition] = sources
	}
	return sources
}

// stopsIfFound reports whether a write cannot run once a read has found its row, or very many rows.
func (c *checker) stopsIfFound(read reading, w *access) bool {
	return !c.Suppose(func(source flow.Part) flow.Fact {
		for _, r := range c.readingsIn(source) {
			switch {
			case r.access != read.access:
			case r.kind == aPresence:
				return flow.Fact{Nil: true}
			case r.kind == aTally: // It may be a number or an EXISTS.
				return flow.Fact{Huge: true, Value: constant.MakeBool(true)}
			}
		}
		return flow.Fact{}
	}).Reaches(w.at)
}

// readingsStored returns the readings that some of a write's arguments come from.
func (c *checker) readingsStored(w *access, args []int, mode flow.Mode) (readings []reading) {
	for _, arg := range args {
		for _, source := range c.argSources(w, arg, mode) {
			readings = append(readings, c.readingsIn(source)...)
		}
	}
	return readings
}

func (c *checker) argSources(a *access, arg int, mode flow.Mode) []flow.Part {
	if arg < 0 || arg >= len(a.args) || a.args[arg].Value.Value == nil {
		return nil
	}
	key := argument{a, arg, mode}
	sources, known := c.arguments[key]
	if !known {
		sources = c.Sources(a.args[arg], a.at, mode)
		c.arguments[key] = sources
	}
	return sources
}

type argument struct {
	of    *access
	index int
	mode  flow.Mode
}

// textsIn returns the string constants among some sources.
func textsIn(sources []flow.Part) (texts []string) {
	for _, source := range sources {
		if literal, ok := source.Value.Value.(*ssa.Const); ok && literal.Value != nil && literal.Value.Kind() == constant.String {
			texts = append(texts, constant.StringVal(literal.Value))
		}
	}
	return texts
}
