package repo

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/combine"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/observe"
)

const (
	// assumedPoolSize stands for that of a pool with no limit.
	assumedPoolSize = 32
	// defaultTurn is how long one turn may hold up a row's queue. The queue's other limits follow from it.
	defaultTurn = 2 * time.Second
	// maxQueueWait bounds the wait of a call that has neither a deadline nor a LockTimeout.
	maxQueueWait = time.Minute
	// outcomeGrace is a little more than the time that COMMIT gets after its context has ended.
	outcomeGrace = 3500 * time.Millisecond
)

// queues has a table's two kinds of queue.
type queues struct {
	// edits has the calls that read a row before they write it, or combine. They take turns.
	edits combine.Queues
	// writes has the others. The server lines them up, so this only keeps them from filling the pool.
	writes combine.Queues
}

// Queues are those of all the tables on one runner. Only tests look at them from outside.
type Queues struct {
	turn   atomic.Int64
	mu     sync.Mutex
	tables []*queues
}

type queuesKey struct{}

// QueuesOf returns those of the runner that has this pool.
func QueuesOf(pool *txn.Pool) *Queues {
	return pool.Shared(queuesKey{}, func() any {
		all := new(Queues)
		all.SetTurn(defaultTurn)
		return all
	}).(*Queues)
}

// SetTurn changes how long one turn may hold up a row's queue, for queues that are not yet contended.
func (all *Queues) SetTurn(limit time.Duration) { all.turn.Store(int64(limit)) }

// Waiting counts the calls that are queued.
func (all *Queues) Waiting() (n int) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, q := range all.tables {
		n += q.edits.Waiting() + q.writes.Waiting()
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
	q.edits.Limits = func() combine.Limits {
		return combine.Limits{Width: 1, AtServer: share(4), Turn: time.Duration(all.turn.Load())}
	}
	q.writes.Limits = func() combine.Limits {
		return combine.Limits{Width: share(2), AtServer: share(2), Turn: time.Duration(all.turn.Load())}
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	all.tables = append(all.tables, q)
	return q
}

// runWrite runs a write of one row, which waits in the process if many others are waiting for that row.
func (p *plan) runWrite(ctx context.Context, c *call, key rowKey) error {
	if !key.isComplete() {
		return c.run(ctx)
	}
	turn, served, err := p.awaitTurn(ctx, c, &p.queues.writes, key, nil)
	if served {
		return err
	}
	defer turn.End()
	return c.run(ctx)
}

// awaitTurn returns when the call may go to the server. If instead it has its outcome, from a batch
// or by giving up, served is set. j is nil for a call that no batch can serve.
//
// A call in a transaction does not wait, and its turn is nil. The transaction may hold what
// the call ahead waits for, and the server could not see that.
func (p *plan) awaitTurn(ctx context.Context, c *call, line *combine.Queues, key rowKey, j *job) (_ *combine.Turn, served bool, _ error) {
	if err := c.options.check(); err != nil {
		return nil, true, err
	}
	if c.joined(ctx) != nil {
		return nil, false, nil
	}
	pool := p.runner.Pool()
	queued := &combine.Call{Job: j, Patience: patience(ctx, c.options), Grace: outcomeGrace + p.runner.SettleTime()}
	partition := pool.PartitionOf(ctx)
	if j != nil && key.by == nil && p.combines(ctx, c) {
		// A batch would find any triggers too, and send its calls away.
		if known, _ := p.knownTriggers.last(partition); !known.Present {
			queued.Serve = func(ctx context.Context, batch *combine.Batch) { p.serve(ctx, key, batch) }
		}
	}
	clock := pool.Observer().Start(ctx, observe.Event{Kind: observe.Queue, Table: p.name})
	turn, err := line.Enter(ctx, combine.Key{Partition: partition, Row: key.queue()}, queued)
	if errors.Is(err, combine.ErrWaited) {
		err = fmt.Errorf("%w: %s: %w", sqlock.ErrLocked, p.name, err)
	}
	if turn == nil {
		clock.EndIn(nil, err)
		return nil, true, err
	}
	if queued.Queued() && line == &p.queues.edits {
		clock.End(nil)
	}
	return turn, false, nil
}

// combines reports whether a call may share a transaction. One with options needs its own.
func (p *plan) combines(ctx context.Context, c *call) bool {
	return p.combine && c.options == nil && p.runner.Pool().KnowsPartitions() && c.joined(ctx) == nil
}

func patience(ctx context.Context, options *Options) time.Duration {
	if options != nil && options.LockTimeout > 0 {
		return options.LockTimeout
	}
	if _, bounded := ctx.Deadline(); bounded {
		return 0
	}
	return maxQueueWait
}
