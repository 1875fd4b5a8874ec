package session

import (
	"context"
	"time"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
)

// On an engine with MasksLostCommits, an error proves a rollback only if the cluster's membership
// is the same afterwards as it was before. So a session knows the membership before it is used.

// trustMembershipFor is how long that answer is kept. An old one is safe, but after a change it makes a conflict unknown.
const trustMembershipFor = time.Second

func (s *Session) followsMembership() bool {
	_, simulated := s.conn.(backend.Simulated) // It never commits.
	return s.pool.engine != nil && s.pool.engine.MasksLostCommits && !simulated
}

func (s *Session) noteMembership(ctx context.Context) (err error) {
	if !s.followsMembership() || s.link.Membership != "" && time.Since(s.link.SawMembership) < trustMembershipFor {
		return nil
	}
	s.link.Membership, err = engine.AskMembership(ctx, s.querier())
	s.link.SawMembership = time.Now()
	return err
}

// stayedInCluster reports whether the node has been with the same peers since before the session was taken.
func (s *Session) stayedInCluster() bool {
	var latest string
	err := s.briefly(func(ctx context.Context) (err error) {
		latest, err = engine.AskLatestMembership(ctx, s.querier())
		return err
	})
	return err == nil && latest != "" && latest == s.link.Membership
}
