package batch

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
	// maxQueueWait bounds the wait of a call that has neither a deadline nor a LockTimeout.
	maxQueueWait = time.Minute
	// outcomeGrace is a little more than the time that COMMIT gets after its context has ended.
	outcomeGrace = 3500 * time.Millisecond
)

// queues has a table's lanes.
type queues struct {
	byKind [laneKinds]combine.Queues
	crowd  crowd
}

// Queues are those of all the tables on one runner. Only tests look at them from outside.
type Queues struct {
	turn   atomic.Int64
	mu     sync.Mutex
	tables []*queues
}

type queuesKey struct{}

// QueuesOf returns the Queues of the runner that has this pool.
func QueuesOf(pool *txn.Pool) *Queues {
	return pool.Shared(queuesKey{}, func() any {
		all := new(Queues)
		all.SetTurn(defaultTurn)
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
		for kind := range laneKinds {
			n += q.byKind[kind].Waiting()
		}
	}
	return n
}

// queuesOn returns the queues for one more table.
func queuesOn(pool *txn.Pool) *queues {
	all, q := QueuesOf(pool), new(queues)
	share := func(parts int) int {
		size := pool.Backend().Stats().Max
		if size == 0 {
			size = assumedPoolSize
		}
		return max(2, size/parts) // With two, one silent connection does not stop the row.
	}
	q.byKind[editLane].Limits = func() combine.Limits {
		return combine.Limits{Width: 1, AtServer: share(4), Turn: time.Duration(all.turn.Load())}
	}
	q.byKind[mixedLane].Limits = q.byKind[editLane].Limits
	q.crowd.size = func() int { return min(share(2), maxUncrowded) }
	q.byKind[writeLane].Limits = func() combine.Limits {
		return combine.Limits{Width: share(2), AtServer: share(2), Turn: time.Duration(all.turn.Load())}
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	all.tables = append(all.tables, q)
	return q
}
