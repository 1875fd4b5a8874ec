package lease

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/runner"
	"github.com/sqlock/sqlock/internal/txn"
)

// These constants time the renewals. Each divides the term: a renewal is due after a third of it.
const (
	renewAfter = 3
	// retryAfter is how soon another renewal is sent if the last has not succeeded, since that may be on a silent connection.
	retryAfter = 12
	// margin is how long before the end of the term the holder is told. It allows for a late timer, and for a server's clock that runs fast.
	margin = 10
)

// maxRenewing is how many renewals may be under way, each on a connection.
const maxRenewing = 2

var errReturned = fmt.Errorf("%w: its Hold has returned", sqlock.ErrLeaseLost)

// A holding is a contender's time with the name. It is a txn.Lease.
type holding struct {
	*contender
	// ctx has the values of Hold's context, and ends with the holding. cancelWork ends the context of Hold's function.
	ctx        context.Context
	cancel     context.CancelFunc
	cancelWork context.CancelCauseFunc
	background sync.WaitGroup
	renewing   atomic.Int32
	// elsewhere remembers what Covers found for other pools, by their keys.
	elsewhere sync.Map

	mu sync.Mutex
	// renewed is when the last renewal that succeeded was sent.
	renewed time.Time
	// failure is the error of the last renewal. lost is set once the holding is over.
	failure, lost error
}

// beginHolding starts the renewals, and returns the context for Hold's function. The caller must call end on the holding.
func (c *contender) beginHolding(ctx context.Context) (context.Context, *holding) {
	h := &holding{contender: c, renewed: c.sent}
	h.ctx, h.cancel = context.WithCancel(context.WithoutCancel(ctx))
	ctx, h.cancelWork = context.WithCancelCause(ctx)
	h.background.Go(h.keepRenewing)
	return txn.WithLease(ctx, h), h
}

func (h *holding) end() {
	h.cancelWork(nil)
	_ = h.lose(errReturned)
	defer h.background.Wait()
	defer h.cancel() // A renewal that is under way can finish until then, which saves its connection.
	h.release(h.ctx)
}

// lose ends the holding, and returns the first reason that it was given.
func (h *holding) lose(reason error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lost == nil {
		h.lost = reason
		h.cancelWork(sqlock.ErrLeaseLost)
	}
	return h.lost
}

// Err implements txn.Lease. It looks at the clock itself, since after a pause the timer may not have fired yet.
func (h *holding) Err() error {
	h.mu.Lock()
	lost, failure, renewed := h.lost, h.failure, h.renewed
	h.mu.Unlock()
	switch {
	case lost != nil || time.Now().Before(h.deadline(renewed)):
		return lost
	case failure == nil:
		return h.lose(fmt.Errorf("%w: no renewal was answered within its term", sqlock.ErrLeaseLost))
	}
	// The failure is only text, so that nothing takes it for a reason to retry.
	return h.lose(fmt.Errorf("%w: it could not be renewed within its term: %s", sqlock.ErrLeaseLost, failure.Error()))
}

func (c *contender) deadline(renewed time.Time) time.Time {
	return renewed.Add(c.sql.Term - c.sql.Term/margin)
}

// keepRenewing starts each renewal when it is due. It never waits for the server itself, so it notices the deadline in time.
func (h *holding) keepRenewing() {
	term := h.sql.Term
	var tried time.Time
	for h.Err() == nil && h.ctx.Err() == nil {
		h.mu.Lock()
		renewed := h.renewed
		h.mu.Unlock()
		untilDue := max(time.Until(renewed.Add(term/renewAfter)), time.Until(tried.Add(term/retryAfter)))
		if untilDue <= 0 {
			if tried = time.Now(); h.renewing.Load() < maxRenewing {
				h.renewing.Add(1)
				h.background.Go(h.renew)
			}
			continue
		}
		_ = runner.Sleep(h.ctx, min(untilDue, time.Until(h.deadline(renewed))))
	}
}

func (h *holding) renew() {
	defer h.renewing.Add(-1)
	defer func() {
		if panicked := recover(); panicked != nil { // A pool's hook may panic, and there is no caller to tell.
			h.noteRenewal(time.Time{}, fmt.Errorf("panic: %v", panicked))
		}
	}()
	ctx, cancel := context.WithTimeout(backend.Urgent(h.ctx), h.sql.Term/renewAfter)
	defer cancel()
	sent := time.Now()
	renewed, err := h.sql.Renew(ctx, h.db)
	if err == nil && !renewed {
		h.Recheck(ctx, h.db.Pool)
		err = errBehind
	}
	h.noteRenewal(sent, err)
}

func (h *holding) noteRenewal(sent time.Time, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failure = err
	if err == nil && sent.After(h.renewed) {
		h.renewed = sent
	}
}
