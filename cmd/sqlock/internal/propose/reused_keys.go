package propose

import (
	"fmt"
	"slices"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/vet"
)

// withVersion returns a table's settings as init would leave them. No schema can show that a key never comes back.
func withVersion(options settings.Table, column string) *settings.Table {
	options.Version = settings.Word{Text: column, Position: options.Name.Position}
	if column != "" && options.ReusedKeys == nil {
		options.ReusedKeys = new(true)
	}
	return &options
}

// noteRefused names the queries and routines that generate will refuse because their tables now have reused_keys.
func (p *Proposal) noteRefused(sources []plan.Source, queries Queries) {
	for _, source := range sources {
		checker := vet.Checker{Catalog: source.Catalog, ReusingKeys: plan.ReusingKeysIn(source, p.versioned)}
		if len(checker.ReusingKeys) == 0 {
			continue
		}
		findings := checker.SchemaFindings()
		for _, file := range queries[source.Catalog] {
			own, _ := checker.Findings(file) // generate warns of what cannot be read.
			findings = append(findings, own...)
		}
		for _, finding := range findings {
			if !slices.Contains(p.ignored, finding.Error()) {
				p.ignored = append(p.ignored, finding.Error())
			}
		}
	}
}

// noteNarrow says why a column that is named like a lock counter has not become the version.
func (p *Proposal) noteNarrow(side *plan.Side) {
	for _, name := range lockNames {
		if c := side.Column(name); c != nil && c.Class == schema.Integer && !plan.HoldsRandomVersions(c) {
			p.narrow = append(p.narrow, fmt.Sprintf("%[1]s.%[2]s is too narrow to tell a row from one that had its key before. `sqlock init --version %[2]s %[1]s` says what to do.", side.FullName(), c.Name))
		}
	}
}
