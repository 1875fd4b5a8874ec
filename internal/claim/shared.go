package claim

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// shared is what the calls of one claim know of each other in a process. It only spares them statements: the server's locks decide.
type shared struct {
	// marks has the *txn.Attempt that has gone for each group or parent. Without them all workers would ask for the same one first.
	marks  sync.Map
	marked atomic.Int64
	// oftenBlocked is set if the last search that asked has met a group which could not go on.
	oftenBlocked atomic.Bool
	// lastGroup is where the last walk has stopped, so that the next gives other groups their turn.
	lastGroup atomic.Pointer[[]any]
}

func sharedBy(scope *txn.Scope, c store.Claim) *shared {
	type claimOf struct {
		table  *catalog.Table
		onePer *table.OnePer
	}
	return scope.Pool().Shared(claimOf{c.Catalog, c.Spec.OnePer}, func() any { return new(shared) }).(*shared)
}

type mark struct {
	of              *shared
	partition, name string
}

// markFor reports false if the candidate has neither group nor parent, or if another tenant's might be taken for it.
// Nor can a transaction that was given to Join have marks, since sqlock may never see it end.
func (s *shared) markFor(scope *txn.Scope, c candidate) (mark, bool) {
	name := c.group
	if len(name) == 0 {
		name = c.link
	}
	return mark{s, scope.Partition(), value.Identity(name)}, scope.KnowsPartition() && !slices.Contains(name, nil) && !scope.Attempt().Root().Adopted()
}

func (s *shared) isMarked(scope *txn.Scope, c candidate) bool {
	m, ok := s.markFor(scope, c)
	owner, marked := s.marks.Load(m)
	return ok && marked && owner != scope.Attempt()
}

// mark reports false if another attempt has gone for the candidate. A mark lasts as long as the locks do.
func (s *shared) mark(scope *txn.Scope, c candidate) bool {
	m, ok := s.markFor(scope, c)
	if !ok {
		return true
	}
	owner, marked := s.marks.LoadOrStore(m, scope.Attempt())
	if !marked {
		s.marked.Add(1)
		scope.Attempt().Root().Attach(m, func() (any, func()) { return m, func() { s.remove(m, scope.Attempt()) } })
	}
	return owner == scope.Attempt()
}

// unmark follows a lock that the attempt has not got.
func (s *shared) unmark(scope *txn.Scope, c candidate) {
	m, _ := s.markFor(scope, c)
	s.remove(m, scope.Attempt())
}

func (s *shared) remove(m mark, owner *txn.Attempt) {
	if s.marks.CompareAndDelete(m, owner) {
		s.marked.Add(-1)
	}
}
