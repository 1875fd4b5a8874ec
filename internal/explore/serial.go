package explore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlock/sqlock/internal/explore/outcome"
	"github.com/sqlock/sqlock/internal/explore/schedule"
)

// serials has the outcomes of running actors one after another.
type serials struct {
	orders []*serial
	noise  outcome.Noise
	// hits says for each step of a serial run whether its writes have ever matched a row.
	hits map[stepID]bool
}

type stepID struct {
	actor    schedule.Actor
	identity string
}

// A serial is one order of some of the actors, with each of its runs.
type serial struct {
	order []schedule.Actor
	runs  []outcome.Outcome
	// hidden has each run's tables without the noise.
	hidden [][]outcome.Table
}

// inOrder lets each actor run to its end before the next begins.
func inOrder(order []schedule.Actor) schedule.Plan {
	return schedule.Plan{Cast: order, IsSerial: true, Choose: func(_ []schedule.Turn, ready []schedule.Actor) schedule.Actor {
		return order[slices.IndexFunc(order, func(actor schedule.Actor) bool { return slices.Contains(ready, actor) })]
	}}
}

func permutations(actors []schedule.Actor) (all [][]schedule.Actor) {
	if len(actors) == 0 {
		return [][]schedule.Actor{nil}
	}
	for i, first := range actors {
		for _, rest := range permutations(slices.Concat(actors[:i], actors[i+1:])) {
			all = append(all, append([]schedule.Actor{first}, rest...))
		}
	}
	return all
}

// runSerials runs each order of all the actors, and refuses a scenario that could not fail.
func (e *explorer) runSerials(ctx context.Context) error {
	// This run makes what is made only once, such as connections and the tables of Runner.Install.
	if _, err := e.play(ctx, inOrder(e.everyone()), nil); err != nil {
		return err
	}
	if err := e.database.Survey(ctx); err != nil {
		return err
	}
	sends := map[schedule.Actor]bool{}
	e.hits = map[stepID]bool{}
	for _, order := range permutations(e.everyone()) {
		first, err := e.addSerial(ctx, order)
		if err != nil {
			return err
		}
		for _, step := range first.Steps {
			id := stepID{step.Actor, step.Identity()}
			sends[step.Actor], e.hits[id] = true, e.hits[id] || !step.Missed()
		}
	}
	for _, actor := range e.everyone() {
		if !sends[actor] {
			return fmt.Errorf("actor %v names no table on the pool that it is given, so it may be using another pool; it returned %s",
				actor, fmt.Sprint(e.orders[0].runs[0].Errors[actor]))
		}
	}
	if failing := e.alwaysFailing(); len(failing) == len(e.stage.Roles) {
		return fmt.Errorf("no race could show, since all actors fail even one at a time:\n%w", errors.Join(failing...))
	}
	return nil
}

// alwaysFailing has an error for each actor that has failed in every serial order.
func (e *explorer) alwaysFailing() (failing []error) {
	for _, actor := range e.everyone() {
		succeeds := func(s *serial) bool { return slices.Contains(s.order, actor) && s.runs[0].Errors[actor] == nil }
		if !slices.ContainsFunc(e.orders, succeeds) {
			failing = append(failing, fmt.Errorf("actor %v fails in every serial order: %w", actor, e.orders[0].runs[0].Errors[actor]))
		}
	}
	return failing
}

// addSerial runs an order twice, the second time with other ids for new rows. It returns the first run.
func (e *explorer) addSerial(ctx context.Context, order []schedule.Actor) (played, error) {
	first, err := e.play(ctx, inOrder(order), nil)
	if err != nil {
		return first, err
	}
	used, err := e.database.Counters(ctx)
	if err != nil {
		return first, err
	}
	e.noteGaps(first)
	second, err := e.play(ctx, inOrder(order), used)
	if err != nil {
		return first, err
	}
	e.orders = append(e.orders, &serial{order: order, runs: []outcome.Outcome{first.outcome(), second.outcome()}})
	e.noise = nil
	return first, nil
}

func (e *explorer) noteGaps(p played) {
	for _, step := range p.Steps {
		for _, part := range step.Parts {
			if part.Writes && part.Verb != "update" {
				e.database.NoteGaps(part.Names)
			}
		}
	}
}

// repeatSerials runs each order once more. By now, a coarse clock may have moved on.
func (e *explorer) repeatSerials(ctx context.Context) error {
	for _, s := range e.orders {
		again, err := e.play(ctx, inOrder(s.order), nil)
		if err != nil {
			return err
		}
		s.runs = append(s.runs, again.outcome())
	}
	e.noise = nil
	return nil
}

// learnNoise brings noise, and each order's hidden tables, up to date.
func (s *serials) learnNoise() {
	if s.noise != nil {
		return
	}
	var all [][]outcome.Outcome
	for _, one := range s.orders {
		all = append(all, one.runs)
	}
	s.noise = outcome.NoiseIn(all)
	for _, one := range s.orders {
		one.hidden = nil
		for _, run := range one.runs {
			one.hidden = append(one.hidden, s.noise.Hide(run))
		}
	}
}
