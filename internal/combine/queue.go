// Package combine lines up one process's calls on a row, so that they take turns
// or share a transaction instead of colliding on the server.
//
// A call waits in its row's queue until it is given a [Turn], or a [Batch] serves it.
// A batch has a turn too. One mutex for each table guards all of their state.
package combine

import (
	"container/list"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Key names a queue: that of a row, or one that the calls on many rows share.
type Key struct{ Partition, Row string }

// Limits keep one row from using up the pool, and one call from holding up the row.
type Limits struct {
	// Width is how many turns run at once, not counting those that are overdue.
	Width int
	// AtServer is the most turns, overdue or not, that may be waiting for the server.
	AtServer int
	// Turn is the time after which a turn is overdue, and the next begins beside it.
	Turn time.Duration
}

// Queues has a queue for each row of a table that has calls under way.
type Queues struct {
	// Limits is asked when a queue is first contended, and for each batch.
	Limits func() Limits

	// slowAt is when a callback last ran for longer than a batch waits.
	slowAt atomic.Pointer[time.Time]

	mu   sync.Mutex
	rows map[Key]*queue
	// peak is the most rows that the map has held, since a map never shrinks.
	peak int
}

type queue struct {
	queues *Queues
	key    Key
	limits Limits
	turns  []*Turn
	// single has the waiting calls that need a turn of their own, and combinable the others.
	single, combinable list.List
	// arrivals numbers the calls.
	arrivals uint64
	// nextLook is a timer that checks the queue again, since a turn that holds the queue up will become overdue.
	nextLook *time.Timer
	// arrived wakes a batch's worker that is waiting for calls.
	arrived chan struct{}
	// room has the first turn, since most queues never have a second.
	room struct {
		turn  Turn
		turns [1]*Turn
	}
}

// A Turn is the right to go to the server.
type Turn struct {
	queue *queue
	ctx   context.Context
	began time.Time
	// inCallback is set while the turn waits for its caller's own code.
	inCallback bool
	// unwatch, if set, stops the watch on ctx.
	unwatch func() bool
	// batch is the one that has the turn, if any.
	batch *Batch
}

// Enter waits until the call may go to the server, and returns its turn, which must then
// be ended. If a batch serves the call, or it gives up, there is no turn, only the outcome.
func (qs *Queues) Enter(ctx context.Context, key Key, c *Call) (*Turn, error) {
	qs.mu.Lock()
	q := qs.rows[key]
	if q == nil {
		if q = qs.open(key); !c.TakesNoTurn {
			defer qs.mu.Unlock()
			return q.begin(ctx), nil
		}
	}
	if q.limits.Width == 0 {
		q.limits = qs.Limits()
	}
	c.join(ctx, q)
	qs.mu.Unlock()
	return c.wait()
}

// EnterIdle is Enter for a row that has no queue, where a call needs no Call. It returns nil for any other.
func (qs *Queues) EnterIdle(ctx context.Context, key Key) *Turn {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if qs.rows[key] != nil {
		return nil
	}
	return qs.open(key).begin(ctx)
}

// Traffic returns how many calls have joined a row's queue since it was last idle. busy is false if it is idle now.
func (qs *Queues) Traffic(key Key) (calls uint64, busy bool) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if q := qs.rows[key]; q != nil {
		return q.arrivals, true
	}
	return 0, false
}

// Waiting counts the calls that are in a queue.
func (qs *Queues) Waiting() (n int) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	for _, q := range qs.rows {
		n += q.single.Len() + q.combinable.Len()
	}
	return n
}

func (qs *Queues) open(key Key) *queue {
	if qs.rows == nil {
		qs.rows = map[Key]*queue{}
	}
	q := &queue{queues: qs, key: key}
	qs.rows[key] = q
	qs.peak = max(qs.peak, len(qs.rows))
	return q
}

func (q *queue) close() {
	qs := q.queues
	if q.nextLook != nil {
		q.nextLook.Stop()
	}
	if qs.rows[q.key] == q {
		delete(qs.rows, q.key)
	}
	if len(qs.rows) == 0 && qs.peak > 1024 {
		qs.rows, qs.peak = nil, 0
	}
}

func (q *queue) begin(ctx context.Context) *Turn {
	turn := &q.room.turn
	if q.turns == nil {
		q.turns = q.room.turns[:0]
	} else {
		turn = new(Turn)
	}
	*turn = Turn{queue: q, ctx: ctx, began: time.Now()}
	q.turns = append(q.turns, turn)
	return turn
}

// End passes the turn on. The turn may be nil, or have ended.
func (t *Turn) End() {
	if t == nil {
		return
	}
	t.queue.queues.mu.Lock()
	defer t.queue.queues.mu.Unlock()
	t.end()
}

func (t *Turn) end() {
	if t.unwatch != nil {
		t.unwatch()
	}
	q := t.queue
	q.turns = slices.DeleteFunc(q.turns, func(other *Turn) bool { return other == t })
	q.advance()
}

// SetInCallback records whether the turn is running the caller's own code. That code may be waiting for a call in
// this very queue, so once the turn is overdue it does not count against Limits.AtServer. The turn may be nil.
func (t *Turn) SetInCallback(in bool) {
	if t == nil {
		return
	}
	t.queue.queues.mu.Lock()
	defer t.queue.queues.mu.Unlock()
	t.inCallback = in
}

// first returns the call that has waited longest, or nil.
func (q *queue) first() *Call {
	single, combinable := front(&q.single), front(&q.combinable)
	if single == nil || combinable != nil && combinable.number < single.number {
		return combinable
	}
	return single
}

func front(calls *list.List) *Call {
	if calls.Len() == 0 {
		return nil
	}
	return calls.Front().Value.(*Call)
}

// advance begins as many turns as the limits allow.
func (q *queue) advance() {
	for c := q.first(); c != nil; c = q.first() {
		if !q.hasRoom() {
			q.watchTurns()
			return
		}
		if c.combines {
			go q.begin(context.Background()).work()
		} else {
			q.giveTurn(c)
		}
	}
	if len(q.turns) == 0 {
		q.close()
	}
}

func (q *queue) giveTurn(c *Call) {
	c.leaveQueue(over)
	turn := q.begin(c.ctx)
	if c.suspect { // Backdating the turn leaves it only the aftermath.
		turn.began = turn.began.Add(q.limits.aftermath() - q.limits.Turn)
	}
	c.messages <- message{turn: turn}
}

// hasRoom reports whether another turn may begin. A turn whose context has ended does
// not count, because its transaction is rolled back whatever its callback is doing.
func (q *queue) hasRoom() bool {
	current, atServer := 0, 0
	for _, turn := range q.turns {
		isCurrent := time.Since(turn.began) < q.limits.Turn
		if turn.ctx.Err() != nil {
			continue
		}
		if isCurrent {
			current++
		}
		if isCurrent || !turn.inCallback {
			atServer++
		}
	}
	return current < q.limits.Width && atServer < q.limits.AtServer
}

// watchTurns has the queue looked at again when a turn may have stopped holding it up.
func (q *queue) watchTurns() {
	for _, turn := range q.turns {
		if turn.unwatch == nil && turn.ctx.Done() != nil {
			turn.unwatch = context.AfterFunc(turn.ctx, q.recheck)
		}
	}
	if q.nextLook == nil {
		q.nextLook = time.AfterFunc(q.limits.Turn/8, func() {
			q.queues.mu.Lock()
			defer q.queues.mu.Unlock()
			q.nextLook = nil
			q.advance()
		})
	}
}

func (q *queue) recheck() {
	q.queues.mu.Lock()
	defer q.queues.mu.Unlock()
	q.advance()
}
