// Package watch times what a runner does, and tells the user's observer.
package watch

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/session"
	"github.com/sqlock/sqlock/observe"
)

// An Observer reports a runner's events to the user's observer. If the runner has none, the Observer is nil and does nothing.
type Observer struct {
	shield  shield
	dialect sqlock.Dialect
}

// New wraps the user's observer. It returns nil if observer is nil.
func New(observer observe.Observer, e *engine.Engine) *Observer {
	if observer == nil {
		return nil
	}
	return &Observer{shield: shield{observer: observer}, dialect: sqlock.Dialect(e.Name)}
}

// Enter returns the context for a transaction that is about to make its first attempt.
func (o *Observer) Enter(ctx context.Context) context.Context {
	if o == nil {
		return ctx
	}
	return o.shield.Start(ctx)
}

// A Clock times one event. Without an observer it is nil, and does nothing.
type Clock struct {
	observer *Observer
	ctx      context.Context
	event    observe.Event
	began    time.Time
	ended    bool
}

// Start starts the clock on an event.
func (o *Observer) Start(ctx context.Context, event observe.Event) *Clock {
	if o == nil {
		return nil
	}
	event.Dialect = o.dialect
	return &Clock{observer: o, ctx: ctx, event: event, began: time.Now()}
}

// StartCall starts the clock on a call of sqlock's own.
func (o *Observer) StartCall(ctx context.Context, table, operation string) *Clock {
	return o.Start(ctx, observe.Event{Kind: observe.Call, Table: table, Operation: operation})
}

// Count sets what is known only at the end.
func (c *Clock) Count(attempts, calls int) {
	if c != nil {
		c.event.Attempts, c.event.Calls = attempts, calls
	}
}

// Explain says which table the event turned out to be about, and how its calls went.
func (c *Clock) Explain(table string, way observe.Way, reason string) {
	if c != nil {
		c.event.Table, c.event.Way, c.event.Reason = table, way, reason
	}
}

// End reports the event, unless it has been reported already.
func (c *Clock) End(err error) {
	if c == nil || c.ended {
		return
	}
	c.ended = true
	c.event.Duration, c.event.Outcome, c.event.Code = time.Since(c.began), outcomeOf(err), engine.Code(err)
	c.observer.shield.Observe(c.ctx, c.event)
}

// Close is to be deferred, so that a panic ends the event too.
func (c *Clock) Close() { c.End(backend.ErrPanic) }

// Contention remembers the outcome of the last contention event in one attempt.
type Contention struct{ last atomic.Value }

// EndIn is End for a call or an attempt. If the outcome is stale, conflict or locked, it also reports a contention
// event. It skips that for an attempt that fails in the same way as its last call. reported is nil outside an attempt.
func (c *Clock) EndIn(reported *Contention, err error) {
	if c == nil {
		return
	}
	c.End(err)
	event := c.event
	if event.Outcome != observe.Stale && event.Outcome != observe.Conflict && event.Outcome != observe.Locked {
		return
	}
	repeated := reported != nil && reported.last.Swap(event.Outcome) == event.Outcome
	if repeated && event.Kind == observe.Attempt {
		return
	}
	event.Kind, event.Duration = observe.Contention, 0
	c.observer.shield.Observe(c.ctx, event)
}

// outcomes is in order of precedence, for an error that matches several.
var outcomes = []struct {
	err     error
	outcome observe.Outcome
}{
	{sqlock.ErrCommitUnknown, observe.CommitUnknown},
	{context.Canceled, observe.Canceled},
	{context.DeadlineExceeded, observe.Canceled},
	{session.ErrDisconnected, observe.Disconnected},
	{session.ErrDemoted, observe.Disconnected},
	{sqlock.ErrConflict, observe.Conflict},
	{sqlock.ErrStale, observe.Stale},
	{sqlock.ErrLocked, observe.Locked},
	{sqlock.ErrExists, observe.Exists},
	{sqlock.ErrCondition, observe.Condition},
	{sqlock.ErrNotFound, observe.NotFound},
	{sqlock.ErrOverflow, observe.Overflow},
	{sqlock.ErrAlreadyApplied, observe.AlreadyApplied},
}

func outcomeOf(err error) observe.Outcome {
	if err = sqlock.Classify(err); err == nil {
		return observe.OK
	}
	for _, known := range outcomes {
		if errors.Is(err, known.err) {
			return known.outcome
		}
	}
	return observe.Failed
}
