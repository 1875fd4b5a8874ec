package session

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqlock/sqlock/internal/backend"
)

// Neither database/sql nor pgxpool lets a request go first. So while an urgent request waits for a full pool,
// every other caller that gets a connection puts it back unused, until it reaches that request. Those callers
// wait in a line meanwhile, and then ask again in the order in which they first came.
//
// Handing the connection over directly would be quicker, but the pool's hooks would have prepared it for another context.

// giveWayFor bounds the wait for an urgent request, which may be opening a connection to a silent server.
const giveWayFor = 500 * time.Millisecond

// lines has a line for each of the service's pools, whichever runners use it, for as long as somebody is in that line.
var lines = lineSet{byPool: map[any]*line{}}

type lineSet struct {
	// count lets callers pass without the mutex while there is no line.
	count  atomic.Int32
	mu     sync.Mutex
	byPool map[any]*line
}

type line struct {
	claims []*claim
	// waiters has the earliest first.
	waiters []*waiter
}

// A claim is an urgent request. It lapses a while after the first connection was put back for it.
type claim struct{ lapses time.Time }

type waiter struct {
	came time.Time
	turn chan struct{}
}

// pinInTurn takes a connection from the back end.
func pinInTurn(ctx context.Context, from backend.Pool) (backend.Conn, error) {
	if backend.IsUrgent(ctx) {
		if stats := from.Stats(); stats.Idle == 0 && stats.Max > 0 && stats.Open >= stats.Max {
			defer lines.claim(from.Key())()
		}
		return from.Pin(ctx)
	}
	came := time.Now()
	for w := lines.joinAsNewcomer(from, came); ; {
		if w != nil {
			lines.await(ctx, from.Key(), w)
		}
		conn, err := from.Pin(ctx)
		if err != nil {
			return nil, err
		}
		if w = lines.giveWay(from, came); w == nil {
			return conn, nil
		}
		conn.Release()
	}
}

// change runs edit on a pool's line, and then lets the first waiter go if no claim stands in its way.
func (s *lineSet) change(pool any, edit func(*line)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.byPool[pool]
	if l == nil {
		l = new(line)
		s.byPool[pool] = l
	}
	edit(l)
	if len(l.waiters) > 0 && !l.isClaimed() {
		select {
		case l.waiters[0].turn <- struct{}{}:
		default: // It has been told already.
		}
	}
	if len(l.claims)+len(l.waiters) == 0 {
		delete(s.byPool, pool)
	}
	s.count.Store(int32(len(s.byPool)))
}

func (s *lineSet) claim(pool any) (withdraw func()) {
	c := new(claim)
	s.change(pool, func(l *line) { l.claims = append(l.claims, c) })
	return func() { s.change(pool, func(l *line) { l.claims = without(l.claims, c) }) }
}

// joinAsNewcomer keeps a new caller from getting ahead of those who give way. It returns nil if nobody has to.
func (s *lineSet) joinAsNewcomer(from backend.Pool, came time.Time) (w *waiter) {
	if s.count.Load() == 0 {
		return nil
	}
	s.change(from.Key(), func(l *line) {
		if l.isClaimed() || len(l.waiters) > 0 {
			w = l.add(came)
		}
	})
	return w
}

// giveWay is called with a connection. It returns nil if the caller may keep it.
func (s *lineSet) giveWay(from backend.Pool, came time.Time) (w *waiter) {
	if s.count.Load() == 0 {
		return nil
	}
	s.change(from.Key(), func(l *line) {
		if !l.isClaimed() {
			return
		}
		for _, c := range l.claims {
			if c.lapses.IsZero() {
				c.lapses = time.Now().Add(giveWayFor)
			}
		}
		w = l.add(came)
	})
	return w
}

// await returns when it is the waiter's turn to ask the pool, and passes the turn on.
func (s *lineSet) await(ctx context.Context, pool any, w *waiter) {
	select {
	case <-w.turn:
	case <-time.After(giveWayFor):
	case <-ctx.Done():
	}
	s.change(pool, func(l *line) { l.waiters = without(l.waiters, w) })
}

func (l *line) isClaimed() bool {
	return slices.ContainsFunc(l.claims, func(c *claim) bool { return c.lapses.IsZero() || time.Now().Before(c.lapses) })
}

func (l *line) add(came time.Time) *waiter {
	w := &waiter{came: came, turn: make(chan struct{}, 1)}
	place, _ := slices.BinarySearchFunc(l.waiters, came, func(other *waiter, came time.Time) int { return other.came.Compare(came) })
	l.waiters = slices.Insert(l.waiters, place, w)
	return w
}

func without[T comparable](list []T, member T) []T {
	place := slices.Index(list, member)
	return slices.Delete(list, place, place+1)
}
