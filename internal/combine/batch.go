package combine

import (
	"context"
	"slices"
	"time"
)

const (
	// linger is how long a worker waits for the callers that it has just answered to come back.
	linger   = time.Millisecond
	maxBatch = 1024
)

// A batch's limits follow from the time that a turn has, which is 2 s unless a test changes it.

// callback is how long a batch waits for one call's own code, or its own statement.
func (l Limits) callback() time.Duration { return l.Turn / 8 }

// intake is how long a batch goes on taking calls.
func (l Limits) intake() time.Duration { return l.Turn / 20 }

// life is how long a batch may wait for its row, and then how long it may hold it.
func (l Limits) life() time.Duration { return 5 * l.Turn }

// A Batch is the calls that share one transaction. It takes them from the queue one by one.
type Batch struct {
	queue *queue
	// ctx ends when the batch is abandoned.
	ctx     context.Context
	abandon context.CancelFunc
	// expiry abandons the batch at the end of its life.
	expiry *time.Timer
	// horizon is the last call that had come when the batch began. It waits for the row only for those.
	horizon uint64
	calls   []*Call
	// firstTaken is when the first of calls was.
	firstTaken time.Time
	committing bool
	finished   bool

	// These belong to the worker's goroutine.
	worked    chan bool
	workLimit *time.Timer
}

// work serves batches for as long as calls that can combine are next in the queue.
func (t *Turn) work() {
	defer t.End()
	for t.serveBatch() {
		t.awaitCall()
	}
}

// awaitCall waits briefly if the queue is empty.
func (t *Turn) awaitCall() {
	q, arrived := t.queue, make(chan struct{}, 1)
	q.queues.mu.Lock()
	empty := q.first() == nil
	q.arrived = arrived
	q.queues.mu.Unlock()
	if !empty {
		return
	}
	pause := time.NewTimer(linger)
	defer pause.Stop()
	select {
	case <-arrived:
	case <-pause.C:
	}
}

// serveBatch reports whether there was one to serve.
func (t *Turn) serveBatch() bool {
	b, first := t.beginBatch()
	if b == nil {
		return false
	}
	defer b.abandon()
	defer b.expiry.Stop()
	// What panicked will do so again when its call runs alone, on its own caller's goroutine.
	defer func() { _ = recover() }()
	first.Serve(b.ctx, b)
	return true
}

func (t *Turn) beginBatch() (*Batch, *Call) {
	q := t.queue
	q.queues.mu.Lock()
	defer q.queues.mu.Unlock()
	first := q.first()
	// A worker that has been overtaken leaves the queue to the turn that did so.
	overtaken := t.batch != nil && len(q.turns) > 1 && time.Since(t.began) >= q.limits.Turn
	if first == nil || !first.combines || overtaken {
		return nil, nil
	}
	b := &Batch{queue: q, horizon: q.arrivals, worked: make(chan bool, 1)}
	b.ctx, b.abandon = context.WithCancel(context.WithoutCancel(first.ctx))
	b.expiry = time.AfterFunc(q.limits.life(), b.abandon)
	t.batch, t.began = b, time.Now()
	return b, first
}

// abandonUnwanted stops the batches that nobody waits for any more.
func (q *queue) abandonUnwanted() {
	for _, turn := range q.turns {
		if turn.batch != nil && !turn.batch.finished && !turn.batch.wanted() {
			turn.batch.abandon()
		}
	}
}

func (b *Batch) wanted() bool {
	if len(b.calls) == 0 {
		first := front(&b.queue.combinable)
		return first != nil && first.number <= b.horizon
	}
	// The last to come is the likeliest to be there still.
	for i := len(b.calls) - 1; i >= 0; i-- {
		if c := b.calls[i]; b.has(c) && c.ctx.Err() == nil {
			return true
		}
	}
	return false
}

func (b *Batch) has(c *Call) bool {
	return c.batch == b && (c.state == taken || c.state == bound)
}

// Next takes a call from the queue. It returns nil if there is none, or the batch is full.
func (b *Batch) Next() *Call {
	q := b.queue
	q.queues.mu.Lock()
	defer q.queues.mu.Unlock()
	c := front(&q.combinable)
	if c == nil || b.ctx.Err() != nil || len(b.calls) == maxBatch {
		return nil
	}
	if len(b.calls) == 0 {
		b.firstTaken = time.Now()
		b.expiry.Reset(q.limits.life())
	} else if time.Since(b.firstTaken) > q.limits.intake() {
		return nil
	}
	c.leaveQueue(taken)
	c.batch, b.calls = b, append(b.calls, c)
	return c
}

// Len is how many calls the batch has taken.
func (b *Batch) Len() int {
	b.queue.queues.mu.Lock()
	defer b.queue.queues.mu.Unlock()
	return len(b.calls)
}

// Run has a call's own goroutine do work, and reports whether that returned. If not, the call
// is out of the batch, work may still be running, and what it writes must not be read.
func (b *Batch) Run(c *Call, work func()) bool {
	mu := &b.queue.queues.mu
	mu.Lock()
	present, cancelled := b.has(c) && (c.state == bound || c.ctx.Err() == nil), c.ctx.Done()
	if c.state == bound {
		cancelled = nil
	}
	if present {
		c.working = true
		c.messages <- message{work: work, worked: b.worked}
	}
	mu.Unlock()
	if !present {
		return false
	}

	limit := b.startWorkLimit()
	defer b.stopWorkLimit()
	select {
	case returned := <-b.worked:
		return returned
	case <-cancelled:
	case <-limit:
	}
	mu.Lock()
	defer mu.Unlock()
	b.worked = make(chan bool, 1) // The old one may yet be told.
	if b.has(c) {
		c.dropFromBatch()
	}
	return false
}

func (b *Batch) startWorkLimit() <-chan time.Time {
	if b.workLimit == nil {
		b.workLimit = time.NewTimer(b.queue.limits.callback())
	} else {
		b.workLimit.Reset(b.queue.limits.callback())
	}
	return b.workLimit.C
}

func (b *Batch) stopWorkLimit() {
	if !b.workLimit.Stop() {
		b.workLimit = nil // It has gone off, and its channel may still say so.
	}
}

// AbandonIfSlow keeps one call's own statement from holding up the calls before it, until stop is called.
func (b *Batch) AbandonIfSlow() (stop func() bool) {
	if b.Len() == 1 {
		return func() bool { return true }
	}
	return time.AfterFunc(b.queue.limits.callback(), b.abandon).Stop
}

// Bind makes calls part of the write, so that they can no longer withdraw. If one has already, it binds none.
func (b *Batch) Bind(calls ...*Call) bool {
	b.queue.queues.mu.Lock()
	defer b.queue.queues.mu.Unlock()
	gone := func(c *Call) bool { return !b.has(c) || c.state == taken && c.ctx.Err() != nil }
	if slices.ContainsFunc(calls, gone) {
		return false
	}
	for _, c := range calls {
		c.state = bound
	}
	return true
}

// Commit must be called before COMMIT is sent, and reports whether it may be.
func (b *Batch) Commit() bool {
	b.queue.queues.mu.Lock()
	defer b.queue.queues.mu.Unlock()
	b.committing = b.ctx.Err() == nil
	return b.committing
}

// Finish tells each call its outcome. One that has none waits for a turn of its own.
func (b *Batch) Finish(outcome func(c *Call, written bool) (known bool, err error)) {
	q := b.queue
	q.queues.mu.Lock()
	defer q.queues.mu.Unlock()
	b.finished = true
	// A batch that failed before it took a call would fail again. Alone, its calls meet that error themselves.
	if len(b.calls) == 0 && b.ctx.Err() == nil {
		for c := front(&q.combinable); c != nil && c.number <= b.horizon; c = front(&q.combinable) {
			c.requeue()
		}
	}
	for _, c := range b.calls {
		if !b.has(c) {
			continue
		}
		switch known, err := outcome(c, c.state == bound); {
		case known:
			c.finish(err)
		case c.ctx.Err() != nil:
			c.finish(c.ctx.Err())
		default:
			c.requeue()
		}
	}
	q.abandonUnwanted()
}
