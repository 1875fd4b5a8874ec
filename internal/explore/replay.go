package explore

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlock/sqlock/internal/explore/schedule"
)

// formatSchedule returns a text such as "A1 B3 A2": each actor, with how many turns it has in a row.
func formatSchedule(turns []schedule.Turn) string {
	var stretches []string
	for len(turns) > 0 {
		n := slices.IndexFunc(turns, func(turn schedule.Turn) bool { return turn.Actor != turns[0].Actor })
		if n < 0 {
			n = len(turns)
		}
		stretches, turns = append(stretches, turns[0].Actor.String()+strconv.Itoa(n)), turns[n:]
	}
	return strings.Join(stretches, " ")
}

var stretch = regexp.MustCompile(`^([A-Z])([1-9][0-9]{0,3})`)

// parseSchedule returns nil for a text that is blank.
func parseSchedule(text string, actors int) (turns []schedule.Actor, _ error) {
	for rest := strings.ToUpper(strings.Join(strings.Fields(text), "")); rest != ""; {
		found := stretch.FindStringSubmatch(rest)
		if found == nil || int(found[1][0]-'A') >= actors || len(turns) > schedule.MaxSteps {
			return nil, fmt.Errorf("Scenario.Replay is %q, which is no schedule of %d actors; one looks like \"A1 B3 A2\"", text, actors)
		}
		n, _ := strconv.Atoi(found[2])
		turns, rest = append(turns, slices.Repeat([]schedule.Actor{schedule.Actor(found[1][0] - 'A')}, n)...), rest[len(found[0]):]
	}
	return turns, nil
}

func (e *explorer) replay(ctx context.Context, turns []schedule.Actor) (result Result, _ error) {
	p, err := e.play(ctx, schedule.Plan{Cast: e.everyone(), Choose: following(turns)}, nil)
	if err != nil {
		return result, err
	}
	if !slices.Equal(actorsOf(p.Turns), turns) {
		return result, fmt.Errorf("Scenario.Replay does not fit the actors, whose nearest schedule is %q; remove it if their code has changed", formatSchedule(p.Turns))
	}
	result.note(p)
	result.Gaps = []string{"Replay is set, so no other schedule ran"}
	result.Failure, err = e.judge(ctx, p)
	return e.remarkOn(result), err
}
