package generate

import (
	"errors"
	"slices"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/vet"
)

// Vet returns what is wrong with the project's claims and queries.
func (p *Project) Vet() error {
	tables, err := plan.Tables(p.Project, p.Sources)
	if err != nil {
		return err
	}
	findings, unread := p.vetQueries()
	return errors.Join(slices.Concat(plan.Warnings(tables), unread, findings)...)
}

// vetQueries returns the queries that can store a wrong value, and those that it cannot read.
func (p *Project) vetQueries() (findings, unread []error) {
	for i, unit := range p.Units {
		catalog := p.Catalog(unit)
		checker := vet.Checker{Catalog: catalog, Settings: plan.SettingsIn(catalog, p.Tables), ReusingKeys: plan.ReusingKeysIn(p.Sources[i], p.Tables)}
		findings = append(findings, checker.SchemaFindings()...)
		for _, path := range unit.Queries {
			file, err := source.ReadSQL(path)
			if err != nil {
				unread = append(unread, err)
				continue
			}
			found, skipped := checker.Findings(file)
			findings, unread = append(findings, found...), append(unread, skipped...)
		}
	}
	return distinct(findings), distinct(unread)
}

// distinct leaves out the repeats that come from a file that several entries read.
func distinct(errs []error) []error {
	seen := map[string]bool{}
	return slices.DeleteFunc(errs, func(err error) bool {
		repeated := seen[err.Error()]
		seen[err.Error()] = true
		return repeated
	})
}
