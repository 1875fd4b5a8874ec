// Package routing is behind package replica: it sends each read to a server that is fresh enough, on any back end.
package routing

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/runner"
	"github.com/sqlock/sqlock/internal/session"
	"github.com/sqlock/sqlock/internal/txn"
)

// A Set is a primary and its replicas.
type Set struct {
	runner   *runner.Runner
	primary  *txn.Pool
	log      engine.Log
	replicas []*member
	turn     atomic.Uint32
	// history is the primary's, as last seen.
	history atomic.Pointer[string]
}

// New refuses servers that are set up wrongly, and passes over replicas that are down.
func New(ctx context.Context, r *runner.Runner, replicas []backend.Pool) (*Set, error) {
	ctx, cancel := context.WithCancel(txn.Detach(ctx))
	defer cancel()
	e := r.Pool().Engine()
	if e.OneWriter {
		return nil, errors.New("sqlock: SQLite has no replicas; read with retry.ReadOnly, which with WAL waits for no writer")
	}
	s, err := newSet(ctx, r, e.Log, replicas)
	if engine.RefusesPositions(err) {
		return newSet(ctx, r, engine.NoPositions(e), replicas)
	}
	return s, err
}

func newSet(ctx context.Context, r *runner.Runner, log engine.Log, replicas []backend.Pool) (*Set, error) {
	s := &Set{runner: r, primary: r.Pool(), log: log}
	primary, err := s.log.State(ctx, txn.Lookups{Pool: s.primary})
	if err == nil {
		err = primary.CheckPositions()
	}
	if err != nil {
		return nil, fmt.Errorf("sqlock: the primary: %w", err)
	}
	s.history.Store(&primary.History)
	for i, from := range replicas {
		m := &member{from: from}
		if err := s.inspect(ctx, m, primary); err != nil {
			return nil, fmt.Errorf("sqlock: replica %d: %w", i+1, err)
		}
		s.replicas = append(s.replicas, m)
	}
	return s, nil
}

// Freshness is a replica.Consistency.
type Freshness struct {
	Eventual bool
	Token    string
}

// Read runs fn in a read-only transaction on a server that is fresh enough.
func (s *Set) Read(ctx context.Context, freshness Freshness, o runner.Options, fn txn.Func) error {
	if !freshness.Eventual && s.primary.ScopeIn(ctx) != nil {
		return errors.New("sqlock: a transaction has its server and snapshot already, so only an Eventual Read can join one; use retry.Detach")
	}
	// A replica is asked under a context of its own, which lasts as long as this one.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	o.ReadOnly, o.Route = true, s.route(freshness)
	err := s.runner.Do(ctx, o, fn)
	if session.RefusedWrite(err) {
		return fmt.Errorf("sqlock: Read cannot write or lock; use the runner's Do: %w", err)
	}
	return err
}

// Token returns the primary's position, sealed.
func (s *Set) Token(ctx context.Context) (string, error) {
	if s.primary.ScopeIn(ctx) != nil {
		return "", errors.New("sqlock: a token taken inside a transaction would not cover it; call Token after Do, or in AfterCommit")
	}
	now, err := s.log.State(ctx, txn.Lookups{Pool: s.primary})
	if err != nil || now.ReadOnly {
		// The runner knows how to find the primary again.
		err = s.Read(ctx, Freshness{}, runner.Options{}, func(ctx context.Context, scope *txn.Scope) (err error) {
			now, err = s.log.State(ctx, scope)
			return err
		})
	}
	if err != nil {
		return "", err
	}
	if err := now.CheckPositions(); err != nil {
		return "", fmt.Errorf("sqlock: the primary: %w", err)
	}
	s.history.Store(&now.History)
	return seal(now.History, now.Position), nil
}
