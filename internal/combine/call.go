package combine

import (
	"container/list"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sqlock/sqlock"
)

var (
	// ErrWaited means that a call's limit on waiting ran out.
	ErrWaited = errors.New("timed out in the row's queue")
	// ErrAlone is the outcome of a call that takes no turn, and that no batch can serve. Nothing of it has been applied.
	ErrAlone = errors.New("sqlock: the call cannot be combined")
)

// patienceAgain is how often a call whose Patience has run out checks whether its batch has let go of it.
const patienceAgain = 20 * time.Millisecond

// A Call is one caller's wait in one queue.
type Call struct {
	// Serve is set if the call can combine. It runs a whole batch, with one of its calls' contexts.
	Serve func(ctx context.Context, batch *Batch)
	// Job is what the batch needs of the call.
	Job any
	// TakesNoTurn is set if the call is only to be served by a batch, even one of its own.
	TakesNoTurn bool
	// Patience, if set, ends the wait in the queue with ErrWaited.
	Patience time.Duration
	// Grace is how long the call waits for the outcome of a shared write after its context has ended.
	Grace time.Duration

	ctx      context.Context
	queues   *Queues
	messages chan message
	// patience is nil if there is no limit.
	patience *time.Timer

	queue  *queue
	number uint64
	state  state
	// working is set from when a batch sends work until the work has returned.
	working  bool
	combines bool
	// suspect is set if the call was in a batch that was held up, and so may be to blame.
	suspect bool
	// most is the size of the largest batch that it may be in.
	most int
	// place is set while the call is queued, and batch while it is taken or bound.
	place *list.Element
	batch *Batch
}

type state int

const (
	queued state = iota
	// taken calls are in a batch, and can still withdraw.
	taken
	// bound calls are part of a batch's write.
	bound
	// dropped calls were left behind by a batch while their callback ran. They queue again when it returns.
	dropped
	// over calls have a turn or an outcome, or have left.
	over
)

// A message is work for the caller's goroutine, a turn, or else the outcome.
type message struct {
	work func()
	// worked is told whether work returned.
	worked chan<- bool
	turn   *Turn
	err    error
}

// Queued reports, to the call's own goroutine, whether it found others ahead of it.
func (c *Call) Queued() bool { return c.messages != nil }

func (c *Call) join(ctx context.Context, q *queue) {
	q.arrivals++
	// messages has room for two: work that the call withdraws from, and the message after that.
	c.ctx, c.queues, c.messages = ctx, q.queues, make(chan message, 2)
	c.queue, c.number = q, q.arrivals
	c.combines, c.most = c.Serve != nil, maxBatch
	c.place = c.line().PushBack(c)
	if c.Patience > 0 {
		c.patience = time.AfterFunc(c.Patience, c.losePatience)
	}
	select {
	case q.arrived <- struct{}{}:
	default:
	}
	q.advance()
}

func (c *Call) line() *list.List {
	if c.combines {
		return &c.queue.combinable
	}
	return &c.queue.single
}

func (c *Call) leaveQueue(next state) {
	if c.state == queued {
		c.line().Remove(c.place)
	}
	c.state, c.place = next, nil
}

// goAlone has the call wait for a turn of its own, if it takes turns.
func (c *Call) goAlone() {
	if c.TakesNoTurn {
		c.finish(ErrAlone)
		return
	}
	c.leaveQueue(taken)
	c.combines = false
	c.requeue()
}

// requeue puts back a call that has left its line, in the order in which it came.
func (c *Call) requeue() {
	c.state, c.batch = queued, nil
	line := c.line()
	// A batch puts back its last call first, so the place is near the front of the line that it came from.
	for after := line.Front(); after != nil; after = after.Next() {
		if after.Value.(*Call).number > c.number {
			c.place = line.InsertBefore(c, after)
			return
		}
	}
	c.place = line.PushBack(c)
}

func (c *Call) finish(err error) {
	c.leaveQueue(over)
	c.messages <- message{err: err}
}

func (c *Call) wait() (*Turn, error) {
	if c.patience != nil {
		defer c.patience.Stop()
	}
	var graceOver <-chan time.Time
	for cancelled := c.ctx.Done(); ; {
		select {
		case m := <-c.messages:
			if m.work == nil {
				return m.turn, m.err
			}
			c.work(m)
		case <-cancelled:
			if c.withdraw(queued, taken, dropped) {
				return nil, c.ctx.Err()
			}
			cancelled, graceOver = nil, time.After(c.Grace)
		case <-graceOver:
			c.giveUp()
		}
	}
}

// work runs a batch's work on the caller's goroutine, so that a panic reaches its own caller.
func (c *Call) work(m message) {
	returned := false
	defer func() {
		if !returned {
			c.withdraw(queued, taken, bound, dropped)
		}
		m.worked <- returned
	}()
	m.work()
	returned = true

	c.queues.mu.Lock()
	defer c.queues.mu.Unlock()
	c.working = false
	if c.state == dropped {
		c.rejoin()
	}
}

// dropFromBatch takes the call out of its batch because its work took too long.
func (c *Call) dropFromBatch() {
	c.state, c.batch = dropped, nil
	if !c.working {
		c.rejoin()
	}
}

// rejoin queues a dropped call again. Its queue may have been closed in the meantime.
func (c *Call) rejoin() {
	if err := c.ctx.Err(); err != nil {
		c.finish(err)
		return
	}
	if c.TakesNoTurn {
		c.finish(ErrAlone)
		return
	}
	old := c.queue
	if c.queue = old.queues.rows[old.key]; c.queue == nil {
		c.queue = old.queues.open(old.key)
	}
	c.queue.limits = old.limits // A queue that was never contended has none.
	if c.queue != old {
		c.number = 0
	}
	c.goAlone()
	c.queue.advance()
}

// withdraw takes the call out if it is in one of these states, and reports whether it was.
func (c *Call) withdraw(states ...state) bool {
	c.queues.mu.Lock()
	defer c.queues.mu.Unlock()
	withdrawn := slices.Contains(states, c.state)
	if withdrawn {
		c.leaveQueue(over)
	}
	c.queue.abandonUnwanted()
	c.queue.advance()
	return withdrawn
}

// losePatience ends the call if it is waiting for its row, in the queue or in a batch.
func (c *Call) losePatience() {
	c.queues.mu.Lock()
	defer c.queues.mu.Unlock()
	switch {
	case c.state == over:
	case c.state == queued, c.state == taken && c.batch.stage == awaitingRow:
		c.finish(ErrWaited)
		c.queue.abandonUnwanted()
		c.queue.advance()
	default:
		c.patience.Reset(patienceAgain)
	}
}

// giveUp ends the wait of a bound call. Unless COMMIT may have been sent, the batch must now roll back.
func (c *Call) giveUp() {
	c.queues.mu.Lock()
	defer c.queues.mu.Unlock()
	switch {
	case c.state != bound: // Its outcome is on its way.
	case c.batch.stage == committing:
		c.finish(&sqlock.CommitUnknownError{Cause: c.ctx.Err()})
	default:
		c.batch.abandon()
		c.finish(c.ctx.Err())
	}
}
