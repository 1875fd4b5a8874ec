// Package vet finds hand-written queries that undo what the settings promise.
package vet

import (
	"slices"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/effect"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/query"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
)

// A Checker checks the queries of one sql entry.
type Checker struct {
	Catalog *schema.Catalog
	// Settings has the settings of each table in the catalog that is opted in.
	Settings plan.TableSettings
	// ReusingKeys has those of them that have `reused_keys: true`.
	ReusingKeys map[*schema.Table]*plan.Side
}

// Findings returns what is wrong with a file's queries, each thing once, and why any could not be read.
func (c Checker) Findings(file *source.File) (findings, unread []error) {
	queries, unread := query.Read(c.Catalog.Engine, file)
	sources := c.keySources()
	for _, q := range queries {
		writes, err := effect.Writes(c.Catalog.Engine, file, q.Start(), q.End())
		if err != nil {
			unread = append(unread, err)
		}
		deletions, _ := effect.Deletions(c.Catalog.Engine, file, q.Start(), q.End()) // Reading its writes has given the same error.
		writes, deletions = effect.WithTablesBehind(c.Catalog, writes), effect.WithTablesBehind(c.Catalog, deletions)
		own := append(c.checkParents(q, writes, deletions), c.checkDecimalTexts(q, len(writes) > 0))
		own = append(own, c.checkReusedKeys(q, slices.Concat(writes, deletions), sources)...)
		for _, w := range writes {
			t := c.Catalog.Table(w.Schema, w.Table)
			if t != nil {
				own = append(own, write{w, q, t}.checkDecimals())
			}
			if c.Settings[t] != nil {
				own = append(own, write{w, q, t}.findings(c.Settings[t])...)
			}
		}
		seen := map[string]bool{}
		for _, finding := range own {
			if finding != nil && !seen[finding.Error()] {
				seen[finding.Error()], findings = true, append(findings, finding)
			}
		}
	}
	return findings, unread
}

type write struct {
	effect.Write
	query *query.Query
	table *schema.Table
}

func (w write) findings(options *settings.Table) (findings []error) {
	// A query annotated as versioned is exempt, because it is only the source from which the variant is derived.
	exempt := w.query.Has(query.Versioned) || w.query.Has(query.IgnoreVersion) || options.Modify.Text == settings.ModifyLock
	if version := w.table.Column(options.Version.Text); version != nil && !exempt {
		findings = append(findings, w.checkVersion(version))
	}
	for _, counter := range options.Counters {
		if c := w.table.Column(counter.Column.Text); c != nil && !w.query.Has(query.IgnoreBounds) {
			findings = append(findings, w.checkBounds(c, counter))
		}
	}
	return findings
}

func (w write) at() problem.Position { return w.query.File.At(w.query.Start()) }

func (w write) checkVersion(version *schema.Column) error {
	if !w.Updates || !slices.ContainsFunc(w.Set, func(a effect.Assignment) bool { return a.In(w.table) != nil }) {
		return nil
	}
	old, next := version.Name, effect.Column(version.Name).Minus(effect.Constant(-1))
	// NULL + 1 is NULL, and a comparison leaves such rows out.
	skipsNull := version.NotNull || slices.ContainsFunc(w.Guards, func(guard effect.Sum) bool { return guard.Reads(version.Name) })
	for _, a := range w.Set {
		if a.In(w.table) == version && !w.Inserts && (skipsNull || a.To.NullSafe) && effect.AtLeast(a.To, next, w.Guards) {
			return nil
		}
	}
	if !version.NotNull {
		old = "COALESCE(" + old + ", 0)"
	}
	return problem.At(w.at(), "%s writes %s without raising %s, so another writer can overwrite it unawares", w.query.Name, w.table.FullName(), version.Name).
		Fix("set %s = %s + 1; if it is meant, add `-- sqlock: %s`", version.Name, old, query.IgnoreVersion)
}

func (w write) checkBounds(c *schema.Column, counter settings.Counter) error {
	lowest, highest := wholeNumber(counter.Min), wholeNumber(counter.Max)
	// The old value is within the bounds.
	guards, old := slices.Clone(w.Guards), effect.Column(c.Name)
	if lowest != nil && !w.Inserts {
		guards = append(guards, old.Minus(effect.Constant(*lowest)))
	}
	if highest != nil && !w.Inserts {
		guards = append(guards, effect.Constant(*highest).Minus(old))
	}
	serverKeepsMin := c.Unsigned && lowest != nil && *lowest <= 0
	passes := func(side string, bound int64) error {
		return problem.At(w.at(), "%s can take %s.%s %s %d", w.query.Name, w.table.FullName(), c.Name, side, bound).
			Fix("check the new value in WHERE, or use the repository; if it is meant, add `-- sqlock: %s`", query.IgnoreBounds)
	}
	for _, a := range w.Set {
		switch {
		case a.In(w.table) != c:
		case lowest != nil && !serverKeepsMin && !effect.AtLeast(a.To, effect.Constant(*lowest), guards):
			return passes("below its min of", *lowest)
		case highest != nil && !effect.AtMost(a.To, effect.Constant(*highest), guards):
			return passes("above its max of", *highest)
		}
	}
	return nil
}

// wholeNumber returns a bound that is an integer. It returns nil for any other bound,
// which the sums of package effect cannot express.
func wholeNumber(bound settings.Bound) *int64 {
	if bound.Number == nil || !bound.Number.IsInt() || !bound.Number.Num().IsInt64() {
		return nil
	}
	return new(bound.Number.Num().Int64())
}

func (w write) checkDecimals() error {
	for _, a := range w.Set {
		if c := a.In(w.table); a.UsesBareParam && c != nil && c.Class == schema.Decimal {
			return problem.At(w.at(), "%s computes %s.%s from a parameter, which arrives as text, so MySQL and MariaDB may work in floats and lose digits", w.query.Name, w.table.FullName(), c.Name).
				Fix("write the parameter as CAST(sqlc.arg(name) AS DECIMAL(%d, %d)), or make the column a counter and use the repository", c.Precision, c.Scale)
		}
	}
	return nil
}
