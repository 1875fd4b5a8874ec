package generate

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/output"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/render"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/sqlc"
)

// Generate brings the project's generated files up to date. After an error they
// are as they were.
func (p *Project) Generate(ctx context.Context, command sqlc.Command) error {
	changes, err := p.Changes(ctx, command)
	if err != nil {
		return err
	}
	return output.Apply(changes)
}

// Changes returns what Generate would change, and changes nothing.
func (p *Project) Changes(ctx context.Context, command sqlc.Command) ([]output.Change, error) {
	tables, err := plan.Tables(p.Project, p.Sources)
	if err != nil {
		return nil, err
	}
	p.Warnings = append(plan.Warnings(tables), plan.WarnOfReusedKeys(tables)...)
	wanted := map[string][]byte{}
	var errs []error
	for _, unit := range p.Units {
		errs = append(errs, checkOrder(unit, tables), p.deriveVariants(unit, wanted))
		for _, t := range tables {
			if first := t.Sides[0]; first.Entry == unit.Entry {
				unit.Models = append(unit.Models, first.Table)
			}
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}

	built, err := command.Build(ctx, p.Project, p.Units)
	if err != nil {
		for _, unit := range p.Units {
			err = errors.Join(err, misorder(unit, "that may be the cause"))
		}
		return nil, err
	}
	for _, unit := range p.Units {
		if err := built.CheckOnSQLite(unit, p.Catalog(unit)); err != nil {
			return nil, err
		}
	}
	// sqlc has accepted the queries. If one cannot be vetted, that sqlc is the user's own, and knows more syntax.
	findings, unread := p.vetQueries()
	if p.Warnings = append(p.Warnings, unread...); len(findings) > 0 {
		return nil, errors.Join(findings...)
	}
	if !p.LeavesSqlcFiles {
		maps.Copy(wanted, built.Files)
	} else if len(tables) > 0 || len(built.Queries) > 0 {
		warnings, err := built.FollowOwnFiles(p.Units)
		if p.Warnings = append(p.Warnings, warnings...); err != nil {
			return nil, err
		}
	}
	if len(tables) > 0 || len(built.Queries) > 0 {
		if err := p.addRepositories(ctx, tables, built, wanted); err != nil {
			return nil, err
		}
	}
	changes, err := output.Changes(wanted, p.earlierOutput())
	if err != nil || p.LeavesSqlcFiles || !slices.ContainsFunc(p.Entries, sqlc.HasOtherOutput) {
		return changes, err
	}
	other, err := command.OtherOutput(ctx, p.Project, p.Units, wanted)
	return append(changes, output.Overwrites(other)...), err
}

func (p *Project) addRepositories(ctx context.Context, tables []*plan.Table, built *sqlc.Result, wanted map[string][]byte) error {
	pkg, err := plan.NewPackage(p.Project, p.Sources, tables, built)
	if err != nil {
		return err
	}
	warnings, err := pkg.CheckOverrides(ctx, filepath.Dir(p.File))
	if err != nil {
		return err
	}
	p.Warnings = append(p.Warnings, warnings...)
	for _, r := range pkg.Repositories {
		p.Warnings = append(p.Warnings, r.Warnings...)
	}
	files, err := render.Package(pkg)
	for name, text := range files {
		wanted[filepath.Join(p.Out.Text, name)] = text
	}
	return err
}

// earlierOutput lists the files that an earlier run may have written.
func (p *Project) earlierOutput() []string {
	paths := slices.Clone(p.oldVariants)
	folders := []string{p.Out.Text}
	for _, entry := range p.Entries {
		if entry.Go != nil && !p.LeavesSqlcFiles {
			folders = append(folders, entry.Go.Out)
		}
	}
	for _, folder := range folders {
		entries, _ := os.ReadDir(folder) // It need not exist yet.
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), ".go") {
				paths = append(paths, filepath.Join(folder, entry.Name()))
			}
		}
	}
	return paths
}
