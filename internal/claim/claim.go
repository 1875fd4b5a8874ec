// Package claim takes rows from a queue whose rows have parents, or go one at a time in each group.
//
// Such a claim cannot simply lock the first free rows. It reads candidates with no lock, and takes each one's
// group, its parent and the row itself, in that order. It passes over whatever others hold, and so never waits.
package claim

import (
	"context"
	"database/sql"
	"fmt"
	"math/bits"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/family"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// maxGroups bounds a claim with one_per. PostgreSQL has room for only some thousand advisory locks.
const maxGroups = 1000

// MaxRows returns how many rows one call may take.
func MaxRows(c store.Claim) int {
	if c.Spec.OnePer != nil {
		return min(maxGroups, store.MaxKeys(c.Key))
	}
	return store.MaxKeys(c.Key)
}

// IsPlain reports whether the claim only has to lock the first free rows.
func IsPlain(rows *family.Table, c store.Claim) bool {
	return !rows.HasParent() && c.Spec.OnePer == nil
}

// A Call is one call of a claim, through all its attempts.
type Call struct {
	// last has the marks of the latest attempt, if that is the call's own.
	last *marker
}

// End removes the marks of the call's own transaction, once that has ended.
func (call *Call) End() {
	if call.last != nil {
		call.last.removeOwn()
	}
}

// newMarker returns a marker whose marks last about as long as the locks do. In the call's own transaction, they outlast its COMMIT.
func (call *Call) newMarker(scope *txn.Scope, c store.Claim) *marker {
	m := &marker{shared: sharedBy(scope, c), scope: scope}
	if call.End(); scope.Attempt().Options().Private {
		call.last = m
	} else {
		scope.Attempt().Root().Attach(m, func() (any, func()) { return m, m.removeOwn })
	}
	return m
}

// Take claims rows, and returns them.
func (call *Call) Take(ctx context.Context, scope *txn.Scope, rows *family.Table, c store.Claim) (_ []any, err error) {
	if IsPlain(rows, c) {
		return c.Take(ctx, scope)
	}
	if err := requireFreshReads(ctx, scope, c); err != nil {
		return nil, err
	}
	s := &search{Claim: c, rows: rows, scope: scope, shared: call.newMarker(scope, c), seen: map[string]bool{}}
	defer s.shared.end()
	if s.shortPage, s.longPage = pageSizes(c, s.shared.begin()); c.Spec.OnePer == nil {
		err = s.searchRows(ctx)
	} else {
		s.group = c.ColumnsCalled(c.Spec.OnePer.Group)
		err = s.searchGroups(ctx)
	}
	if err != nil {
		if len(s.claimed) > 0 {
			scope.Fail(err) // The caller will not hear of those rows.
		}
		return nil, err
	}
	if len(c.Spec.Set) == 0 {
		return s.claimed, nil
	}
	return s.claimed, rows.RaiseParentsOf(ctx, scope, s.claimed, s.left)
}

// requireFreshReads refuses a transaction whose snapshot could hide a row that another worker has just claimed.
func requireFreshReads(ctx context.Context, scope *txn.Scope, c store.Claim) error {
	if scope.Pool().IsConfined() || c.Server.OneWriter { // There is no other worker.
		return nil
	}
	const remedy = "so it needs READ COMMITTED; call it outside the transaction, or give Do retry.Isolation(sql.LevelReadCommitted)"
	if scope.Attempt().Root().Adopted() && !c.Server.TellsIsolation {
		return fmt.Errorf("sqlock: %s: the server does not tell the level of a transaction given to Join, and this claim reads before it locks, %s", c.Name, remedy)
	}
	actual, err := scope.Characteristics(ctx)
	if err == nil && actual.Isolation != sql.LevelReadCommitted {
		err = fmt.Errorf("sqlock: %s: the transaction is %v, and a claim with one_per or a parent reads before it locks, %s", c.Name, actual.Isolation, remedy)
	}
	return err
}

// A search is one call.
type search struct {
	store.Claim
	rows   *family.Table
	scope  *txn.Scope
	shared *marker
	// group is empty without one_per.
	group               []*table.Column
	shortPage, longPage int

	claimed []any
	// seen has the groups that have had their chance or, without one_per, the parents that were passed over.
	// tried has the keys of the rows that the search has tried to claim.
	seen  map[string]bool
	tried [][]any
	// refused is set once a candidate has turned out not to be its group's next row. metRows is set once a page has had a row.
	refused, metRows bool
	// passed has the parents that others hold. left has those of claimed rows, if the claim moves its rows to others.
	passed, left [][]any
}

// A candidate is a row that was ready when it was read.
type candidate struct {
	key, link, group []any
	// name is the server's name for the row's group. Without one_per it identifies the row's parent, and is empty if there is none.
	name string
}

func keysOf(candidates []candidate) [][]any {
	keys := make([][]any, len(candidates))
	for i, c := range candidates {
		keys[i] = c.key
	}
	return keys
}

func (s *search) lacks() int { return s.Limit - len(s.claimed) }

// pageSizes returns a short page and a long one. Both leave room for the rows that the process's
// other workers are about to take. They are powers of two, so that a few prepared statements serve.
func pageSizes(c store.Claim, others int) (short, long int) {
	short = 1 << bits.Len(uint(c.Limit+others+2))
	most := store.MaxKeys(c.Key)
	return min(short, most), min(max(64, 2*short), most)
}

// tryAll goes through candidates until the claim has enough. It never locks more of them than it lacks.
func (s *search) tryAll(ctx context.Context, candidates []candidate) error {
	for len(candidates) > 0 && s.lacks() > 0 {
		var some []candidate
		for ; len(candidates) > 0 && len(some) < s.lacks(); candidates = candidates[1:] {
			if s.shared.mark(candidates[0].name) {
				some = append(some, candidates[0])
			} else {
				s.pass(candidates[0])
			}
		}
		if err := s.try(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) try(ctx context.Context, some []candidate) (err error) {
	steps, among := []func(context.Context, []candidate) ([]candidate, error){s.lockGroups, s.lockParents}, s.Among
	if len(s.group) > 0 && s.Syntax.LocksOnlyOwnRows {
		among = s.amongNext
	} else {
		steps = append(steps, s.keepNext)
	}
	for i := 0; err == nil && i < len(steps) && len(some) > 0; i++ {
		some, err = steps[i](ctx, some)
	}
	if err != nil || len(some) == 0 {
		return err
	}
	keys := keysOf(some)
	claimed, err := among(keys).Take(ctx, s.scope)
	s.claimed, s.tried, s.refused = append(s.claimed, claimed...), append(s.tried, keys...), s.refused || len(claimed) < len(keys)
	if err != nil {
		return err
	}
	return s.confirm(some, claimed)
}

// confirm compares claimed rows with their candidates, whose groups are the ones that it has locked.
func (s *search) confirm(candidates []candidate, claimed []any) error {
	byKey := make(map[string]candidate, len(candidates))
	for _, c := range candidates {
		byKey[value.Identity(c.key)] = c
	}
	for _, row := range claimed {
		values, err := s.ValuesIn(row, slices.Concat(s.Key, s.group))
		if err != nil {
			return err
		}
		c := byKey[value.Identity(values[:len(s.Key)])]
		if value.Identity(c.group) != value.Identity(values[len(s.Key):]) {
			return fmt.Errorf("%w: %s: a row has moved to another group during the claim", sqlock.ErrConflict, s.Name)
		}
		if slices.ContainsFunc(s.Link, s.Sets) {
			s.left = append(s.left, c.link)
		}
	}
	return nil
}
