package schedule

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/sqlock/sqlock/internal/explore/gate"
	"github.com/sqlock/sqlock/internal/explore/origin"
)

const (
	// MaxSteps is how many steps a run may have.
	MaxSteps = 2000
	// maxPolls is how often an actor may repeat a step that changes nothing before it counts as waiting for another actor.
	maxPolls = 12
)

// A run is one schedule in progress. The scheduler is the goroutine that called Stage.Run.
type run struct {
	stage *Stage
	plan  Plan
	// changed wakes the scheduler.
	changed chan struct{}

	mu sync.Mutex
	// version counts the changes to what mu guards.
	version int
	// players has nil for an actor that is left out.
	players []*player
	trace   Trace
	// fault ends the run, and the exploration.
	fault error
}

type player struct {
	started, ended bool
	goroutine      origin.Goroutine
	// owed is set until the actor sends the step that its first turn has allowed.
	owed          bool
	held, running []*call
	sessions      []int64
}

// A call is a request that has come to a gate.
type call struct {
	request gate.Request
	// step is nil for a request that is not held.
	step *Step
	// release is closed when the call may go.
	release chan struct{}
	// hastened is set if Database.Hasten goes first.
	hastened bool
	// waiting is set if the server was last seen to keep the call waiting, and blockers then has those sessions that it names.
	waiting  bool
	blockers []int64
	// overtaken is set once its actor has come with another request. pgx ends a query only when its rows are closed.
	overtaken bool
}

func newRun(stage *Stage, plan Plan) *run {
	r := &run{stage: stage, plan: plan, changed: make(chan struct{}, 1), players: make([]*player, len(stage.Roles))}
	r.trace.Errors = make([]error, len(stage.Roles))
	for _, actor := range plan.Cast {
		r.players[actor] = new(player)
	}
	return r
}

// change runs edit under the lock, and wakes the scheduler.
func (r *run) change(edit func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit()
	r.version++
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

func (r *run) fail(format string, args ...any) {
	if r.fault == nil {
		r.fault = fmt.Errorf(format, args...)
	}
}

type actorKey struct{}

func (r *run) play(ctx context.Context, actor Actor) {
	p := r.players[actor]
	goroutine := origin.Current()
	r.change(func() { p.goroutine = goroutine })
	var err error
	returned := false
	defer func() {
		panicked := recover()
		r.change(func() {
			switch {
			case panicked != nil:
				r.fail("actor %v panicked: %v\n%s", actor, panicked, debug.Stack())
			case !returned:
				r.fail("actor %v ended its goroutine at %v, as t.Fatal does; it has to return an error", actor, origin.Here())
			}
			p.ended, r.trace.Errors[actor] = true, err
		})
	}()
	err = r.stage.Roles[actor].Play(context.WithValue(ctx, actorKey{}, actor))
	returned = true
}

// move gives the next turn to an actor.
func (r *run) move(ctx context.Context, ready []Actor) {
	actor := r.plan.Choose(r.trace.Turns, ready)
	p := r.players[actor]
	hastened := r.mayCloseCircle(p)
	r.change(func() {
		r.trace.Turns = append(r.trace.Turns, Turn{Ready: ready, Actor: actor})
		switch {
		case !p.started:
			p.started, p.owed = true, true
			go r.play(ctx, actor)
		case len(p.held) > 0: // Otherwise the call's context has just ended.
			c := p.held[0]
			p.held, c.hastened = p.held[1:], hastened && canWait(c.step)
			r.begin(p, c)
		}
	})
}

// Database.Hasten is a query, which would begin the snapshot that LOCK TABLE has to precede.
func canWait(step *Step) bool {
	return step.Has(func(p Part) bool { return !p.Ends && p.Verb != "lock" })
}

// begin lets a call go.
func (r *run) begin(p *player, c *call) {
	p.running = append(p.running, c)
	if c.step != nil {
		r.trace.Steps = append(r.trace.Steps, c.step)
		r.trace.Turns[len(r.trace.Turns)-1].Step = c.step
	}
	if c.step != nil && len(r.trace.Steps) > MaxSteps {
		r.fail("the actors have sent over %d statements, the last at %v; a loop that waits for another actor needs a limit", MaxSteps, c.step.Lines)
	}
	close(c.release)
}

func (r *run) enter(ctx context.Context, owner Actor, request gate.Request) (func(gate.Reply), error) {
	database := r.stage.Database
	c := &call{request: request, release: make(chan struct{})}
	if parts := r.stage.reader().partsOf(request); len(parts) > 0 || owner == Nobody {
		c.step = &Step{Actor: owner, Parts: parts}
		if err := r.locate(ctx, c.step); err != nil {
			return nil, err
		}
	}
	p := r.players[owner]
	if p == nil {
		return func(gate.Reply) {}, nil
	}
	var wasHeld bool
	r.change(func() {
		r.arrive(p, c)
		wasHeld = slices.Contains(p.held, c)
	})
	select {
	case <-c.release:
	case <-ctx.Done():
	}
	var refusal error
	r.change(func() {
		if refusal = r.fault; slices.Contains(p.held, c) {
			p.held, refusal = without(p.held, c), ctx.Err()
		}
		// The call may have got its turn before this goroutine noticed the deadline.
		if wasHeld && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			r.fail("a deadline of actor %v passed while it was held at %v; give it a longer one in this test", owner, c.step.Lines)
		}
	})
	if refusal != nil {
		return nil, refusal
	}
	if c.hastened {
		request.SendFirst(database.Hasten())
	}
	return func(reply gate.Reply) { r.change(func() { r.leave(p, c, reply) }) }, nil
}

func without(calls []*call, c *call) []*call {
	return slices.DeleteFunc(calls, func(other *call) bool { return other == c })
}

// locate finds a step's lines, and makes sure that it comes from the owner of the pool.
func (r *run) locate(ctx context.Context, step *Step) (fault error) {
	step.Lines = origin.Here()
	here := origin.Goroutine("none")
	sender, isKnown := ctx.Value(actorKey{}).(Actor)
	if !isKnown {
		if sender = step.Actor; !step.Has(func(p Part) bool { return p.Ends }) {
			here = origin.Current()
		}
	}
	var own origin.Goroutine
	r.change(func() {
		if i := slices.IndexFunc(r.players, func(p *player) bool { return p != nil && p.goroutine == here }); i >= 0 {
			sender = Actor(i)
		}
		if sender != Nobody && r.players[sender] != nil {
			own = r.players[sender].goroutine
		}
	})
	if len(step.Lines) == 0 && own != "" { // A library has sent it from a goroutine of its own.
		step.Lines = own.Lines()
	}
	const remedy = "make each actor's store or runner inside that actor, from the pool that it is given"
	r.change(func() {
		switch {
		case step.Actor == Nobody:
			r.fail("an actor used the pool of Schema, Setup or Check, at %v; %s", step.Lines, remedy)
		case sender != step.Actor:
			r.fail("another actor used the pool of actor %v, at %v; %s", step.Actor, step.Lines, remedy)
		case (own == "" || r.players[sender].ended) && !step.onlyEnds():
			r.fail("%w", lateFault(sender, step.Lines))
		}
		fault = r.fault
	})
	return fault
}

func (r *run) arrive(p *player, c *call) {
	if !slices.Contains(p.sessions, c.request.Session) {
		p.sessions = append(p.sessions, c.request.Session)
	}
	isBusy := func(earlier *call) bool { return earlier.step != nil && (earlier.waiting || !earlier.request.Lingers) }
	if c.step != nil && (len(p.held) > 0 || slices.ContainsFunc(p.running, isBusy)) {
		r.trace.FannedOut = c.step
	}
	for _, earlier := range p.running {
		earlier.overtaken = earlier.overtaken || c.step != nil && !earlier.waiting
	}
	if p.ended || !p.started { // It is a clean-up, as when database/sql rolls back because a context has ended.
		c.step = nil
	}
	if c.step != nil && !p.owed && r.fault == nil {
		p.held = append(p.held, c)
		return
	}
	p.owed = p.owed && c.step == nil
	r.begin(p, c)
}

func (r *run) leave(p *player, c *call, reply gate.Reply) {
	p.running = without(p.running, c)
	if c.step == nil {
		return
	}
	c.step.Err, c.step.EndedAfter = reply.Err, len(r.trace.Steps)-1
	for i, part := range c.step.Parts {
		if part.index < len(reply.Rows) {
			c.step.Parts[i].Rows = reply.Rows[part.index]
		}
	}
}

// polls reports whether an actor keeps repeating a step that changes nothing, so that only another actor can end its loop.
func (r *run) polls(actor Actor) bool {
	p, repeats := r.players[actor], 0
	if len(p.held) == 0 || r.plan.IsSerial {
		return false
	}
	next := p.held[0].step
	sameStatement := func(a, b Part) bool { return reflect.DeepEqual(a.Statement, b.Statement) }
	for _, step := range slices.Backward(r.trace.Steps) {
		if step.Actor != actor || step.Has(func(p Part) bool { return p.Writes && p.Rows > 0 }) {
			break
		}
		if !next.Has(func(p Part) bool { return p.Ends }) && slices.EqualFunc(step.Parts, next.Parts, sameStatement) {
			repeats++
		}
	}
	if repeats >= maxPolls {
		r.trace.Polled = next
	}
	return repeats >= maxPolls
}

// abandon refuses all requests from now on, and gives the actors a moment to return.
func (r *run) abandon(fault error, cancel context.CancelFunc) {
	r.change(func() {
		r.fail("%w", fault)
		for _, p := range r.cast() {
			for _, c := range p.held {
				close(c.release)
			}
			p.held = nil
		}
	})
	cancel()
	for limit := time.After(time.Second); ; {
		r.mu.Lock()
		playing := slices.ContainsFunc(r.players, func(p *player) bool { return p != nil && p.started && !p.ended })
		r.mu.Unlock()
		if !playing {
			return
		}
		select {
		case <-r.changed:
		case <-limit:
			return
		}
	}
}

// cast yields the players who take part.
func (r *run) cast() iter.Seq2[Actor, *player] {
	return func(yield func(Actor, *player) bool) {
		for i, p := range r.players {
			if p != nil && !yield(Actor(i), p) {
				return
			}
		}
	}
}
