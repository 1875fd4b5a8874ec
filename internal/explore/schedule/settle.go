package schedule

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sqlock/sqlock/internal/explore/arena"
)

const (
	// firstLook is when the server is first asked whether a statement waits. Most have ended by then. Later looks come up to lastLook apart.
	firstLook, lastLook = 500 * time.Microsecond, 5 * time.Millisecond
	// serverLag is how long a server may take to act on a deadlock, or to show that a wait has ended.
	serverLag = 25 * time.Millisecond
)

// A scene is the state of a run at one moment.
type scene struct {
	version int
	fault   error
	// busy is set if an actor is in its own code, or has ended but not yet given back its connections.
	busy bool
	// atServer has the calls that hold up their actors. allWaited is set if each has been seen to wait.
	atServer  []*call
	allWaited bool
	ready     []Actor
}

func (r *run) look() scene {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := scene{version: r.version, fault: r.fault, allWaited: true}
	for actor, p := range r.cast() {
		before := len(s.atServer)
		for _, c := range p.running {
			if !c.overtaken {
				s.atServer, s.allWaited = append(s.atServer, c), s.allWaited && c.waiting
			}
		}
		switch {
		case !p.started || len(p.held) > 0:
			s.ready = append(s.ready, actor)
		case len(s.atServer) == before:
			s.busy = s.busy || !p.ended || r.stage.Roles[actor].InUse() > 0
		}
	}
	if others := slices.DeleteFunc(slices.Clone(s.ready), r.polls); len(others) > 0 {
		s.ready = others
	}
	return s
}

// settle waits until each actor is held, has ended, or waits for a lock. It returns those that can go, or none once all have ended.
func (r *run) settle(ctx context.Context) ([]Actor, error) {
	giveUp := time.NewTimer(r.stage.Patience)
	defer giveUp.Stop()
	var waitingSince time.Time
	for pause, isDue := firstLook, false; ; {
		s := r.look()
		switch {
		case s.fault != nil || !s.busy && len(s.atServer) == 0:
			return s.ready, s.fault
		case !s.busy && (isDue || s.allWaited):
			stuck, mayLag, err := r.askServer(ctx, s)
			if err != nil && ctx.Err() == nil {
				return nil, fmt.Errorf("asking who waits for a lock: %w", err)
			}
			if !stuck || waitingSince.IsZero() {
				waitingSince = time.Now()
			}
			if stuck && len(s.ready) > 0 && (!mayLag || time.Since(waitingSince) > serverLag) {
				return s.ready, nil
			}
		}
		select {
		case <-r.changed:
			pause, isDue, waitingSince = firstLook, false, time.Time{}
		case <-time.After(pause):
			pause, isDue = min(2*pause, lastLook), true
		case <-giveUp.C:
			return nil, errors.New("nothing has moved for " + r.stage.Patience.String() + ":" + r.whereAll())
		case <-ctx.Done():
			return nil, fmt.Errorf("%w:%s", context.Cause(ctx), r.whereAll())
		}
	}
}

// askServer reports whether all of a scene's calls wait until an actor moves. mayLag is set if only a lasting answer can be believed.
func (r *run) askServer(ctx context.Context, s scene) (stuck, mayLag bool, _ error) {
	var sessions []int64
	for _, c := range s.atServer {
		sessions = append(sessions, c.request.Session)
	}
	waits, err := r.stage.Database.Waits(ctx, sessions)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil || r.version != s.version {
		return false, false, err
	}
	stuck = true
	for _, c := range s.atServer {
		wait, found := waits[c.request.Session]
		// A wait for anybody else, such as a vacuum, ends by itself.
		c.waiting, c.blockers = found && (wait.For == nil || slices.ContainsFunc(wait.For, r.isActors)), wait.For
		if c.waiting && c.step != nil {
			c.step.Waited = true
		}
		stuck = stuck && c.waiting && !waitsForItself(waits, c.request.Session)
		// Several waiters may be in a deadlock that the server has yet to break. And one that was hastened has yet to look for one.
		mayLag = mayLag || wait.Lags || wait.For == nil && len(waits) > 1 || c.hastened
	}
	return stuck, mayLag, nil
}

func (r *run) isActors(session int64) bool {
	return slices.ContainsFunc(r.players, func(p *player) bool { return p != nil && slices.Contains(p.sessions, session) })
}

// waitsForItself reports whether a session is in a deadlock, which the server will break.
func waitsForItself(waits map[int64]arena.Wait, session int64) bool {
	seen := map[int64]bool{}
	for next := slices.Clone(waits[session].For); len(next) > 0; next = next[1:] {
		if !seen[next[0]] {
			seen[next[0]], next = true, append(next, waits[next[0]].For...)
		}
	}
	return seen[session]
}

// mayCloseCircle reports whether somebody waits for a player, on a server that can be made to find a deadlock sooner.
// Only that player is hastened, so it is always the one who loses.
func (r *run) mayCloseCircle(p *player) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	isOwn := func(session int64) bool { return slices.Contains(p.sessions, session) }
	for _, other := range r.cast() {
		if slices.ContainsFunc(other.running, func(c *call) bool { return c.waiting && slices.ContainsFunc(c.blockers, isOwn) }) {
			return r.stage.Database.Hasten() != ""
		}
	}
	return false
}

// whereAll has a line for each actor that has begun.
func (r *run) whereAll() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var text strings.Builder
	for actor, p := range r.cast() {
		var state string
		switch {
		case !p.started:
			continue
		case p.ended && r.stage.Roles[actor].InUse() > 0:
			state = "has returned, but left a transaction, rows or a connection open"
		case p.ended:
			state = "has returned"
		case len(p.held) > 0:
			state = "is held before its statement at " + p.held[0].step.Lines.String()
		case slices.ContainsFunc(p.running, func(c *call) bool { return c.waiting }):
			if state = "waits for a lock at " + p.goroutine.Lines().String(); r.stage.Roles[actor].InUse() > 1 {
				state += "; it may hold that itself, on another connection"
			}
		case len(p.running) > 0:
			state = strings.TrimSuffix("is in a statement at "+p.goroutine.Lines().String()+"; "+r.stage.Database.Unseen(), "; ")
		default:
			state = "hangs at " + p.goroutine.Lines().String() + "; actors are like processes, and may share no mutex, channel or runner"
		}
		fmt.Fprintf(&text, "\n\tactor %v %s", actor, state)
	}
	return text.String()
}
