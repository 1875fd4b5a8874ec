package generate

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/sqlc"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/variant"
)

// deriveVariants fills in a unit's variants, and adds their files to wanted.
func (p *Project) deriveVariants(unit *sqlc.Unit, wanted map[string][]byte) error {
	catalog := p.Catalog(unit)
	deriver := variant.Deriver{Catalog: catalog, Version: plan.SettingsIn(catalog, p.Tables).Version}
	var errs []error
	for _, path := range unit.Queries {
		file, err := source.ReadSQL(path)
		if err != nil {
			return err
		}
		derived, portable, err := deriver.Derive(file)
		if unit.Portable = append(unit.Portable, portable...); derived == nil {
			errs = append(errs, err)
			continue
		}
		if other, shared := wanted[derived.Path]; shared && string(other) != derived.Text {
			errs = append(errs, problem.At(derived.Variants[0].Origin, "two sql entries read this file, and its variants differ between them").Fix("give each engine its own query files"))
		}
		unit.Variants, wanted[derived.Path] = append(unit.Variants, derived), []byte(derived.Text)
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if len(unit.Portable) > 0 && p.Out.Text == "" {
		return problem.At(unit.Portable[0].Origin, "%s is portable, but the settings give it no package to go in", unit.Portable[0].Name).
			Fix("add `out: FOLDER` under options.sqlock")
	}
	return p.checkListed(unit)
}

// checkListed makes sure that stock sqlc will read the variants, and miss no file.
func (p *Project) checkListed(unit *sqlc.Unit) error {
	var errs []error
	for _, file := range unit.Variants {
		if !slices.ContainsFunc(unit.Entry.Queries, func(path settings.Word) bool { return Covers(path.Text, file.Path) }) {
			relative, _ := filepath.Rel(filepath.Dir(p.File), file.Path)
			errs = append(errs, problem.At(unit.Entry.Queries[0].Position, "queries does not include %s, so sqlc would not see the variants", filepath.ToSlash(relative)).
				Fix("add %q to the queries list, or name its folder", filepath.ToSlash(relative)))
		}
	}
	for _, path := range unit.Entry.Queries {
		written := slices.ContainsFunc(unit.Variants, func(file *variant.File) bool { return file.Path == path.Text })
		if strings.HasSuffix(path.Text, variant.Suffix) && !source.IsPattern(path.Text) && !written && !slices.Contains(unit.Queries, path.Text) {
			errs = append(errs, problem.At(path.Position, "queries lists %s, but no query is annotated for it", filepath.Base(path.Text)).
				Fix("take it out of the list, since sqlc fails on a missing file"))
		}
	}
	return errors.Join(errs...)
}

// Covers reports whether one of sqlc's paths stands for a file, once that exists.
func Covers(path, file string) bool {
	return slices.ContainsFunc([]string{file, filepath.Dir(file)}, func(name string) bool {
		matched, _ := filepath.Match(path, name)
		return matched || path == name
	})
}
