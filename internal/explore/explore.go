// Package explore runs functions in every order of their statements, and finds an order that ends as no serial one does.
// It is the work behind sqlocktest.Explore, which documents it.
package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sqlock/sqlock/internal/explore/arena"
	"github.com/sqlock/sqlock/internal/explore/gate"
	"github.com/sqlock/sqlock/internal/explore/outcome"
	"github.com/sqlock/sqlock/internal/explore/schedule"
)

const (
	defaultPreemptions  = 2
	defaultMaxSchedules = 2000
	// maxActors keeps the serial orders few enough to run them all.
	maxActors = 5
	// Patience is how long a schedule may make no progress.
	Patience = 20 * time.Second
)

// Scenario is sqlocktest.Scenario, which converts to it.
type Scenario[DB any] struct {
	Server        gate.Server[DB]
	Schema, Setup func(context.Context, DB) error
	Actors        []func(context.Context, DB) error
	Check         func(context.Context, DB) error
	Preemptions   int
	MaxSchedules  int
	Replay        string
}

// A Result is what an exploration found.
type Result struct {
	// Tried has the text of each schedule that ran.
	Tried     []string
	Deadlocks int
	// Gaps says why schedules were left out. It is empty if none was, or if that was because of the Failure.
	Gaps     []string
	Complete bool
	// LeftOut has the columns that were not compared in full. Remarks has what else may have kept a race from showing.
	LeftOut, Remarks []string
	Failure          *Failure
}

// A Failure is a schedule whose outcome is wrong.
type Failure struct {
	Replay string
	// Err is what Check returned.
	Err   error
	Story string
}

func (s *Scenario[DB]) validate() error {
	switch {
	case s.Server == nil:
		return errors.New("Scenario.Server is nil; use sqlocktest.OnSQL or pgxtest.OnPool")
	case s.Schema == nil:
		return errors.New("Scenario.Schema is nil; it has to make the tables, since the database is a new one")
	case len(s.Actors) < 2 || len(s.Actors) > maxActors:
		return fmt.Errorf("Scenario.Actors has %d functions; it takes 2 to %d, and one function may stand twice", len(s.Actors), maxActors)
	case slices.ContainsFunc(s.Actors, func(actor func(context.Context, DB) error) bool { return actor == nil }):
		return errors.New("Scenario.Actors has a nil function")
	case s.Preemptions < 0 || s.MaxSchedules < 0:
		return errors.New("Scenario.Preemptions and Scenario.MaxSchedules must not be negative")
	}
	return nil
}

// An explorer is a scenario with its pools bound.
type explorer struct {
	database *arena.Database
	stage    *schedule.Stage
	setup    func() error
	// check is nil if outcomes are compared with those of serial orders.
	check func() error
	// betweenInUse counts the connections of the pool that those two share.
	betweenInUse func() int
	serials
}

// Run explores a scenario in a new database, which it drops.
func Run[DB any](ctx context.Context, s Scenario[DB], patience time.Duration) (result Result, err error) {
	if err := s.validate(); err != nil {
		return result, err
	}
	database, err := Migrate(ctx, s)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, database.Drop(ctx)) }()
	return RunIn(ctx, database, s, patience)
}

// Migrate returns a new database with a scenario's Schema. The caller has to drop it.
func Migrate[DB any](ctx context.Context, s Scenario[DB]) (_ *arena.Database, err error) {
	database, err := arena.Create(ctx, s.Server.OpenOwn)
	if err != nil {
		return nil, err
	}
	migrated := false
	defer func() {
		if !migrated { // Schema may also have panicked, or called t.Fatal.
			err = errors.Join(err, database.Drop(ctx))
		}
	}()
	// Schema gets a pool of its own. A migration tool may close it, or change its sessions' settings.
	pool, err := s.Server.OpenGated(ctx, database.Place, (&schedule.Stage{Database: database}).Gate(schedule.Nobody))
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	if err := s.Schema(ctx, pool.DB); err != nil {
		return nil, fmt.Errorf("in Schema: %w", err)
	}
	if err := database.Save(ctx); err != nil {
		return nil, err
	}
	migrated = true
	return database, nil
}

// RunIn is Run in a database from Migrate, which can serve one scenario after another.
func RunIn[DB any](ctx context.Context, database *arena.Database, s Scenario[DB], patience time.Duration) (Result, error) {
	replay, err := parseSchedule(s.Replay, len(s.Actors))
	if err != nil {
		return Result{}, err
	}
	database.ForgetSetup()
	e := &explorer{database: database, stage: &schedule.Stage{Database: database, Patience: patience}}
	closePools, err := s.bind(ctx, e)
	defer closePools()
	if err == nil {
		err = e.runSerials(ctx)
	}
	switch {
	case err != nil:
		return Result{}, err
	case replay != nil:
		return e.replay(ctx, replay)
	}
	return e.search(ctx, cmp.Or(s.Preemptions, defaultPreemptions), cmp.Or(s.MaxSchedules, defaultMaxSchedules))
}

func (s *Scenario[DB]) bind(ctx context.Context, e *explorer) (closePools func(), _ error) {
	var pools []gate.Pool[DB]
	closePools = func() {
		for _, pool := range pools {
			pool.Close()
		}
	}
	for owner := schedule.Nobody; int(owner) < len(s.Actors); owner++ {
		pool, err := s.Server.OpenGated(ctx, e.database.Place, e.stage.Gate(owner))
		if err != nil {
			return closePools, err
		}
		pools = append(pools, pool)
	}
	for i, actor := range s.Actors {
		pool := pools[i+1]
		e.stage.Roles = append(e.stage.Roles, schedule.Role{Play: func(ctx context.Context) error { return actor(ctx, pool.DB) }, InUse: pool.InUse})
	}
	between := pools[0]
	e.setup = func() error {
		if s.Setup != nil {
			if err := s.Setup(ctx, between.DB); err != nil {
				return fmt.Errorf("in Setup: %w", err)
			}
		}
		return e.requireIdle()
	}
	if s.Check != nil {
		e.check = func() error { return s.Check(ctx, between.DB) }
	}
	e.betweenInUse = between.InUse
	return closePools, nil
}

// requireIdle refuses a transaction that Setup or Check has left open, since a reset would wait for it for ever.
func (e *explorer) requireIdle() error {
	for limit := time.Now().Add(e.stage.Patience); e.betweenInUse() > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(limit) {
			return errors.New("a transaction, rows or a connection of Setup or Check is still open")
		}
	}
	return nil
}

// A played is a run with the rows that it left.
type played struct {
	*schedule.Trace
	tables []outcome.Table
	began  time.Time
}

func (p played) outcome() outcome.Outcome {
	return outcome.Outcome{Errors: p.Errors, Tables: p.tables, Began: p.began}
}

// play runs one schedule from the first rows. from, unless it is nil, has the counters to begin with.
func (e *explorer) play(ctx context.Context, plan schedule.Plan, from arena.Counters) (p played, err error) {
	p.began = time.Now()
	if err := e.database.Prepare(ctx, e.setup); err != nil {
		return p, err
	}
	if err := e.database.Advance(ctx, from); err != nil {
		return p, err
	}
	if p.Trace, err = e.stage.Run(ctx, plan); err != nil {
		return p, err
	}
	p.tables, err = e.database.Rows(ctx)
	return p, err
}

func (e *explorer) everyone() []schedule.Actor {
	all := make([]schedule.Actor, len(e.stage.Roles))
	for i := range all {
		all[i] = schedule.Actor(i)
	}
	return all
}
