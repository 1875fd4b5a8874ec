// Package propose chooses first settings for a project.
package propose

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
)

// versionNames are the usual names of a lock column, the least ambiguous first.
var versionNames = []string{"lock_version", "lockversion", "row_version", "rowversion", "optlock", "version", "revision"}

// A Proposal is settings, and what the user should know of them.
type Proposal struct {
	settings.Addition
	// Notes are lines of text, and Migrations lines of SQL.
	Notes, Migrations []string
}

// For proposes settings for the named tables or, with no names, for all that can
// have a repository. It leaves alone those that are opted in.
func For(project *settings.Project, sources []plan.Source, names []string) (*Proposal, error) {
	p := &Proposal{}
	if project.Out.Text == "" {
		p.Out = freeFolder(project)
	}
	usesOther := func(s plan.Source) bool { return !s.Entry.UsesPgx5() }
	if !project.HasOptions && len(sources) > 0 && !slices.ContainsFunc(sources, usesOther) {
		p.Driver = settings.PgxDriver
		p.Notes = append(p.Notes, "driver: pgx gives the repositories the types of sqlc's pgx/v5 code; make their runner with pgxtx.New")
	}
	done := map[*schema.Table]bool{}
	for _, source := range sources {
		for t := range plan.SettingsIn(source.Catalog, project.Tables) {
			done[t] = true
		}
	}
	asked := len(names) > 0
	if !asked {
		names = tableNames(sources)
	}
	var errs []error
	for _, name := range names {
		options := &settings.Table{Name: settings.Word{Text: name, Position: problem.Position{File: project.File}}}
		t, err := plan.Resolve(options, sources)
		refusal, _ := errors.AsType[*problem.Problem](err)
		switch {
		case err == nil && !done[t.Sides[0].Table]:
			done[t.Sides[0].Table] = true
			p.add(t, sources)
		case err != nil && (asked || refusal == nil):
			errs = append(errs, err)
		case err != nil && !isOptedIn(name, sources, done):
			p.Notes = append(p.Notes, fmt.Sprintf("%s: left out: %s", name, refusal.Cause))
		}
	}
	return p, errors.Join(errs...)
}

func isOptedIn(name string, sources []plan.Source, done map[*schema.Table]bool) bool {
	return slices.ContainsFunc(sources, func(s plan.Source) bool {
		return slices.ContainsFunc(s.Catalog.Match(name), func(t *schema.Table) bool { return done[t] })
	})
}

// tableNames lists the tables of all engines, each once.
func tableNames(sources []plan.Source) (names []string) {
	for i, source := range sources {
		for _, t := range source.Catalog.Tables() {
			known := slices.ContainsFunc(sources[:i], func(s plan.Source) bool { return len(s.Catalog.Match(t.FullName())) > 0 })
			if !known && !t.View && !t.Partition {
				names = append(names, t.FullName())
			}
		}
	}
	return names
}

func (p *Proposal) add(t *plan.Table, sources []plan.Source) {
	first := t.Sides[0]
	for _, name := range versionNames {
		options := *t.Settings
		options.Version.Text = name
		if _, err := plan.Resolve(&options, sources); err == nil {
			column := first.Column(name).Name
			p.Tables = append(p.Tables, settings.NewTable{Name: first.FullName(), Version: column})
			p.Notes = append(p.Notes, fmt.Sprintf("%s: every write will raise %s; remove the setting if that column means something else", first.FullName(), column))
			return
		}
	}
	column := "version"
	if first.Column(column) != nil {
		column = "lock_version"
	}
	p.Tables = append(p.Tables, settings.NewTable{Name: first.FullName()})
	p.Notes = append(p.Notes, fmt.Sprintf("%s: no version column, so no Update or Delete; for those, add the migration and `version: %s`", first.FullName(), column))
	for _, side := range t.Sides {
		p.Migrations = append(p.Migrations, fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s bigint NOT NULL DEFAULT 1; -- %s", side.Quoted(side.Engine()), column, side.Engine()))
	}
}

// freeFolder returns a folder beside sqlc's package, as the configuration writes it.
func freeFolder(project *settings.Project) string {
	root := filepath.Dir(project.File)
	parent := root
	if i := slices.IndexFunc(project.Entries, func(e *settings.Entry) bool { return e.Go != nil }); i >= 0 {
		// The package may be the module's root, or an internal one.
		if parent = project.Entries[i].Go.Out; !exists(filepath.Join(parent, "go.mod")) && parent != root && filepath.Base(parent) != "internal" {
			parent = filepath.Dir(parent)
		}
	}
	folder := filepath.Join(parent, "store")
	for n := 2; exists(folder) || slices.ContainsFunc(project.Entries, func(e *settings.Entry) bool { return e.Go != nil && e.Go.Out == folder }); n++ {
		folder = filepath.Join(parent, fmt.Sprint("store", n))
	}
	relative, _ := filepath.Rel(root, folder) // Both are absolute.
	return filepath.ToSlash(relative)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
