package plan

import (
	"errors"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/sqlc"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A Package is the repository package.
type Package struct {
	Name, BuildTags string
	// PGX is set if the package has sqlc's pgx types, and so runs only on native pgx.
	PGX          bool
	Repositories []*Repository
	Queries      []*Query
	Structs      []*Struct
	// Combined is nil unless a table has combine set.
	Combined *CombinedNames
}

// NewPackage joins the tables and the portable queries with the Go that sqlc made for them.
func NewPackage(project *settings.Project, sources []Source, tables []*Table, built *sqlc.Result) (*Package, error) {
	queries, err := portables(sources, built.Queries)
	if err != nil {
		return nil, err
	}
	p := &Package{Name: project.Package.Text, PGX: project.ForPgx()}
	if err := checkDriver(project, tables, queries); err != nil {
		return nil, err
	}
	homes := map[*settings.Entry]*home{}
	for _, source := range sources {
		entry := source.Entry
		if !slices.ContainsFunc(tables, func(t *Table) bool { return t.Sides[0].Entry == entry }) &&
			!slices.ContainsFunc(queries, func(q portable) bool { return q[0].Entry == entry }) {
			continue
		}
		if homes[entry], err = newHome(project, entry, built); err != nil {
			return nil, err
		}
		if entry.Go != nil && p.BuildTags == "" {
			p.BuildTags = entry.Go.BuildTags
		}
	}

	var errs []error
	repositories := map[*Table]*Repository{}
	for _, t := range tables {
		r, err := p.newRepository(t, homes[t.Sides[0].Entry], built.Models[t.Sides[0].Table])
		if err == nil {
			err = r.checkBinaryUUIDs(t, built)
		}
		if errs = append(errs, err); err == nil {
			p.Repositories, repositories[t] = append(p.Repositories, r), r
		}
	}
	for t, r := range repositories {
		r.Parent = repositories[t.Parent]
	}
	slices.SortFunc(p.Repositories, func(a, b *Repository) int { return strings.Compare(a.Member, b.Member) })
	taken, err := p.claimNames()
	if err := errors.Join(append(errs, err)...); err != nil {
		return nil, err
	}
	p.addQueries(queries, homes, taken)
	for _, r := range p.Repositories {
		r.nameFurtherKeys(taken)
	}
	p.nameCombined(taken)
	return p, nil
}

// checkDriver makes sure that under `driver: pgx`, all that is generated comes from entries for pgx.
func checkDriver(project *settings.Project, tables []*Table, queries []portable) error {
	if !project.ForPgx() {
		return nil
	}
	check := func(name string, entry *settings.Entry) error {
		if entry.Engine != syntax.PostgreSQL {
			return problem.At(project.Driver.Position, "driver is pgx, which serves only PostgreSQL, but %s is on %s (%s)", name, entry.Engine, entry.Position).
				Fix("remove the setting; a package without it runs on native pgx too")
		}
		if !entry.UsesPgx5() {
			return problem.At(project.Driver.Position, "driver is pgx, but sqlc does not generate pgx/v5 code for %s (%s)", name, entry.Position).
				Fix("set `sql_package: pgx/v5` under that entry's gen.go, or remove the setting")
		}
		return nil
	}
	for _, t := range tables {
		for _, side := range t.Sides {
			if err := check(side.FullName(), side.Entry); err != nil {
				return err
			}
		}
	}
	for _, q := range queries {
		for _, f := range q {
			if err := check(f.Name, f.Entry); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Package) addQueries(queries []portable, homes map[*settings.Entry]*home, taken map[string]bool) {
	planners := map[*settings.Entry]*queryPlanner{}
	for entry, h := range homes {
		planners[entry] = p.newQueryPlanner(h, taken)
	}
	for _, q := range queries {
		planners[q[0].Entry].add(q)
	}
}
