package session

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
)

// An orphan is a session whose connection sqlock has closed, and which the server may not
// know to end. InnoDB does not notice while the session waits for a lock, and no server
// notices through a silent network. Until it is ended, it keeps its locks.
//
// Whoever next takes a connection to that server ends its orphans first. So however many
// callers give up, the server has at most one orphan for each place in the pool.
type orphan struct {
	address engine.Address
	since   time.Time
	// ended is called once the server has been asked.
	ended context.CancelFunc
}

const (
	// orphanWait is how long the caller who left an orphan waits for its end.
	orphanWait = 250 * time.Millisecond
	// orphanSearch is how long sqlock tries to get a connection just to end an orphan, in case no other call comes.
	orphanSearch = 5 * time.Second
	// An orphan is forgotten if no connection leads to its server in this time, or if there are too many.
	orphanLife = 5 * time.Minute
	maxOrphans = 1024
)

type orphans struct {
	mu   sync.Mutex
	list []orphan
}

func (o *orphans) add(added ...orphan) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.list = append(o.list, added...)
	o.list = o.list[max(0, len(o.list)-maxOrphans):]
}

// take removes the orphans of a server, and returns them.
func (o *orphans) take(server string) (taken []orphan) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.list = slices.DeleteFunc(o.list, func(one orphan) bool {
		if one.address.Server == server {
			taken = append(taken, one)
		}
		return one.address.Server == server || time.Since(one.since) > orphanLife
	})
	return taken
}

// endSession records a session as an orphan, and starts to end it in the background. awaitEnd waits briefly for that.
func (p *Pool) endSession(caller context.Context, target engine.Address) (awaitEnd func()) {
	if target.ID == 0 {
		return func() {}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(caller), orphanSearch)
	p.orphans.add(orphan{address: target, since: time.Now(), ended: cancel})
	go func() {
		defer cancel()
		defer func() { _ = recover() }() // A pool's hook may panic, and there is no caller to tell.
		if s, err := p.pin(ctx); err == nil {
			s.readyAndRelease()
		}
	}()
	return func() { backend.WaitFor(ctx.Done(), orphanWait) }
}

// endSessionLater calls endSession after a delay, which gives the session time to end by itself.
func (p *Pool) endSessionLater(caller context.Context, target engine.Address, delay time.Duration) {
	if target.ID != 0 {
		time.AfterFunc(delay, func() { p.endSession(caller, target) })
	}
}

// readyAndRelease describes a session and ends the orphans on its server, and does no other work.
func (s *Session) readyAndRelease() {
	silence := new(alarm)
	silence.watch(s.ctx)
	defer silence.close()
	if s.ready(false, silence, nil) == nil {
		s.release()
	} else {
		s.conn.Discard()
	}
}

// endOrphans ends the orphans on this session's server. It returns an error only if the connection has failed.
func (s *Session) endOrphans(ctx context.Context) error {
	p := s.pool
	for taken := p.orphans.take(s.facts.Address.Server); len(taken) > 0; taken = taken[1:] {
		// The session may be gone already, or the account may not end it.
		err := s.exec(ctx, p.engine.Sessions.End(taken[0].address))
		if err != nil && (backend.IsNetworkError(err) || ctx.Err() != nil) {
			p.orphans.add(taken...)
			return err
		}
		taken[0].ended()
	}
	return nil
}
