package txn

import (
	"slices"
)

// This file keeps what repositories learn of rows in one attempt.

// A memory is a value, with the scope whose rollback makes it untrue.
type memory struct {
	scope *Scope
	value any
}

// Remember keeps a value under a comparable key, unless the savepoint that s is in rolls back.
func (s *Scope) Remember(key, value any) {
	n := &s.attempt.notes
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.memories == nil {
		n.memories = map[any][]memory{}
	}
	known, owner := n.memories[key], s.owner()
	if last := len(known) - 1; last >= 0 && known[last].scope == owner {
		known = known[:last]
	}
	n.memories[key] = append(known, memory{owner, value})
}

// RemembersAny reports whether Remember has been called in the attempt.
func (s *Scope) RemembersAny() bool {
	n := &s.attempt.notes
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.memories != nil
}

// Recall returns what was last remembered under a key, or nil.
func (s *Scope) Recall(key any) any {
	n := &s.attempt.notes
	n.mu.Lock()
	known := n.memories[key]
	n.mu.Unlock()
	for _, m := range slices.Backward(known) {
		if !s.attempt.guard.isUndone(m.scope) {
			return m.value
		}
	}
	return nil
}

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
