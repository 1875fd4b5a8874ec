package schedule

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sqlock/sqlock/internal/explore/arena"
	"github.com/sqlock/sqlock/internal/explore/gate"
	"github.com/sqlock/sqlock/internal/explore/origin"
)

// A Stage is where runs take place, one after another.
type Stage struct {
	Database *arena.Database
	Roles    []Role
	// Patience is how long a run may make no progress.
	Patience time.Duration

	current atomic.Pointer[run]
	hasRun  atomic.Bool
	// refusal is set once a gate has refused a statement, which its sender may have ignored.
	refusal atomic.Pointer[error]
}

// A Role is an actor's function, bound to its pool.
type Role struct {
	Play  func(context.Context) error
	InUse func() int
}

// Nobody owns the pools of the schema, the setup and the check.
const Nobody Actor = -1

// Gate returns the gate for an actor's pool.
func (s *Stage) Gate(owner Actor) gate.Gate { return door{s, owner} }

type door struct {
	stage *Stage
	owner Actor
}

func (d door) Enter(ctx context.Context, request gate.Request) (func(gate.Reply), error) {
	for _, statement := range request.Statements {
		if err := d.stage.Database.Admit(statement.Text); err != nil {
			d.stage.refusal.Store(&err)
			return nil, err
		}
	}
	if r := d.stage.current.Load(); r != nil {
		return r.enter(ctx, d.owner, request)
	}
	if d.owner != Nobody && d.stage.hasRun.Load() {
		if step := (&Step{Parts: d.stage.reader().partsOf(request)}); !step.onlyEnds() {
			err := lateFault(d.owner, origin.Here())
			d.stage.refusal.Store(&err)
			return nil, err
		}
	}
	return func(gate.Reply) {}, nil
}

func lateFault(actor Actor, at origin.Lines) error {
	return fmt.Errorf("actor %v sent a statement after it had returned, at %v; it has to wait for its goroutines", actor, at)
}

func (s *Stage) reader() reader {
	return reader{s.Database.Dialect, s.Database.Has, s.Database.IsRoutine}
}

// A Trace is what happened in a run.
type Trace struct {
	Turns []Turn
	Steps []*Step
	// Errors has what each actor returned.
	Errors []error
	// Polled is a step that was repeated until its actor had to give way. FannedOut is one that came while its actor had another. Each may be nil.
	Polled, FannedOut *Step
}

// A Turn is one choice of who goes next.
type Turn struct {
	// Ready has the actors that could have gone.
	Ready []Actor
	Actor Actor
	// Step is nil if the actor ended without sending one.
	Step *Step
}

// A Chooser returns one of the actors that are ready, given the turns so far.
type Chooser func(earlier []Turn, ready []Actor) Actor

// A Plan says how a run goes.
type Plan struct {
	Cast   []Actor
	Choose Chooser
	// IsSerial is set if no actor has to give way, however often it repeats itself.
	IsSerial bool
}

// Run plays some of the roles. An actor begins at its first turn.
func (s *Stage) Run(ctx context.Context, plan Plan) (*Trace, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := newRun(s, plan)
	s.hasRun.Store(true)
	s.current.Store(r)
	for {
		ready, err := r.settle(ctx)
		if refusal := s.refusal.Load(); refusal != nil {
			err = *refusal
		}
		if err != nil {
			r.abandon(err, cancel)
			return nil, err // The run stays the current one, and refuses whatever an actor still sends.
		}
		if len(ready) == 0 {
			s.current.Store(nil)
			return &r.trace, nil
		}
		r.move(ctx, ready)
	}
}
