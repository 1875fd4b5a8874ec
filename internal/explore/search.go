package explore

import (
	"cmp"
	"container/heap"
	"context"
	"fmt"
	"slices"

	"github.com/sqlock/sqlock/internal/explore/schedule"
)

// A branch stands for the schedule that repeats some turns of an earlier one, gives the next to another actor, and preempts nobody after that.
type branch struct {
	shared []schedule.Turn
	// fork is the turn that is given to actor instead. Its Ready is nil in the first schedule.
	fork  schedule.Turn
	actor schedule.Actor
	// preemptions counts the switches away from an actor that could have gone on. No such schedule has fewer than leastSwitches of all kinds.
	preemptions, leastSwitches int
	// number keeps the order of the search the same.
	number int
}

// frontier is a heap of the branches that have yet to run.
type frontier []branch

func (f frontier) Len() int      { return len(f) }
func (f frontier) Swap(i, j int) { f[i], f[j] = f[j], f[i] }
func (f *frontier) Push(b any)   { *f = append(*f, b.(branch)) }

func (f frontier) Less(i, j int) bool {
	a, b := f[i], f[j]
	return cmp.Or(a.preemptions-b.preemptions, a.leastSwitches-b.leastSwitches, a.number-b.number) < 0
}

func (f *frontier) Pop() any {
	last := (*f)[len(*f)-1]
	*f = (*f)[:len(*f)-1]
	return last
}

// following gives the first turns to these actors, as far as they are ready. After that, an actor keeps the turn as long as it can.
func following(actors []schedule.Actor) schedule.Chooser {
	return func(earlier []schedule.Turn, ready []schedule.Actor) schedule.Actor {
		switch n := len(earlier); {
		case n < len(actors) && slices.Contains(ready, actors[n]):
			return actors[n]
		case n > 0 && slices.Contains(ready, earlier[n-1].Actor):
			return earlier[n-1].Actor
		}
		return ready[0]
	}
}

func actorsOf(turns []schedule.Turn) []schedule.Actor {
	actors := make([]schedule.Actor, len(turns))
	for i, turn := range turns {
		actors[i] = turn.Actor
	}
	return actors
}

func (b branch) prefix() []schedule.Actor {
	if b.fork.Ready == nil {
		return nil
	}
	return append(actorsOf(b.shared), b.actor)
}

// divergence says where a run did not repeat the turns that its branch shares. It is empty if it did.
func (b branch) divergence(turns []schedule.Turn) string {
	describe := func(turn schedule.Turn) string {
		if turn.Step == nil {
			return fmt.Sprintf("%v sent nothing", turn.Actor)
		}
		return fmt.Sprintf("%v sent a statement at %s", turn.Actor, turn.Step.Identity())
	}
	for i, want := range append(slices.Clip(b.shared), b.fork)[:len(b.prefix())] {
		switch {
		case i == len(turns):
			return fmt.Sprintf("once %s, and once all had ended", describe(want))
		case !slices.Equal(want.Ready, turns[i].Ready):
			return fmt.Sprintf("after %q, once %v could go on, and once %v", formatSchedule(turns[:i]), want.Ready, turns[i].Ready)
		case i < len(b.shared) && describe(want) != describe(turns[i]):
			return fmt.Sprintf("once %s, and once %s", describe(want), describe(turns[i]))
		}
	}
	return ""
}

// branches returns the schedules that leave a run after its own fork.
func (b branch) branches(turns []schedule.Turn) (all []branch) {
	for i := len(b.prefix()); i < len(turns); i++ {
		turn, switches := turns[i], 0
		if i > 0 {
			switches = len(slices.Compact(actorsOf(turns[:i])))
		}
		for _, actor := range turn.Ready {
			if actor == turn.Actor {
				continue
			}
			next := branch{shared: turns[:i], fork: turn, actor: actor, preemptions: b.preemptions, leastSwitches: switches + len(turn.Ready) - 1}
			if i > 0 && slices.Contains(turn.Ready, turns[i-1].Actor) {
				next.preemptions++
			}
			all = append(all, next)
		}
	}
	return all
}

func switchesIn(turns []schedule.Turn) int { return len(slices.Compact(actorsOf(turns))) - 1 }

// A search runs the schedules with fewer preemptions first. After a failure, it runs only those that may have fewer switches.
type search struct {
	*explorer
	preemptions, maxSchedules int

	result   Result
	frontier frontier
	branched int
	// fewest is how many switches the failure has.
	fewest int
	// diverged is the first divergence, and divergences counts them.
	diverged    string
	divergences int
	pruned      bool
	// polled and fannedOut are those of the first schedule that had one.
	polled, fannedOut *schedule.Step
}

func (e *explorer) search(ctx context.Context, preemptions, maxSchedules int) (Result, error) {
	s := &search{explorer: e, preemptions: preemptions, maxSchedules: maxSchedules, frontier: frontier{{}}}
	for len(s.frontier) > 0 && len(s.result.Tried) < maxSchedules {
		next := heap.Pop(&s.frontier).(branch)
		if s.result.Failure != nil && next.leastSwitches >= s.fewest {
			s.pruned = true
			continue
		}
		if err := s.try(ctx, next); err != nil {
			return Result{}, err
		}
		// What a reset left of deleted rows may be the cause.
		if s.divergences > 0 && s.result.Failure == nil && e.database.ScrubAll() {
			return e.search(ctx, preemptions, maxSchedules)
		}
	}
	return s.finish(), nil
}

func (s *search) try(ctx context.Context, b branch) error {
	p, err := s.play(ctx, schedule.Plan{Cast: s.everyone(), Choose: following(b.prefix())}, nil)
	if err != nil {
		return err
	}
	s.result.note(p)
	s.polled, s.fannedOut = cmp.Or(s.polled, p.Polled), cmp.Or(s.fannedOut, p.FannedOut)
	failure, err := s.judge(ctx, p)
	if err != nil {
		return err
	}
	if failure != nil && (s.result.Failure == nil || switchesIn(p.Turns) < s.fewest) {
		s.result.Failure, s.fewest = failure, switchesIn(p.Turns)
	}
	if where := b.divergence(p.Turns); where != "" {
		s.diverged, s.divergences = cmp.Or(s.diverged, where), s.divergences+1
		return nil
	}
	for _, next := range b.branches(p.Turns) {
		if next.preemptions <= s.preemptions {
			s.branched++
			next.number = s.branched
			heap.Push(&s.frontier, next)
		}
	}
	return nil
}

func (s *search) finish() Result {
	r := s.result
	if len(s.frontier) > 0 && r.Failure == nil {
		r.Gaps = append(r.Gaps, fmt.Sprintf("MaxSchedules is %d, and at least %d more are left, with %d or more preemptions",
			s.maxSchedules, len(s.frontier), s.frontier[0].preemptions))
	}
	if s.divergences > 0 {
		r.Gaps = append(r.Gaps, fmt.Sprintf("the actors did not repeat themselves in %d schedules, as happens with goroutines, timeouts or a map's order: %s",
			s.divergences, s.diverged))
	}
	if s.polled != nil {
		r.Gaps = append(r.Gaps, fmt.Sprintf("actor %v seemed to poll at %v, and had to give way there", s.polled.Actor, s.polled.Lines))
	}
	if s.fannedOut != nil {
		r.Gaps = append(r.Gaps, fmt.Sprintf("actor %v sends statements from several goroutines, as at %v, and their orders were not tried; make each an actor",
			s.fannedOut.Actor, s.fannedOut.Lines))
	}
	r.Complete = len(s.frontier) == 0 && len(r.Gaps) == 0 && !s.pruned
	return s.remarkOn(r)
}

func (r *Result) note(p played) {
	r.Tried = append(r.Tried, formatSchedule(p.Turns))
	if slices.ContainsFunc(p.Steps, (*schedule.Step).Deadlocked) {
		r.Deadlocks++
	}
}

func (e *explorer) remarkOn(r Result) Result {
	if e.learnNoise(); e.check == nil {
		r.LeftOut = e.noise.Columns(e.orders[0].runs[0].Tables)
	}
	for _, failure := range e.alwaysFailing() {
		r.Remarks = append(r.Remarks, failure.Error())
	}
	return r
}
