package claim

import (
	"context"
	"crypto/sha256"
	"encoding/binary"

	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/value"
)

// A claim locks a group before it checks which row is next, and keeps that lock until its transaction ends.
// So every earlier claim in the group has ended, and the check sees what it changed.

// searchGroups looks a second time before it gives nothing, since a group's first row may have changed while it looked.
func (s *search) searchGroups(ctx context.Context) error {
	err := s.searchOnce(ctx)
	if err == nil && len(s.claimed) == 0 && s.metRows {
		clear(s.seen)
		s.shared.begin()
		return s.searchOnce(ctx)
	}
	return err
}

// searchOnce looks among the first rows that are ready. If those are not enough, as when one group has a long
// backlog, it goes round the groups instead, from where the last search has stopped. That costs one page for each backlog.
func (s *search) searchOnce(ctx context.Context) error {
	for _, rows := range []int{s.shortPage, s.longPage} {
		page, err := s.read(ctx, s.selectFirst(), rows)
		if err == nil {
			err = s.tryGroups(ctx, page)
		}
		if err != nil || len(page) < rows || s.lacks() == 0 {
			return err
		}
	}
	if start := s.shared.lastGroup.Load(); start != nil {
		if err := s.walkGroups(ctx, *start); err != nil {
			return err
		}
	}
	return s.walkGroups(ctx, nil)
}

// walkGroups goes through the groups that follow one, or through all.
func (s *search) walkGroups(ctx context.Context, after []any) error {
	for s.lacks() > 0 {
		page, err := s.read(ctx, s.selectGroupsAfter(after), s.longPage)
		if err == nil {
			err = s.tryGroups(ctx, page)
		}
		if err == nil && s.lacks() == 0 {
			var last []any
			last, err = s.ValuesIn(s.claimed[len(s.claimed)-1], s.group)
			s.shared.lastGroup.Store(&last)
		}
		if err != nil || len(page) < s.longPage {
			return err
		}
		last, err := s.candidateIn(page[len(page)-1])
		if after = last.group; err != nil {
			return err
		}
	}
	return nil
}

// tryGroups tries the first row of each group on a page, in ever larger shares. It asks which groups are blocked before it locks any.
// In the call's own transaction, where a needless lock soon ends, it saves that question unless recent groups were blocked.
func (s *search) tryGroups(ctx context.Context, page []record.Row) error {
	for n := s.lacks(); len(page) > 0 && s.lacks() > 0; n *= 4 {
		var some []candidate
		for ; len(page) > 0 && len(some) < n; page = page[1:] {
			c, isNew, err := s.firstOfGroup(page[0])
			if err != nil {
				return err
			}
			if isNew {
				some = append(some, c)
			}
		}
		if s.refused || s.shared.oftenBlocked.Load() || !s.scope.Attempt().Options().Private {
			var err error
			if some, err = s.keepNext(ctx, some); err != nil {
				return err
			}
			s.shared.oftenBlocked.Store(s.refused)
		}
		if err := s.tryAll(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

// firstOfGroup reports false if the row's group has had its chance, or if another worker of the process has it.
func (s *search) firstOfGroup(row record.Row) (c candidate, isNew bool, _ error) {
	name, err := groupIn(row)
	if s.metRows = true; err != nil || s.shared.isMarked(name) {
		return c, false, err
	}
	if c, err = s.candidateIn(row); err != nil {
		return c, false, err
	}
	id := value.Identity(c.group) // Two groups may have one name.
	isNew, s.seen[id] = !s.seen[id], true
	return c, isNew, nil
}

// lockGroups returns the candidates whose groups no other transaction has.
func (s *search) lockGroups(ctx context.Context, candidates []candidate) ([]candidate, error) {
	if len(s.group) == 0 {
		return candidates, nil
	}
	locks := make([]int64, len(candidates))
	for i, c := range candidates {
		locks[i] = s.lockOf(c)
	}
	got, err := s.Engine.LockGroups(ctx, s.Table, s.scope, locks)
	var locked []candidate
	for i, c := range candidates {
		if got[locks[i]] {
			locked = append(locked, c)
		} else {
			s.pass(c)
		}
	}
	return locked, err
}

// lockOf returns the number of a group's lock. Workers of two releases exclude each other only while this stays the same.
func (s *search) lockOf(c candidate) int64 {
	sum := sha256.Sum256([]byte(s.Layout.Table + " " + c.name))
	return int64(binary.BigEndian.Uint64(sum[:]))
}
