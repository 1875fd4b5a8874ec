// Package schedule runs actors once, and lets one statement go at a time.
package schedule

import (
	"slices"
	"strings"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/explore/gate"
	"github.com/sqlock/sqlock/internal/explore/origin"
	"github.com/sqlock/sqlock/internal/sqltext"
)

// An Actor is an index of a scenario's actors.
type Actor int

func (a Actor) String() string { return string(rune('A' + a)) }

// A Step is a request before which another actor may take over.
type Step struct {
	Actor Actor
	Lines origin.Lines
	// Parts leaves out the statements of a batch that are no steps by themselves.
	Parts []Part
	Err   error
	// EndedAfter is the index of the last step that had begun when this one ended. It is the step's own unless it Waited.
	EndedAfter int
	Waited     bool
}

// A Part is one statement of a step.
type Part struct {
	gate.Statement
	// Verb is the first word in lower case, if it is a known one.
	Verb string
	// Names has the tables, routines and lock functions that the text names, in lower case.
	Names []string
	// Rows is what the statement returned or affected.
	Rows int64
	// Writes is set for a statement that changes rows, and Ends for a COMMIT or a ROLLBACK.
	Writes, Ends, Locks bool
	// Calls is set if it names a stored routine.
	Calls bool

	// index is the statement's place in its request.
	index int
}

// Has reports whether any part passes a test.
func (s *Step) Has(test func(Part) bool) bool { return slices.ContainsFunc(s.Parts, test) }

func (s *Step) onlyEnds() bool { return !s.Has(func(p Part) bool { return !p.Ends }) }

// Missed reports whether the step had a write that matched no row.
func (s *Step) Missed() bool {
	return s.Err == nil && s.Has(func(p Part) bool { return p.Writes && p.Rows == 0 })
}

// Deadlocked reports whether the server ended the step to break a deadlock.
func (s *Step) Deadlocked() bool {
	return slices.Contains([]string{"40P01", "1213"}, engine.Code(s.Err))
}

// Identity is the same each time that the code sends this step. The text will not do, since it may have a clock's value in it.
func (s *Step) Identity() string {
	identity := s.Lines.String()
	for _, p := range s.Parts {
		identity += "; " + p.Verb + " " + strings.Join(p.Names, " ")
	}
	return identity
}

var (
	writingVerbs = []string{"insert", "update", "delete", "merge", "replace", "copy"}
	// A statement with one of these concerns other sessions only if it names something.
	quietVerbs = []string{"select", "with", "set", "begin", "start", "savepoint", "release"}
	verbs      = slices.Concat(writingVerbs, quietVerbs, []string{"show", "do", "lock", "commit", "rollback"})
	lockNames  = []string{"get_lock", "release_lock", "release_all_locks", "is_free_lock", "is_used_lock"}
)

// A reader tells steps from the statements that no other actor could notice, such as BEGIN or a question to the catalog.
type reader struct {
	dialect sqltext.Dialect
	// These are the methods of an arena.Database.
	has, isRoutine func(name string) bool
}

func (r reader) partsOf(request gate.Request) (parts []Part) {
	for i, statement := range request.Statements {
		if part := r.read(statement); r.isStep(part) {
			part.index = i
			parts = append(parts, part)
		}
	}
	return parts
}

func (r reader) read(statement gate.Statement) Part {
	effects := r.dialect.Read(statement.Text)
	part := Part{Statement: statement, Ends: effects.Any(sqltext.EndsByHand), Locks: effects.Any(sqltext.Locks)}
	if i := slices.IndexFunc(verbs, func(verb string) bool { return r.dialect.BeginsWith(statement.Text, verb) }); i >= 0 {
		part.Verb = verbs[i]
	}
	part.Writes = slices.Contains(writingVerbs, part.Verb)
	r.dialect.Mentions(statement.Text, func(name string) bool {
		name = strings.ToLower(name)
		isLock := slices.Contains(lockNames, name) || strings.HasPrefix(name, "pg_") && strings.Contains(name, "advisory")
		if (isLock || r.has(name)) && !slices.Contains(part.Names, name) {
			part.Names, part.Calls = append(part.Names, name), part.Calls || r.isRoutine(name)
		}
		part.Writes = part.Writes || part.Verb == "with" && (name == "insert" || name == "delete" || name == "set")
		return false
	})
	return part
}

func (r reader) isStep(p Part) bool {
	switch {
	case p.Verb == "show", p.Text == engine.ReturnToProbeSQL:
		return false
	case slices.Contains(quietVerbs, p.Verb), p.Verb == "do" && r.dialect.Family != sqltext.PostgreSQL:
		return len(p.Names) > 0 || p.Ends || p.Writes
	}
	return true
}
