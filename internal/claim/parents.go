package claim

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/store"
)

// searchRows is for a claim with no one_per. Each page leaves out the rows that it has tried, and all those of a held parent.
func (s *search) searchRows(ctx context.Context) error {
	for s.lacks() > 0 && len(s.tried) < store.MaxKeys(s.Key) && len(s.passed) < store.MaxKeys(s.Link) {
		query := s.Ready(s.selectCandidates(), s.Spec.Index)
		if len(s.tried) > 0 {
			query.Write(" AND NOT (").KeyIn(s.Key, s.tried).Write(")")
		}
		if len(s.passed) > 0 {
			query.Write(" AND (").KeyIn(s.Link, s.passed).Write(") IS NOT TRUE")
		}
		query.Varies = len(s.tried)+len(s.passed) > 0
		page, err := s.read(ctx, query.Write(" ORDER BY ").Fragment(s.Spec.OrderBy, s.Params), s.longPage)
		candidates := make([]candidate, len(page))
		for i := 0; err == nil && i < len(page); i++ {
			candidates[i], err = s.candidateIn(page[i])
		}
		if err == nil {
			err = s.tryAll(ctx, candidates)
		}
		if err != nil || len(page) < s.longPage {
			return err
		}
	}
	return nil
}

// pass notes that somebody else has a candidate's group or parent.
func (s *search) pass(c candidate) {
	s.shared.unmark(c.name)
	if len(s.group) == 0 && !s.seen[c.name] {
		s.seen[c.name], s.passed = true, append(s.passed, c.link)
	}
}

// lockParents returns the candidates whose parents nobody else holds.
func (s *search) lockParents(ctx context.Context, candidates []candidate) ([]candidate, error) {
	if !s.rows.HasParent() {
		return candidates, nil
	}
	if len(s.group) == 0 {
		candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return s.seen[c.name] })
	}
	links := make([][]any, len(candidates))
	for i, c := range candidates {
		links[i] = c.link
	}
	passed, err := s.rows.HoldFreeParents(ctx, s.scope, links)
	return slices.DeleteFunc(candidates, func(c candidate) bool {
		if passed.Has(c.link) {
			s.pass(c)
		}
		return passed.Has(c.link)
	}), err
}
