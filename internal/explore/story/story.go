// Package story tells what went wrong in a schedule, and which two lines to change. It does no I/O.
package story

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/sqlock/sqlock/internal/explore/outcome"
	"github.com/sqlock/sqlock/internal/explore/schedule"
)

// A Story is a wrong schedule.
type Story struct {
	*schedule.Trace
	Replay   string
	OnInnoDB bool
	// CheckErr is nil unless an invariant has failed.
	CheckErr error
	Nearest  Comparison
}

// A Comparison says how a serial order ends, where that differs from the schedule.
type Comparison struct {
	Order  []schedule.Actor
	Errors []error
	// EndOtherwise has the actors that failed in only one of the two.
	EndOtherwise []schedule.Actor
	Rows         []outcome.Difference
}

// Distance is 0 if they end alike.
func (c Comparison) Distance() int {
	n := len(c.EndOtherwise)
	for _, d := range c.Rows {
		n += max(len(d.Here), len(d.There))
	}
	return n
}

func (s Story) String() string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	say := func(format string, args ...any) { _, _ = fmt.Fprintf(w, format+"\n", args...) }
	place := placesIn(s.Steps)

	switch {
	case s.CheckErr == nil:
		say("Race: the actors can end as they never do one at a time.")
	case s.isSerial():
		say("Check fails even when the actors run one at a time: %s", oneLine(s.CheckErr.Error()))
	default:
		say("Race: Check fails after the schedule below: %s", oneLine(s.CheckErr.Error()))
	}
	if gap, found := s.likeliestGap(); found {
		say("\n%s", gap.explain(place))
	}
	say("\nThe schedule:")
	for i, step := range s.Steps {
		lead := fmt.Sprintf("%2d\t%v\t%s", i+1, step.Actor, place(step))
		for j, part := range step.Parts {
			say("  %s\t%s%s", lead, statementOf(part), resultOf(step, j))
			lead = "\t\t"
		}
	}
	say("")
	for i, err := range s.Errors {
		say("%v returned %s.", schedule.Actor(i), errorOf(err))
	}
	s.compare(say)
	if say(""); s.CheckErr == nil {
		say("If this outcome is right too, set Check to say what must hold.")
	}
	say("To run only this schedule, set Replay: %q.", s.Replay)
	_ = w.Flush()
	return text.String()
}

func (s Story) isSerial() bool {
	return len(slices.CompactFunc(slices.Clone(s.Turns), func(a, b schedule.Turn) bool { return a.Actor == b.Actor })) == len(s.Errors)
}

// maxRows is how many rows of a table are shown for each side.
const maxRows = 8

func (s Story) compare(say func(string, ...any)) {
	c := s.Nearest
	if c.Distance() == 0 {
		return
	}
	order := orderOf(c.Order, len(s.Errors))
	say("\nThe nearest serial order is %s.", order)
	for _, actor := range c.EndOtherwise {
		say("There, %v returns %s.", actor, errorOf(c.Errors[actor]))
	}
	for _, d := range c.Rows {
		say("\n  %s\t%s", oneLine(d.Table), strings.Join(mapped(d.Columns, oneLine), "\t"))
		for _, side := range []struct {
			name string
			rows []outcome.Row
		}{{"this schedule", d.Here}, {order, d.There}} {
			for _, row := range side.rows[:min(len(side.rows), maxRows)] {
				say("  %s\t%s", side.name, strings.Join(mapped(row, cellOf), "\t"))
			}
			if len(side.rows) == 0 {
				say("  %s\t(no such row)", side.name)
			} else if len(side.rows) > maxRows {
				say("  %s\t(and %d more)", side.name, len(side.rows)-maxRows)
			}
		}
	}
}

func orderOf(order []schedule.Actor, actors int) string {
	text := strings.Join(mapped(order, schedule.Actor.String), " then ")
	switch {
	case len(order) == 0:
		return "no actor at all"
	case len(order) < actors:
		return text + " alone"
	}
	return text
}
