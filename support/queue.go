package support

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/handle"
	"github.com/sqlock/sqlock/internal/hotrow"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/observe"
	"github.com/sqlock/sqlock/retry"
)

const (
	// assumedPoolSize stands for that of a pool with no limit.
	assumedPoolSize = 32
	// maxQueueWait bounds the wait of a call that has neither a deadline nor a LockTimeout.
	maxQueueWait = time.Minute
	// outcomeGrace is a little more than the time that COMMIT gets after its context has ended.
	outcomeGrace = 3500 * time.Millisecond
)

// queues has a table's two kinds of queue.
type queues struct {
	// edits has the calls that read a row before they write it, or combine. They take turns.
	edits hotrow.Queues[*job]
	// writes has the others. The server lines them up, so this only keeps them from filling the pool.
	writes hotrow.Queues[*job]
}

func newQueues(pool *txn.Pool) *queues {
	share := func(parts int) int {
		size := pool.DB.Stats().MaxOpenConnections
		if size == 0 {
			size = assumedPoolSize
		}
		return max(2, size/parts) // With two, one silent connection does not stop the row.
	}
	q := new(queues)
	q.edits.Limits = func() hotrow.Limits { return hotrow.Limits{Width: 1, AtServer: share(4), Turn: pool.MaxQueueWait} }
	q.writes.Limits = func() hotrow.Limits {
		return hotrow.Limits{Width: share(2), AtServer: share(2), Turn: pool.MaxQueueWait}
	}
	return q
}

type (
	queuedCall = hotrow.Call[*job]
	turn       = hotrow.Turn[*job]
)

// inTurn runs alone in the call's turn, unless a batch serves the call. A call in a transaction
// has no turn: the transaction may hold what the call ahead waits for, and the server could not see that.
func (t *openTable) inTurn(ctx context.Context, b binding, line *hotrow.Queues[*job], key rowKey, opts []retry.Option, j *job, alone func(*turn) error) error {
	if b.joined(ctx) != nil {
		return alone(nil)
	}
	pool := b.pool()
	call := &queuedCall{Job: j, Patience: patience(ctx, opts), Grace: outcomeGrace}
	partition := pool.PartitionOf(ctx)
	// A batch would find any triggers too, and send its calls away.
	known, _ := t.knownTriggers.last(partition)
	if j != nil && t.combines(ctx, b, opts) && !known.present {
		call.Serve = func(ctx context.Context, batch *hotrow.Batch[*job]) { t.serve(ctx, b, key, batch) }
	}
	if pool.Ledger {
		call.Grace += pool.SettleTimeout
	}
	watch := pool.Watch(ctx, observe.Event{Kind: observe.Queue, Table: t.name})
	own, err := line.Enter(ctx, hotrow.Key{Partition: partition, Row: identity(key.values)}, call)
	if errors.Is(err, hotrow.ErrWaited) {
		err = fmt.Errorf("%w: %s: %w", sqlock.ErrLocked, t.name, err)
	}
	if own == nil {
		watch.EndIn(nil, err)
		return err
	}
	defer own.End()
	if call.Queued() && line == &t.queues.edits {
		watch.End(nil)
	}
	return alone(own)
}

// combines reports whether a call may share a transaction. One with options needs its own.
func (t *openTable) combines(ctx context.Context, b binding, opts []retry.Option) bool {
	return t.combine && len(opts) == 0 && b.pool().KnowsPartitions() && b.joined(ctx) == nil
}

func patience(ctx context.Context, opts []retry.Option) (limit time.Duration) {
	if _, bounded := ctx.Deadline(); !bounded {
		limit = maxQueueWait
	}
	for _, option := range opts {
		if hints := handle.Unwrap[txn.Hints](option); hints != nil && hints.LockTimeout > 0 {
			limit = hints.LockTimeout
		}
	}
	return limit
}
