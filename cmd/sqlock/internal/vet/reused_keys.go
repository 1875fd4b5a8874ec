package vet

import (
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/effect"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/query"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
)

const (
	repeatedVersion = "%s does not start its row of %s at a random %s, so a stale write can match a new row that has an old one's key"
	unlessMeant     = "if no key is ever used again, set `reused_keys: false` on the table; if it is meant, add `-- sqlock: " + query.IgnoreReusedKeys + "`"
)

// checkReusedKeys finds the ways in which a query lets a stale write match a new row that has an old one's key.
func (c Checker) checkReusedKeys(q *query.Query, writes []effect.Write, sources keySources) (findings []error) {
	if len(c.ReusingKeys) == 0 || q.Has(query.IgnoreReusedKeys) {
		return nil
	}
	for _, w := range writes {
		t := c.Catalog.Table(w.Schema, w.Table)
		if moved := sources.movedBy(w, t); moved != nil {
			findings = append(findings, problem.At(q.File.At(q.Start()), movedKey, q.Name, moved.FullName()).
				Fix("leave the key out of SET; to move a row, delete it and use the repository's Insert; %s", unlessMeant))
		} else if s := c.ReusingKeys[t]; s != nil {
			findings = append(findings, checkStaleMatch(q, w, s))
		}
	}
	return append(findings, c.checkRenumbering(q.Code, q.File.At(q.Start()), q.Name))
}

func checkStaleMatch(q *query.Query, w effect.Write, s *plan.Side) error {
	at := q.File.At(q.Start())
	switch {
	case w.Inserts && w.CopiesRows:
		return problem.At(at, "%s names no columns, so it may not start its rows of %s at a random %s, and a stale write could match one", q.Name, s.FullName(), s.Version.Name).
			Fix("name the columns that it inserts; %s", unlessMeant)
	case w.Inserts && repeatsVersion(w, s):
		return problem.At(at, repeatedVersion, q.Name, s.FullName(), s.Version.Name).
			Fix("use the repository's Insert or InsertMany, or give %s the value or the default %s; %s", s.Version.Name, randomVersion[s.Engine()], unlessMeant)
	case w.Inserts: // The rest is about rows that exist.
	case q.Has(query.Versioned) && !pinsKey(w, s):
		key := strings.Join(schema.Names(s.Key), " and ")
		return problem.At(at, "%s does not find its row of %s by %s, so its version can match another row that has taken the old one's place", q.Name, s.FullName(), key).
			Fix("require %s to equal a parameter in WHERE; %s", key, unlessMeant)
	}
	return nil
}

// pinsKey reports whether a write goes by the table's own key. No other tells apart two rows that share a version,
// as do those with a fresh key, and those that are older than the setting.
func pinsKey(w effect.Write, s *plan.Side) bool {
	isOpen := func(c *schema.Column) bool { return !w.Pins(c.Name) }
	return !slices.ContainsFunc(s.Key, isOpen) || s.FreshKey() != nil && !isOpen(s.FreshKey())
}
