package propose

import (
	"fmt"
	"slices"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/effect"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/query"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
)

var (
	// lockNames say by themselves that a column is a lock counter.
	lockNames = []string{"lock_version", "lockversion", "row_version", "rowversion", "optlock"}
	// vagueNames are as often data, such as the edition of a format. Raising such a column on each write would corrupt it.
	vagueNames = []string{"version", "revision", "rev"}
)

// guessVersion returns a column that could be the table's version, or "". It is certain only on evidence.
func guessVersion(t *plan.Table, sources []plan.Source, updates Updates) (column string, certain bool) {
	if given := t.Sides[0].Version; given != nil {
		return given.Name, true
	}
	for _, name := range slices.Concat(lockNames, vagueNames) {
		versioned, err := plan.Resolve(withVersion(*t.Settings, name), sources)
		if err != nil || versioned.Sides[0].Version.Indirect || slices.ContainsFunc(versioned.Sides, namesRowsByVersion) {
			continue
		}
		if raising, _ := updates.ofColumn(t, name); slices.Contains(lockNames, name) || len(raising) > 0 {
			return versioned.Sides[0].Version.Name, true
		}
		if column == "" {
			column = versioned.Sides[0].Version.Name
		}
	}
	return column, false
}

func namesRowsByVersion(side *plan.Side) bool {
	return slices.ContainsFunc(side.Indexes, func(index *schema.Index) bool { return index.Unique && slices.Contains(index.Columns, side.Version) })
}

// An Update is one way in which a query changes a table's rows.
type Update struct {
	Query string
	// Raises has the columns that it raises by 1.
	Raises []*schema.Column
}

// Updates has those of a project's queries, for each table.
type Updates map[*schema.Table][]Update

func updatesIn(sources []plan.Source, queries Queries) Updates {
	updates := Updates{}
	for _, s := range sources {
		for _, file := range queries[s.Catalog] {
			updates.read(s.Catalog, file)
		}
	}
	return updates
}

// read adds a file's. It passes over a query that does not parse.
func (u Updates) read(catalog *schema.Catalog, file *source.File) {
	queries, _ := query.Read(catalog.Engine, file)
	for _, q := range queries {
		writes, _ := effect.Writes(catalog.Engine, file, q.Start(), q.End())
		for _, w := range effect.WithTablesBehind(catalog, writes) {
			t := catalog.Table(w.Schema, w.Table)
			if t == nil || !w.Updates || len(w.Set) == 0 || q.Has(query.Versioned) || q.Has(query.IgnoreVersion) {
				continue
			}
			update := Update{Query: q.Name}
			for _, a := range w.Set {
				next := effect.Column(a.Column).Minus(effect.Constant(-1))
				if effect.AtLeast(a.To, next, w.Guards) && effect.AtMost(a.To, next, w.Guards) {
					update.Raises = append(update.Raises, t.Column(a.Column))
				}
			}
			u[t] = append(u[t], update)
		}
	}
}

// ofColumn returns the names of the queries that raise one of a table's columns, and of those that write the table and do not.
func (u Updates) ofColumn(t *plan.Table, column string) (raising, ignoring []string) {
	for _, side := range t.Sides {
		for _, update := range u[side.Table] {
			if slices.Contains(update.Raises, side.Column(column)) {
				raising = append(raising, update.Query)
			} else if !slices.Contains(ignoring, update.Query) {
				ignoring = append(ignoring, update.Query)
			}
		}
	}
	return raising, ignoring
}

// noteIgnored warns of queries whose writes Modify could overwrite, now that it trusts a version.
func (p *Proposal) noteIgnored(t *plan.Table, version string, updates Updates) {
	if _, ignoring := updates.ofColumn(t, version); len(ignoring) > 0 && t.Settings.Modify.Text != settings.ModifyLock {
		p.ignored = append(p.ignored, fmt.Sprintf("%s.%s is not raised by %s, so Modify can overwrite those writes, and `sqlock generate` refuses them. "+
			"Raise it there, add `-- sqlock: ignore_version` to them, or set `modify: lock` on the table.",
			t.Sides[0].FullName(), version, problem.OneOf(ignoring)))
	}
}

func versionMigrations(t *plan.Table) (lines []string) {
	column, condition := "version", ""
	if t.Sides[0].Column(column) != nil {
		column, condition = "lock_version", ", only if the column named version is data"
	}
	for _, side := range t.Sides {
		lines = append(lines, fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s bigint NOT NULL DEFAULT 1; -- %s%s", side.Quoted(side.Engine()), column, side.Engine(), condition))
	}
	return lines
}
