package schedule

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sqlock/sqlock/internal/explore/arena"
	"github.com/sqlock/sqlock/internal/explore/gate"
)

// A Stage is where runs take place, one after another.
type Stage struct {
	Database *arena.Database
	Roles    []Role
	// Patience is how long a run may make no progress.
	Patience time.Duration

	current atomic.Pointer[run]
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
	if r := d.stage.current.Load(); r != nil {
		return r.enter(ctx, d.owner, request)
	}
	return func(gate.Reply) {}, nil
}

// A Trace is what happened in a run.
type Trace struct {
	Turns []Turn
	Steps []*Step
	// Errors has what each actor returned.
	Errors []error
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

// Run plays some of the roles. An actor begins at its first turn.
func (s *Stage) Run(ctx context.Context, cast []Actor, choose Chooser) (*Trace, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := newRun(s, cast)
	s.current.Store(r)
	for {
		ready, err := r.settle(ctx)
		if err != nil {
			r.abandon(err, cancel)
			return nil, err // The run stays the current one, and refuses whatever an actor still sends.
		}
		if len(ready) == 0 {
			s.current.Store(nil)
			return &r.trace, nil
		}
		r.move(ctx, ready, choose)
	}
}
