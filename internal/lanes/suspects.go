package lanes

import (
	"iter"
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

// A Suspect is something that a batch may have waited for: a table, a unique value in one, or with no table an idempotency key.
type Suspect struct{ Partition, Table, Value string }

// Suspects remembers what stuck batches have used. Calls that use it again run singly, so a caller
// who keeps trying for something that is held stalls one batch, and not one with each try.
type Suspects struct {
	// any is set while there are some, so that calls need not look as a rule.
	any   atomic.Bool
	mu    sync.Mutex
	since map[Suspect]time.Time
	// last is when a batch was last stuck, and pruned when the old suspects were last dropped.
	last, pruned time.Time
}

// Add remembers suspects for as long as a Lesson holds.
func (s *Suspects) Add(suspects iter.Seq[Suspect]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.since == nil {
		s.since = map[Suspect]time.Time{}
	}
	if time.Since(s.pruned) >= lessonHolds {
		maps.DeleteFunc(s.since, func(_ Suspect, at time.Time) bool { return time.Since(at) >= lessonHolds })
		s.pruned = time.Now()
	}
	s.last = time.Now()
	for suspect := range suspects {
		s.since[suspect] = s.last
	}
	s.any.Store(true)
}

// ClearTable forgets a table that a call has used without getting stuck.
func (s *Suspects) ClearTable(partition, name string) {
	if !s.any.Load() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.since, Suspect{Partition: partition, Table: name})
}

// Reason returns why a call that uses these has to run singly, or "".
func (s *Suspects) Reason(used iter.Seq[Suspect]) string {
	if !s.any.Load() {
		return ""
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.last) >= lessonHolds {
		s.since = nil
		s.any.Store(false)
		return ""
	}
	for suspect := range used {
		if at, found := s.since[suspect]; found && time.Since(at) < lessonHolds {
			return "a batch has stalled with " + suspect.describe()
		}
	}
	return ""
}

// describe leaves out the value, which is the user's data.
func (s Suspect) describe() string {
	switch {
	case s.Table == "":
		return "its idempotency key"
	case s.Value != "":
		return "its unique value in " + s.Table
	}
	return "the table " + s.Table
}
