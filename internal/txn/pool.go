// Package txn guards one attempt at a transaction. Package runner decides when
// to make another, and the repositories run their statements here.
//
// Every statement needs a call, which only Scope.Start and Pool.Start give out. After one
// statement fails the rest are refused, so nothing can run outside a transaction that the
// server has silently rolled back. guard.go has the transaction's state.
package txn

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/session"
	"github.com/sqlock/sqlock/internal/snapshot"
	"github.com/sqlock/sqlock/internal/watch"
	"github.com/sqlock/sqlock/observe"
)

// A Config is what a runner's settings mean to its pool.
type Config struct {
	// Begin is the user's hook for the start of each transaction, or nil.
	Begin Func
	// Prepare allows the cache of prepared statements.
	Prepare   bool
	Partition func(context.Context) string
	Observer  observe.Observer
}

// A Pool is where attempts begin. Its statements run in the attempt that their
// context carries, and otherwise commit by themselves.
type Pool struct {
	Statements
	config   Config
	sessions *session.Pool
	habits   backend.Habits
	observer *watch.Observer
	// primary is the pool itself, unless it is a replica's.
	primary *Pool
	// outside is nil unless the pool is confined.
	outside *Pool
	// key is what contexts carry the pool's scopes under.
	key     any
	shared  sync.Map
	answers snapshot.Answers
	// leaseTable remembers FindLeaseTable's answer, but only if that was costly to find.
	leaseTable atomic.Pointer[engine.LeaseTable]
}

// NewPool asks the server behind a back end what it is.
func NewPool(ctx context.Context, from backend.Pool, config Config) (*Pool, error) {
	settings := backend.Settings{Prepare: config.Prepare, Partitioned: config.Partition != nil, HasBegin: config.Begin != nil}
	sessions, err := session.NewPool(ctx, from, settings)
	if err != nil {
		return nil, err
	}
	p := &Pool{config: config, sessions: sessions, habits: from.Habits(), observer: watch.New(config.Observer, sessions.Engine()), key: scopeKey{from.Key()}}
	p.Statements, p.primary = Statements{p}, p
	return p, nil
}

// NewReplica returns a pool whose transactions p's repositories and statements join.
func (p *Pool) NewReplica(ctx context.Context, from backend.Pool) (*Pool, error) {
	replica, err := NewPool(ctx, from, p.config)
	if err != nil {
		return nil, err
	}
	replica.primary, replica.key, replica.observer = p, p.key, p.observer
	return replica, nil
}

// Primary returns the pool of the runner's own server.
func (p *Pool) Primary() *Pool { return p.primary }

// Engine returns what the server is.
func (p *Pool) Engine() *engine.Engine { return p.sessions.Engine() }

// Backend returns the pool that p's connections come from.
func (p *Pool) Backend() backend.Pool { return p.sessions.Backend() }

// Observer returns the runner's observer. If the runner has none, the result is nil and still usable.
func (p *Pool) Observer() *watch.Observer { return p.observer }

// Shared returns what another package keeps with the pool under a key, which create makes on first use.
func (p *Pool) Shared(key any, create func() any) any {
	value, ok := p.shared.Load(key)
	if !ok {
		value, _ = p.shared.LoadOrStore(key, create())
	}
	return value
}

// PartitionOf returns the name of the partition that a call with ctx is in.
func (p *Pool) PartitionOf(ctx context.Context) string {
	if p.config.Partition == nil {
		return ""
	}
	return p.config.Partition(ctx)
}

// CatalogPartition is what Scope.Partition would return for a call with ctx.
func (p *Pool) CatalogPartition(ctx context.Context) string {
	if !p.KnowsPartitions() {
		return unknownPartition
	}
	return p.PartitionOf(ctx)
}

// KnowsPartitions reports whether calls in one partition see the same tables. With no Config.Partition,
// each call may see different ones if Config.Begin, a hook of the pool or a wrapper of the driver gets its context.
func (p *Pool) KnowsPartitions() bool {
	return p.config.Partition != nil || !p.HasBegin() && !p.habits.SeesContext
}

// NamesPartitions reports whether there is a Config.Partition.
func (p *Pool) NamesPartitions() bool { return p.config.Partition != nil }

// HasBegin reports whether there is a Config.Begin.
func (p *Pool) HasBegin() bool { return p.config.Begin != nil }

// RunBegin is a Func that runs Config.Begin, if there is one.
func (p *Pool) RunBegin(ctx context.Context, scope *Scope) error {
	if !p.HasBegin() {
		return nil
	}
	return p.config.Begin(ctx, scope)
}

// IsConfined reports whether the pool's transactions are really savepoints, as in a test.
func (p *Pool) IsConfined() bool { return p.outside != nil }

// ReadsAlone reports whether a single read can do without a transaction.
func (p *Pool) ReadsAlone() bool { return !p.HasBegin() }
