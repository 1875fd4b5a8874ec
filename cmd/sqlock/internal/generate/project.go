// Package generate runs the stages in order: settings, schema, variants, sqlc,
// plan and files.
package generate

import (
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/output"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/sqlc"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/variant"
)

// A Project is a configuration with its files found and its schemas replayed.
type Project struct {
	*settings.Project
	Units   []*sqlc.Unit
	Sources []plan.Source
	// Warnings are what Changes found that does not stop generation.
	Warnings []error
	// oldVariants are the files that an earlier run wrote among the queries.
	oldVariants []string
}

// Load reads the project that a configuration file describes.
func Load(config string) (*Project, error) {
	loaded, err := settings.Load(config)
	if err != nil {
		return nil, err
	}
	p := &Project{Project: loaded}
	var errs []error
	for _, entry := range p.Entries {
		errs = append(errs, p.loadEntry(entry))
	}
	return p, errors.Join(errs...)
}

func (p *Project) loadEntry(entry *settings.Entry) (err error) {
	unit := &sqlc.Unit{Entry: entry}
	p.Units = append(p.Units, unit)
	if unit.Schema, err = p.list(entry.Schema); err != nil {
		return err
	}
	if unit.Queries, err = p.list(entry.Queries); err != nil {
		return err
	}
	for _, path := range slices.Concat(unit.Schema, unit.Queries) {
		if err := source.CheckLineEnds(path, entry.Engine == syntax.PostgreSQL); err != nil {
			return err
		}
	}
	catalog, err := replay(entry.Engine, source.InMigrationOrder(unit.Schema))
	p.Sources = append(p.Sources, plan.Source{Entry: entry, Catalog: catalog, Queried: queriedBy(unit)})
	return err
}

func replay(engine syntax.Engine, paths []string) (_ *schema.Catalog, err error) {
	files := make([]*source.File, len(paths))
	for i, path := range paths {
		if files[i], err = source.ReadMigration(path); err != nil {
			return nil, err
		}
	}
	return schema.Replay(engine, files)
}

var word = regexp.MustCompile(`[\pL\d_]+`)

// queriedBy returns a Source's Queried.
func queriedBy(unit *sqlc.Unit) map[string]bool {
	if unit.Entry.Go == nil || !unit.Entry.Go.OmitUnusedStructs {
		return nil
	}
	words := map[string]bool{}
	for _, path := range unit.Queries {
		text, _ := source.ReadText(path) // One that cannot be read has been reported.
		for _, found := range word.FindAllString(strings.ToLower(string(text)), -1) {
			words[found] = true
		}
	}
	return words
}

// list returns the files that paths stand for, less those that sqlock generates.
func (p *Project) list(paths []settings.Word) (files []string, _ error) {
	for _, path := range paths {
		found, err := source.Expand(path.Text)
		if errors.Is(err, fs.ErrNotExist) && strings.HasSuffix(path.Text, variant.Suffix) {
			continue // It is yet to be written.
		}
		if err != nil {
			return nil, problem.At(path.Position, "%s cannot be listed: %v", problem.Path(path.Text), cause(err)).Fix("correct the path; it is relative to %s", filepath.Base(p.File))
		}
		for _, file := range found {
			if isOldVariants(file) {
				p.oldVariants = append(p.oldVariants, file)
			} else {
				files = append(files, file)
			}
		}
	}
	return files, nil
}

func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func isOldVariants(path string) bool {
	if !strings.HasSuffix(path, variant.Suffix) {
		return false
	}
	text, _ := source.ReadText(path) // One that cannot be read is reported as a query file.
	return output.IsOurs(text)
}

// Catalog returns a unit's schema.
func (p *Project) Catalog(unit *sqlc.Unit) *schema.Catalog {
	return p.Sources[slices.Index(p.Units, unit)].Catalog
}
