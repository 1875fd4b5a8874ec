// Package check finds races in a project's Go code, by reading it together with its queries.
//
// A false alarm costs more than a miss. So wherever it cannot tell what a value is, or whether a lock is held, it reports nothing.
package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
)

// Run returns the findings in the packages that patterns name, sorted by file and line.
// If only some packages could not be read, it returns the others' findings together with an error. Otherwise they are nil.
func Run(ctx context.Context, config *settings.Project, sources []plan.Source, patterns []string) ([]Finding, error) {
	p := newProject(config, sources)
	go p.parseQueries() // This runs while the go command loads the packages.
	loaded, passedOver, err := load(ctx, patterns)
	if err != nil {
		return nil, err
	}
	checker := newProgramChecker(ctx, p, loaded)
	findings := checker.checkAll()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	slices.SortStableFunc(findings, compareFindings)
	findings = slices.CompactFunc(findings, func(a, b Finding) bool { return compareFindings(a, b) == 0 })
	if passedOver = errors.Join(passedOver, checker.faults); passedOver != nil {
		return findings, p.explain(passedOver)
	}
	return findings, nil
}

// explain adds the likely cause to an error from loading the packages.
func (p *project) explain(err error) error {
	for _, path := range p.queryPackages {
		if len(p.queries[path]) == 0 && strings.Contains(err.Error(), path) {
			return fmt.Errorf("%w\n%s has no code from sqlc yet; run sqlc, or `sqlock generate`, first", err, path)
		}
	}
	return err
}
