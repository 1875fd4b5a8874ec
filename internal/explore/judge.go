package explore

import (
	"context"
	"errors"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/explore/outcome"
	"github.com/sqlock/sqlock/internal/explore/schedule"
	"github.com/sqlock/sqlock/internal/explore/story"
)

// secondOpinions is how often the serial orders are repeated before an outcome counts as wrong. A random value can be the same by luck.
const secondOpinions = 6

// judge returns nil if the run that has just ended is right.
func (e *explorer) judge(ctx context.Context, p played) (*Failure, error) {
	told := story.Story{Trace: p.Trace, OnInnoDB: !e.database.Place.Postgres, Replay: formatSchedule(p.Turns)}
	if e.check != nil {
		told.CheckErr = e.check()
		if err := errors.Join(ctx.Err(), e.requireIdle()); err != nil || told.CheckErr == nil {
			return nil, err
		}
	}
	nearest, err := e.nearestSerial(ctx, p)
	for range secondOpinions {
		if err != nil || nearest.Distance() == 0 {
			break
		}
		if err = e.repeatSerials(ctx); err == nil {
			nearest, err = e.nearestSerial(ctx, p)
		}
	}
	if err != nil || nearest.Distance() == 0 && e.check == nil {
		return nil, err
	}
	told.Nearest = nearest
	return &Failure{Replay: told.Replay, Err: told.CheckErr, Story: told.String()}, nil
}

// nearestSerial also tries the orders that leave out some of the actors who have an excuse.
func (e *explorer) nearestSerial(ctx context.Context, p played) (story.Comparison, error) {
	excused := slices.DeleteFunc(e.everyone(), func(actor schedule.Actor) bool { return !e.isExcused(p.Trace, actor) })
	nearest := e.compare(p, excused)
	for absent := 1; absent < 1<<len(excused) && nearest.Distance() > 0; absent++ {
		cast := slices.DeleteFunc(e.everyone(), func(actor schedule.Actor) bool {
			i := slices.Index(excused, actor)
			return i >= 0 && absent&(1<<i) != 0
		})
		for _, order := range permutations(cast) {
			if slices.ContainsFunc(e.orders, func(known *serial) bool { return slices.Equal(known.order, order) }) {
				continue
			}
			if _, err := e.addSerial(ctx, order); err != nil {
				return nearest, err
			}
			nearest = e.compare(p, excused)
		}
	}
	return nearest, nil
}

// compare returns the nearest of the serial runs so far.
func (e *explorer) compare(p played, excused []schedule.Actor) (nearest story.Comparison) {
	e.learnNoise()
	tables, found := e.noise.Hide(p.outcome()), false
	for _, s := range e.orders {
		isMissed := func(actor schedule.Actor) bool {
			return !slices.Contains(s.order, actor) && !slices.Contains(excused, actor)
		}
		if slices.ContainsFunc(e.everyone(), isMissed) {
			continue
		}
		for i, run := range s.runs {
			c := story.Comparison{Order: s.order, Errors: run.Errors, Rows: outcome.Differences(tables, s.hidden[i])}
			for _, actor := range s.order {
				if (p.Errors[actor] == nil) != (run.Errors[actor] == nil) {
					c.EndOtherwise = append(c.EndOtherwise, actor)
				}
			}
			if !found || c.Distance() < nearest.Distance() {
				nearest, found = c, true
			}
			if c.Distance() == 0 {
				return c
			}
		}
	}
	return nearest
}

// isExcused reports whether an actor failed because it lost to another. Its caller then knows that it has to try again.
func (e *explorer) isExcused(trace *schedule.Trace, actor schedule.Actor) bool {
	failure := trace.Errors[actor]
	if failure == nil {
		return false
	}
	lost := func(err error) bool {
		return engine.Has(err, engine.Conflict|engine.Locked|engine.Duplicate|engine.RowChanged) ||
			slices.ContainsFunc([]error{sqlock.ErrConflict, sqlock.ErrStale, sqlock.ErrLocked, sqlock.ErrExists}, func(kind error) bool { return errors.Is(err, kind) })
	}
	// The actor may have put an error of its own in place of the server's.
	return lost(failure) || slices.ContainsFunc(trace.Steps, func(step *schedule.Step) bool {
		hits, isKnown := e.hits[stepID{actor, step.Identity()}] // A write that never matches a row has lost to nobody.
		gaveUp := step.Waited && errors.Is(failure, context.DeadlineExceeded)
		return step.Actor == actor && (lost(step.Err) || gaveUp || step.Missed() && (hits || !isKnown))
	})
}
