// Package propose chooses first settings for a project.
package propose

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A Request says what to opt in.
type Request struct {
	// Tables is empty for all that can have a repository.
	Tables []string
	// Version is the tables' version column, if the user has named it.
	Version string
	Queries Queries
}

// Queries has the files of queries for each schema.
type Queries map[*schema.Catalog][]*source.File

// A Proposal is settings, and what the user should know of them.
type Proposal struct {
	settings.Addition
	// Migrations are lines of SQL.
	Migrations []string

	// unsure has a column of each table that may be its version, and leftOut why tables cannot be opted in.
	unsure  []settings.NewTable
	leftOut []string
	// ignored has a warning for each new version that some query would undo, and narrow for each column that is too narrow to be one.
	ignored, narrow []string
	// versioned has the settings of the tables that get a version.
	versioned []*settings.Table
}

// For proposes settings. It leaves alone those that are there.
func For(project *settings.Project, sources []plan.Source, request Request) (*Proposal, error) {
	p := &Proposal{}
	if project.Out.Text == "" {
		p.Out = freeFolder(project)
	}
	usesOther := func(s plan.Source) bool { return !s.Entry.UsesPgx5() }
	if !project.HasOptions && !slices.ContainsFunc(sources, usesOther) {
		p.Driver = settings.PgxDriver
	}
	done := map[*schema.Table]*settings.Table{}
	for _, source := range sources {
		maps.Copy(done, plan.SettingsIn(source.Catalog, project.Tables))
	}
	names := request.Tables
	if len(names) == 0 {
		names = tableNames(sources)
	}
	updates := updatesIn(sources, request.Queries)
	var errs []error
	for _, name := range names {
		if own := settingsOf(name, sources, done); own != nil {
			errs = append(errs, p.addVersion(*own, sources, request.Version, updates))
			continue
		}
		at := problem.Position{File: project.File}
		options := withVersion(settings.Table{Name: settings.Word{Text: name, Position: at}, Engines: onlyEngine(name, sources)}, request.Version)
		t, err := plan.Resolve(options, sources)
		switch refusal, _ := errors.AsType[*problem.Problem](err); {
		case err == nil:
			done[t.Sides[0].Table] = options
			p.add(t, sources, updates)
		case refusal == nil:
			errs = append(errs, err)
		case len(request.Tables) == 0:
			p.leftOut = append(p.leftOut, name+" is left out: "+refusal.Cause)
		default:
			errs = append(errs, p.withPlaceForKey(refusal, name))
		}
	}
	if len(request.Tables) == 0 && len(p.Migrations) > maxUnasked {
		p.Migrations = nil
	}
	p.noteRefused(sources, request.Queries)
	return p, errors.Join(errs...)
}

// maxUnasked is how many migrations are printed if no table is named.
const maxUnasked = 6

// withPlaceForKey shows where a setting goes, since the table has no settings yet.
func (p *Proposal) withPlaceForKey(refusal *problem.Problem, table string) error {
	if !strings.Contains(refusal.Remedy, "`key:") {
		return refusal
	}
	out := ""
	if p.Out != "" {
		out = "\n\t      out: " + p.Out
	}
	return fmt.Errorf("%w\n\tsettings go in the file like this:\n\t  options:\n\t    sqlock:%s\n\t      tables:\n\t        %q: {key: [COLUMN]}", refusal, out, table)
}

// onlyEngine returns the engine that has a table, if the same database on another engine lacks it.
func onlyEngine(name string, sources []plan.Source) []syntax.Engine {
	having := slices.DeleteFunc(slices.Clone(sources), func(s plan.Source) bool { return len(s.Catalog.Match(name)) == 0 })
	if len(having) == 0 {
		return nil
	}
	isOther := func(s plan.Source) bool { return s.Entry.Engine != having[0].Entry.Engine }
	if slices.ContainsFunc(having, isOther) || !slices.ContainsFunc(sources, func(s plan.Source) bool { return isOther(s) && s.Overlaps(having[0]) }) {
		return nil
	}
	return []syntax.Engine{having[0].Entry.Engine}
}

// settingsOf returns nil for a table that is not opted in.
func settingsOf(name string, sources []plan.Source, done map[*schema.Table]*settings.Table) *settings.Table {
	for _, source := range sources {
		if matches := source.Catalog.Match(name); len(matches) == 1 && done[matches[0]] != nil {
			return done[matches[0]]
		}
	}
	return nil
}

// ownTables are sqlock's, which a project may have in its migrations.
var ownTables = []string{"sqlock_ledger", "sqlock_locks", "sqlock_leases"}

// tableNames lists the tables of all engines, each once.
func tableNames(sources []plan.Source) (names []string) {
	for i, source := range sources {
		for _, t := range source.Catalog.Tables() {
			known := slices.ContainsFunc(sources[:i], func(s plan.Source) bool { return len(s.Catalog.Match(t.FullName())) > 0 })
			if !known && !t.View && !t.Partition && !slices.Contains(ownTables, t.Name) {
				names = append(names, t.FullName())
			}
		}
	}
	return names
}

func (p *Proposal) add(t *plan.Table, sources []plan.Source, updates Updates) {
	first := t.Sides[0]
	added := settings.NewTable{Name: first.FullName()}
	if len(t.Settings.Engines) > 0 {
		added.Engine = string(first.Engine())
	}
	version, certain := guessVersion(t, sources, updates)
	switch {
	case certain:
		added.Version, added.ReusedKeys = version, true
		p.versioned = append(p.versioned, withVersion(*t.Settings, version))
		p.noteIgnored(t, version, updates)
	case version != "":
		p.unsure = append(p.unsure, settings.NewTable{Name: added.Name, Version: version})
		fallthrough
	default:
		p.noteNarrow(first)
		p.Migrations = append(p.Migrations, versionMigrations(t)...)
	}
	p.Tables = append(p.Tables, added)
}

// addVersion takes a table that is opted in.
func (p *Proposal) addVersion(options settings.Table, sources []plan.Source, version string, updates Updates) error {
	switch own := options.Version; {
	case version == "" || strings.EqualFold(own.Text, version):
		return nil
	case own.Text != "":
		return problem.At(own.Position, "%s has the version %s already", options.Name.Text, own.Text).Fix("change the setting there")
	}
	t, err := plan.Resolve(withVersion(options, version), sources)
	if err != nil {
		return err
	}
	if options.AppendOnly {
		return problem.At(options.Name.Position, "%s is append_only, so a version has no use", options.Name.Text).Fix("remove that setting first")
	}
	p.versioned = append(p.versioned, t.Settings)
	p.noteIgnored(t, t.Sides[0].Version.Name, updates)
	p.Versions = append(p.Versions, settings.NewTable{Name: options.Name.Text, Version: t.Sides[0].Version.Name, ReusedKeys: options.ReusedKeys == nil})
	return nil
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
