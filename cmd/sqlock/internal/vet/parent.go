package vet

import (
	"slices"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/effect"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/query"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
)

// checkParents finds the tables that a query writes or deletes from without writing their parents.
// An update of a parent that leaves its version alone is a finding of its own.
func (c Checker) checkParents(q *query.Query, writes, deletions []effect.Write) (findings []error) {
	if q.Has(query.IgnoreVersion) {
		return nil
	}
	var written []*schema.Table
	for _, w := range writes {
		t := c.Catalog.Table(w.Schema, w.Table)
		setsOwn := slices.ContainsFunc(w.Set, func(a effect.Assignment) bool { return t != nil && a.In(t) != nil })
		if w.Inserts || setsOwn {
			written = append(written, t)
		}
	}
	for _, from := range deletions {
		written = append(written, c.Catalog.Table(from.Schema, from.Table))
	}
	for _, t := range written {
		options := c.Settings[t]
		if options == nil || options.Parent == nil {
			continue
		}
		for _, parent := range c.Catalog.Match(options.Parent.Table.Text) {
			if !slices.Contains(written, parent) {
				findings = append(findings, problem.At(q.File.At(q.Start()), "%s writes %s without raising the version of its parent %s, so an edit of the parent can miss it", q.Name, t.FullName(), parent.FullName()).
					Fix("use the repository; or Patch the parent first, in the same transaction, and add `-- sqlock: %s`", query.IgnoreVersion))
			}
		}
	}
	return findings
}
