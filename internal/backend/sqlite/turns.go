package sqlite

import (
	"slices"
	"sync"
	"time"

	"github.com/sqlock/sqlock/internal/backend"
)

// A streak is a time in which the turn goes from one writer straight to the next. Another process
// would seldom find the lock free between them, so after longestStreak the next writer leaves it free for a moment.
const longestStreak, pause = 200 * time.Millisecond, 2 * pollEvery

// turns lets one writer go at a time, in the order in which they came. The renewal of a lease goes first.
type turns struct {
	mu      sync.Mutex
	taken   bool
	waiters []chan grant
	// streak is when the streak began, and passed when the turn was last passed on.
	streak, passed time.Time
}

// A grant gives a writer the turn, and perhaps the last writer's connection.
type grant struct {
	handle *handle
	pauses bool
}

// take returns once the caller has the turn, which it must then pass.
func (t *turns) take(w wait) (*handle, error) {
	t.mu.Lock()
	if !t.taken {
		t.taken, t.streak = true, time.Now()
		t.mu.Unlock()
		return nil, nil
	}
	granted, place := make(chan grant, 1), len(t.waiters)
	if backend.IsUrgent(w.ctx) {
		place = 0
	}
	t.waiters = slices.Insert(t.waiters, place, granted)
	t.mu.Unlock()

	timer := time.NewTimer(w.limit)
	defer timer.Stop()
	for {
		select {
		case g := <-granted:
			if g.pauses {
				time.Sleep(pause)
			}
			return g.handle, nil
		case <-w.ctx.Done():
			t.leave(granted)
			return nil, w.ctx.Err()
		case <-timer.C:
		}
		// With no LockTimeout, a caller waits for as long as the line moves.
		if left := w.limit - t.stillFor(); w.asked == 0 && left > 0 {
			timer.Reset(left)
			continue
		}
		t.leave(granted)
		return nil, w.gaveUp(heldHere)
	}
}

func (t *turns) stillFor() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Since(t.passed)
}

// leave takes a waiter out of the line. If it has just been given the turn, that goes to the next.
func (t *turns) leave(granted chan grant) {
	t.mu.Lock()
	place := slices.Index(t.waiters, granted)
	if place >= 0 {
		t.waiters = slices.Delete(t.waiters, place, place+1)
	}
	t.mu.Unlock()
	if place < 0 {
		t.pass((<-granted).handle, func() bool { return false })
	}
}

// pass ends the caller's turn. It hands its connection on, or else releases it.
func (t *turns) pass(h *handle, mayHandOn func() bool) {
	if h != nil && h.isFitForAnother() && mayHandOn() && t.grant(h) {
		return
	}
	h.release()
	t.grant(nil)
}

// grant gives the turn to the first waiter. If there is none, it frees the turn, unless a connection has yet to be released.
func (t *turns) grant(h *handle) (granted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.waiters) == 0 {
		t.taken = h != nil
		return false
	}
	t.passed = time.Now()
	pauses := t.passed.Sub(t.streak) >= longestStreak
	if pauses {
		t.streak = t.passed
	}
	t.waiters[0] <- grant{h, pauses}
	t.waiters = t.waiters[1:]
	return true
}
