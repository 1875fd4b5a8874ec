package propose

import (
	"fmt"
	"slices"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
)

// maxListed is how many tables get a line each, for one kind of decision.
const maxListed = 8

// Changes reports whether the proposal gives a table anything.
func (p *Proposal) Changes() bool { return len(p.Tables)+len(p.Versions) > 0 }

// Summary returns lines that say what was done to a file. What needs a decision comes last.
func (p *Proposal) Summary(file string, upgraded bool) (lines []string) {
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	var with, without []string
	for _, t := range slices.Concat(p.Tables, p.Versions) {
		if t.Version == "" {
			without = append(without, t.Name)
		} else {
			with = append(with, t.Name+"."+t.Version)
		}
	}
	next := "Next, run `sqlock generate`."
	if len(p.ignored) > 0 {
		next = "Next, mend the queries that are named below, and run `sqlock generate`."
	}
	switch {
	case len(p.Tables) > 0:
		say("Tables added to %s: %d. %s", file, len(p.Tables), next)
	case p.Changes():
		say("%s has the version now. %s", file, next)
	default:
		say("Tables added to %s: 0. It has these settings already, or no table can be opted in.", file)
	}
	if upgraded {
		say("The file is now in sqlc's version 2 format, since version 1 has no place for the settings.")
	}
	if p.Driver != "" {
		say("driver: pgx gives the repositories the types of sqlc's pgx/v5 code. Make their runner with pgxtx.New.")
	}
	if len(with) > 0 {
		say("Every write will raise: %s.", problem.OneOf(with))
	}
	if len(without) > 0 {
		say("These tables have no version column, so they get no Update or Delete method: %s.", problem.OneOf(without))
		migration := "the migration that was printed for it"
		if len(p.Migrations) == 0 {
			migration = "`ALTER TABLE ... ADD COLUMN version bigint NOT NULL DEFAULT 1`"
		}
		say("A version is optional. To give a table one, add %s to your schema, and run `sqlock init --version COLUMN TABLE`.", migration)
	}
	if decisions := p.decisions(); len(decisions) > 0 {
		say("\nTo decide:")
		for _, decision := range decisions {
			say("  %s", decision)
		}
	}
	return lines
}

func (p *Proposal) decisions() []string {
	var unsure []string
	for _, t := range p.unsure {
		unsure = append(unsure, fmt.Sprintf("%[1]s.%[2]s may be data, since no query raises it. If it is a lock counter, run `sqlock init --version %[2]s %[1]s`.", t.Name, t.Version))
	}
	return slices.Concat(
		shorten(p.leftOut, "%d more are left out. `sqlock init TABLE` says why, and what to do."),
		shorten(unsure, "%d more tables have such a column."),
		shorten(p.narrow, "%d more are too narrow."),
		shorten(p.ignored, "There are %d more such findings. `sqlock vet` lists them all."))
}

func shorten(lines []string, more string) []string {
	if len(lines) <= maxListed {
		return lines
	}
	return append(lines[:maxListed:maxListed], fmt.Sprintf(more, len(lines)-maxListed))
}
