package session

import (
	"context"
	"sync"
	"time"
)

// An alarm acts when a context ends. A transaction needs another action at each of
// its stages, and one alarm for them all is cheaper than a context.AfterFunc for each.
type alarm struct {
	// unwatch is nil for a context that cannot end.
	unwatch func() bool

	mu     sync.Mutex
	ended  bool
	grace  time.Duration
	action action
	// timer is set once the action's grace has begun.
	timer *time.Timer
}

// An action is what an alarm does. Unlike a method value, these need no allocation.
type action interface{ act() }

type (
	cutting   Session
	releasing Session
	calling   func()
)

func (s *cutting) act()   { (*Session)(s).Cut() }
func (s *releasing) act() { (*Session)(s).release() }
func (f calling) act()    { f() }

// watch makes the alarm follow ctx. The caller must call close afterwards.
func (a *alarm) watch(ctx context.Context) {
	if ctx.Done() == nil {
		return
	}
	a.unwatch = context.AfterFunc(ctx, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.ended = true
		a.startGrace()
	})
}

// set arranges for action to be called, on another goroutine, once grace has passed
// since the context ended. Any earlier action must have been cleared.
func (a *alarm) set(grace time.Duration, action action) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.grace, a.action = grace, action
	a.startGrace()
}

func (a *alarm) startGrace() {
	if a.ended && a.action != nil {
		a.timer = time.AfterFunc(a.grace, a.action.act)
	}
}

// clear removes the action, and reports whether that was in time to keep it from being called.
func (a *alarm) clear() (inTime bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	inTime = a.timer == nil || a.timer.Stop()
	a.action, a.timer = nil, nil
	return inTime
}

func (a *alarm) close() {
	if a.unwatch != nil {
		a.unwatch()
	}
}
