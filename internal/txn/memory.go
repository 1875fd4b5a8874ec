package txn

import (
	"github.com/sqlock/sqlock/internal/scoped"
)

// This file keeps what other packages learn in one attempt.

// Attach returns the scope's value for a key, which create makes on first use. Its end is called when the scope ends.
func (s *Scope) Attach(key any, create func() (value any, end func())) any {
	return s.attachments.Get(key, create)
}

// Remember keeps a value in the attempt's Memory, unless the savepoint that s is in rolls back.
func (s *Scope) Remember(key, value any) { s.Memory().Remember(s.owner(), key, value) }

// Memory returns the attempt's memory.
func (s *Scope) Memory() *scoped.Memory { return &s.attempt.notes.memory }

// Changes returns a count that rises with each of the attempt's writes, and with anything else that may be one.
func (s *Scope) Changes() int32 { return s.attempt.notes.changes.Load() }

// NoteShared records a row that the attempt locks in shared mode.
func (s *Scope) NoteShared(row StaleRow) {
	n := &s.attempt.notes
	n.mu.Lock()
	defer n.mu.Unlock()
	n.shared = append(n.shared, row)
}

// NoteDeadlock takes the row whose lock met a conflict. Callers who share rows and then write each other's would
// deadlock in every attempt, so if this one has shared any, the next locks them all first, and in one order.
func (s *Scope) NoteDeadlock(row StaleRow) {
	n := &s.attempt.notes
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.shared) > 0 {
		n.stale = append(append(n.stale, n.shared...), row)
	}
}
