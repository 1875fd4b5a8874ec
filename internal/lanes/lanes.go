// Package lanes has each table's queues on a runner, with the limits that follow from its pool.
package lanes

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqlock/sqlock/internal/combine"
	"github.com/sqlock/sqlock/internal/txn"
)

const (
	// assumedPoolSize is used as the size of a pool that has no limit.
	assumedPoolSize = 32
	// defaultTurn is how long one turn may hold up a row's queue. The queue's other limits follow from it.
	defaultTurn = 2 * time.Second
	// OutcomeGrace is a little more than the time that COMMIT gets after its context has ended.
	OutcomeGrace = 3500 * time.Millisecond
)

// A Kind is a kind of lane.
type Kind int

const (
	// Edit is route.Turns.
	Edit Kind = iota
	// Write is route.Line.
	Write
	// Mixed has the calls that share a transaction whatever their rows. Its batches never wait for a row.
	Mixed
	kinds
)

// A Set has a table's lanes.
type Set struct {
	ByKind [kinds]combine.Queues
	Crowd  Crowd
	Rows   RowSize
	// Suspects is shared by all the tables on a runner.
	Suspects *Suspects
}

// Queues are those of all the tables on one runner. Only tests look at them from outside.
type Queues struct {
	turn     atomic.Int64
	suspects Suspects
	mu       sync.Mutex
	tables   []*Set
}

type queuesKey struct{}

// QueuesOf returns the Queues of the runner that has this pool.
func QueuesOf(pool *txn.Pool) *Queues {
	return pool.Shared(queuesKey{}, func() any {
		all := new(Queues)
		if all.SetTurn(defaultTurn); pool.Engine().Explored {
			all.SetTurn(time.Hour)
		}
		return all
	}).(*Queues)
}

// SetTurn changes how long one turn may hold up a row's queue, for queues that are not yet contended and for later batches.
func (all *Queues) SetTurn(limit time.Duration) { all.turn.Store(int64(limit)) }

// Waiting counts the calls that are queued.
func (all *Queues) Waiting() (n int) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, q := range all.tables {
		for kind := range kinds {
			n += q.ByKind[kind].Waiting()
		}
	}
	return n
}

// NewSet returns the queues for one more table. acrossRows lets calls on different rows share a transaction.
func NewSet(pool *txn.Pool, acrossRows bool) *Set {
	all := QueuesOf(pool)
	q := &Set{Suspects: &all.suspects}
	share := func(parts int) int {
		size := pool.Backend().Stats().Max
		if size == 0 {
			size = assumedPoolSize
		}
		return max(2, size/parts) // With two, one silent connection does not stop the row.
	}
	q.ByKind[Edit].Limits = func() combine.Limits {
		return combine.Limits{Width: 1, AtServer: share(4), Turn: time.Duration(all.turn.Load())}
	}
	q.ByKind[Mixed].Limits = q.ByKind[Edit].Limits
	if acrossRows {
		q.Crowd.size = func() int { return min(share(2), maxUncrowded) }
	}
	q.ByKind[Write].Limits = func() combine.Limits {
		return combine.Limits{Width: share(2), AtServer: share(2), Turn: time.Duration(all.turn.Load())}
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	all.tables = append(all.tables, q)
	return q
}
