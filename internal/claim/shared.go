package claim

import (
	"maps"
	"sync"
	"sync/atomic"

	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// shared is what the calls of one claim know of each other in a process. It only spares them statements: the server's locks decide.
type shared struct {
	// oftenBlocked is set if the last search that asked has met a group which could not go on.
	oftenBlocked atomic.Bool
	// lastGroup is where the last walk has stopped, so that the next gives other groups their turn.
	lastGroup atomic.Pointer[[]any]

	mu sync.Mutex
	// marks has the attempt that has gone for each group or parent. Without them all workers would ask for the same one first.
	marks map[mark]*txn.Attempt
	// searching has the markers of the searches that are under way.
	searching map[*marker]bool
}

type mark struct{ partition, name string }

func sharedBy(scope *txn.Scope, c store.Claim) *shared {
	fresh := func() any { return &shared{marks: map[mark]*txn.Attempt{}, searching: map[*marker]bool{}} }
	if c.Server.Explored { // What a call sends must not depend on earlier schedules.
		return fresh().(*shared)
	}
	type claimOf struct {
		table  *catalog.Table
		onePer *table.OnePer
	}
	return scope.Pool().Shared(claimOf{c.Catalog, c.Spec.OnePer}, fresh).(*shared)
}

// A marker is one search's use of the marks.
type marker struct {
	*shared
	scope *txn.Scope
	// met has all the marks that there have been during the search. Their rows may be on its page, although they have been claimed since.
	met map[mark]*txn.Attempt
	own []mark
}

// begin comes before a search reads its first page, and returns how many marks there are.
func (m *marker) begin() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.met, m.searching[m] = maps.Clone(m.marks), true
	return len(m.met)
}

func (m *marker) end() {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.searching, m)
}

// markFor takes a candidate's name. It reports false if the candidate has neither group nor parent, or if another tenant's might be taken for it.
// Nor can a transaction that was given to Join have marks, since sqlock may never see it end.
func (m *marker) markFor(name string) (mark, bool) {
	return mark{m.scope.Partition(), name}, name != "" && m.scope.KnowsPartition() && !m.scope.Attempt().Root().Adopted()
}

func (m *marker) isAnothers(name mark) bool {
	return m.met[name] != nil && m.met[name] != m.scope.Attempt()
}

func (m *marker) isMarked(candidate string) bool {
	name, ok := m.markFor(candidate)
	m.mu.Lock()
	defer m.mu.Unlock()
	return ok && m.isAnothers(name)
}

// mark reports false if another attempt has gone for the candidate.
func (m *marker) mark(candidate string) bool {
	name, ok := m.markFor(candidate)
	if !ok {
		return true
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.isAnothers(name) {
		return false
	}
	m.marks[name], m.own = m.scope.Attempt(), append(m.own, name)
	for other := range m.searching {
		other.met[name] = m.scope.Attempt()
	}
	return true
}

// unmark follows a lock that the attempt has not got.
func (m *marker) unmark(candidate string) {
	name, _ := m.markFor(candidate)
	m.remove(name)
}

func (m *marker) remove(names ...mark) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range names {
		if m.marks[name] == m.scope.Attempt() {
			delete(m.marks, name)
		}
	}
}

func (m *marker) removeOwn() { m.remove(m.own...) }
