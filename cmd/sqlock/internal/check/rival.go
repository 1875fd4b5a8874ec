package check

import (
	"go/constant"
	"slices"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/flow"
)

// rivals has what the program's requests write. Some tests are races only if another request can make them untrue.
type rivals struct {
	changed map[column]bool
	// changedBeside has the tables that a request uses together with a change of a column.
	changedBeside map[column]map[string]bool
	// insertedAfter has the tables that a request adds to after a test of a column.
	insertedAfter map[column]map[string]bool
	transitions   map[column][]transition
}

func newRivals() rivals {
	return rivals{map[column]bool{}, map[column]map[string]bool{}, map[column]map[string]bool{}, map[column][]transition{}}
}

// A transition stores one of some constants in a column, if that has one of some values.
type transition struct {
	to []string
	// from says for some values whether the code goes on, and fromOthers says it for the rest.
	from       map[string]bool
	fromOthers bool
}

func (t transition) allows(value string) bool {
	if allowed, isNamed := t.from[value]; isNamed {
		return allowed
	}
	return t.fromOthers
}

// conflicts reports whether both can begin from one value, although one of them could not follow the other.
func (t transition) conflicts(other transition) bool {
	shareStart := false
	for value := range t.from {
		shareStart = shareStart || t.allows(value) && other.allows(value)
	}
	for value := range other.from {
		shareStart = shareStart || t.allows(value) && other.allows(value)
	}
	isOvertaken := func(value string) bool { return !t.allows(value) && !slices.Contains(t.to, value) }
	return (shareStart || t.fromOthers && other.fromOthers) && slices.ContainsFunc(other.to, isOvertaken)
}

// conflictsWith returns a test for when all requests are known.
func (r rivals) conflictsWith(target column, own transition) func() bool {
	return func() bool { return slices.ContainsFunc(r.transitions[target], own.conflicts) }
}

func (c *checker) noteRival(w *access) {
	for _, u := range w.updates {
		c.rivals.changed[u.column] = true
		if move, isKnown := c.transitionOf(w, u); isKnown {
			c.rivals.transitions[u.column] = append(c.rivals.transitions[u.column], move)
		}
		for _, other := range c.all {
			if u.relative || other == w || other.at.Frame.Common(w.at.Frame) == nil || !c.Precedes(other.at, w.at) && !c.Precedes(w.at, other.at) {
				continue
			}
			for _, table := range other.tablesUsed() {
				note(c.rivals.changedBeside, u.column, table)
			}
		}
	}
	if w.inserted != nil {
		for _, state := range c.statesDeciding(w) {
			note(c.rivals.insertedAfter, state.column, w.writtenTable())
		}
	}
}

func note(tables map[column]map[string]bool, c column, table string) {
	if tables[c] == nil {
		tables[c] = map[string]bool{}
	}
	tables[c][table] = true
}

// tablesUsed leaves out a table that the statement only adds to.
func (s *statement) tablesUsed() (tables []string) {
	scans := slices.Concat(s.scans, []*scan{s.updated, s.deleted})
	for _, tally := range s.tallies {
		scans = append(scans, tally.scans...)
	}
	for _, rows := range scans {
		if rows != nil {
			tables = append(tables, rows.name())
		}
	}
	return tables
}

// transitionOf reports false unless an update stores known strings.
func (c *checker) transitionOf(w *access, u update) (move transition, isKnown bool) {
	texts := u.texts
	for _, arg := range u.args {
		texts = append(slices.Clip(texts), textsIn(c.argSources(w, arg, flow.Same))...)
	}
	if len(texts) == 0 || u.isTime || !c.isConstant(w, u) {
		return move, false
	}
	move = transition{to: texts, from: map[string]bool{}}
	scans := []*scan{w.updated}
	for _, read := range c.testsOf(u, w) {
		if read.column == u.column {
			scans = append(scans, read.rows)
		}
	}
	for _, rows := range scans {
		if rows != nil && rows.allows[u.column] != nil {
			for _, value := range rows.allows[u.column] {
				move.from[value] = true
			}
			return move, true
		}
	}
	goesOnFrom := func(value string) bool {
		return c.Suppose(func(source flow.Part) flow.Fact {
			for _, read := range c.readingsIn(source) {
				if read.column == u.column && source.Path.Last() != "Valid" {
					return flow.Fact{Value: constant.MakeString(value)}
				} else if read.kind == aPresence && read.table() == u.table {
					return flow.Fact{Nil: true}
				}
			}
			return flow.Fact{}
		}).Reaches(w.at)
	}
	for _, condition := range c.Conditions(w.at) {
		sources := c.sourcesOfCondition(condition)
		if slices.ContainsFunc(sources, func(source flow.Part) bool {
			return slices.ContainsFunc(c.valuesIn(source), func(read reading) bool { return read.column == u.column })
		}) {
			for _, value := range textsIn(sources) {
				move.from[value] = goesOnFrom(value)
			}
		}
	}
	move.fromOthers = len(move.from) == 0 || goesOnFrom("\x00")
	return move, true
}
