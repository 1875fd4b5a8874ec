package story

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/internal/explore/outcome"
	"github.com/sqlock/sqlock/internal/explore/schedule"
)

// A gap is two steps of one actor that belong together, and another actor's step that came between them.
type gap struct {
	first, intruder, second event
	// table is what first and intruder both name, or "".
	table string
	// storesWrongly is set if second writes that table, or one that has ended wrongly.
	storesWrongly bool
	// beginsSnapshot is set if first fixes what InnoDB shows after second, which is a lock.
	beginsSnapshot bool
}

// An event is a step at the point where it ended.
type event struct {
	*schedule.Step
	number int
	// names is what the step touches, and written what it changes. A COMMIT has all that its actor has written.
	names, written           []string
	verb                     string
	ends, locks, calls, sums bool
}

func (e event) writes() bool { return len(e.written) > 0 && !e.ends }

var aggregates = regexp.MustCompile(`(?i)\b(count|sum|min|max|avg)\s*\(`)

func eventsOf(steps []*schedule.Step) (events []event) {
	written := map[schedule.Actor][]string{}
	for i, step := range steps {
		e := event{Step: step, number: i + 1}
		for _, part := range step.Parts {
			e.names, e.verb, e.locks = append(e.names, part.Names...), part.Verb, e.locks || part.Locks
			e.calls, e.sums = part.Calls && !part.Writes, e.sums || aggregates.MatchString(part.Text)
			if part.Writes || part.Calls {
				e.written = append(e.written, part.Names...)
			}
		}
		written[step.Actor] = append(written[step.Actor], e.written...)
		if e.ends = len(e.names) == 0 && e.verb == "commit"; e.ends {
			e.names, e.written, written[step.Actor] = written[step.Actor], written[step.Actor], nil
		}
		events = append(events, e)
	}
	ending := func(e event) int {
		if e.Waited {
			return 2*e.EndedAfter + 1
		}
		return 2 * (e.number - 1)
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(ending(a), ending(b)) })
	return events
}

// clash returns a table that one of two events writes and the other names.
func clash(a, b event) string {
	for _, name := range a.names {
		if slices.Contains(b.written, name) || slices.Contains(a.written, name) && slices.Contains(b.names, name) {
			return name
		}
	}
	return ""
}

// likeliestGap returns the likeliest cause of a race: best of all a read with no lock, a write of another actor's to that table, and then a write.
func (s Story) likeliestGap() (best gap, found bool) {
	events, most := eventsOf(s.Steps), 0
	for i, intruder := range events {
		for actor := range schedule.Actor(len(s.Errors)) {
			if actor == intruder.Actor {
				continue
			}
			g, complete := s.gapAround(actor, events[:i], intruder, events[i+1:])
			if complete && g.likelihood() > most {
				best, most = g, g.likelihood()
			}
		}
	}
	return best, most > 0
}

func (s Story) gapAround(actor schedule.Actor, before []event, intruder event, after []event) (g gap, complete bool) {
	g.intruder = intruder
	for _, e := range before {
		if table := clash(e, intruder); e.Actor == actor && !e.ends && len(e.names) > 0 && (table != "" || g.table == "") {
			g.first, g.table = e, table
		}
	}
	isWrong := func(table string) bool {
		return slices.ContainsFunc(s.Nearest.Rows, func(d outcome.Difference) bool {
			return strings.HasSuffix(strings.Trim(strings.ToLower(d.Table), `"`), table)
		})
	}
	rank := func(e event) int {
		return score(true, e.writes(), e.writes() && slices.Contains(e.written, g.table), e.writes() && slices.ContainsFunc(e.written, isWrong))
	}
	after = slices.DeleteFunc(slices.Clone(after), func(e event) bool { return e.Actor != actor || len(e.names) == 0 })
	if g.first.Step == nil || len(after) == 0 {
		return g, false
	}
	g.second = slices.MaxFunc(after, func(a, b event) int { return rank(a) - rank(b) })
	g.storesWrongly = slices.Contains(g.second.written, g.table) || slices.ContainsFunc(g.second.written, isWrong)
	if lock := slices.IndexFunc(after, func(e event) bool { return e.locks }); s.OnInnoDB && g.table == "" && !g.first.writes() && lock >= 0 {
		g.second, g.beginsSnapshot = after[lock], true
	}
	return g, true
}

// score is higher if an earlier test holds, whatever the later ones say.
func score(tests ...bool) (sum int) {
	for _, holds := range tests {
		if sum *= 2; holds {
			sum++
		}
	}
	return sum
}

func (g gap) likelihood() int {
	return score(true, g.table != "", !g.second.ends, g.second.writes(), g.storesWrongly, !g.first.writes(), !g.first.locks, g.intruder.writes())
}

func (g gap) explain(place func(*schedule.Step) string) string {
	action := func(e event) string {
		switch {
		case e.ends:
			return "commits"
		case e.calls:
			return "calls " + e.names[0]
		case e.writes():
			return "writes " + e.written[0]
		case g.table != "" && slices.Contains(e.names, g.table):
			return "reads " + g.table
		case len(e.names) > 0:
			return "reads " + e.names[0]
		}
		return "goes on"
	}
	return fmt.Sprintf("Change these two lines:\n  %s\t%v %s (step %d)\n  %s\t%v %s (step %d)\nBetween them, %v %s.\n%s",
		place(g.first.Step), g.first.Actor, action(g.first), g.first.number, place(g.second.Step), g.second.Actor, action(g.second), g.second.number,
		g.intruder.Actor, action(g.intruder), g.remedy())
}

func (g gap) remedy() string {
	switch {
	case g.beginsSnapshot:
		return "The first read begins a snapshot, which the reads after the lock still see. Take the lock first, or run at READ COMMITTED."
	case g.second.ends:
		return "The other actor does not see the write before it commits. Have both lock the same row first, or run both at SERIALIZABLE."
	case g.first.writes():
		return "Put both in one transaction, or in one statement, and have the other actor lock the rows that it reads."
	case !g.second.writes():
		return "The two reads see different moments. Make them one statement, or put them in one transaction at REPEATABLE READ."
	case g.second.verb == "insert" || g.second.verb == "copy":
		return "The insert rests on a read that is out of date. A row that is missing cannot be locked, so add a unique key,\n" +
			"or first lock a parent row with FOR UPDATE in the same transaction."
	case g.first.sums:
		return "The write rests on a total that is out of date. First lock a row that both actors share, such as a parent, with FOR UPDATE\n" +
			"in the same transaction, or run at SERIALIZABLE."
	case g.first.locks:
		return "The read's lock does not keep the other actor out. Hold it in one transaction with the write, on a row that both actors lock."
	}
	return "The write rests on a read that is out of date. Read with FOR UPDATE in the same transaction,\n" +
		"or make the write test what was read, and look at its count of rows."
}
