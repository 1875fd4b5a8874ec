package vet

import (
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/effect"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/query"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

const unlessKeysStayGone = "if no key is ever used again, set `reused_keys: false` on the table; if it is meant, add `-- sqlock: " + query.IgnoreVersion + "`"

// checkReusedKeys finds the ways in which a query lets a stale write match a new row that has an old one's key.
func (c Checker) checkReusedKeys(q *query.Query, writes []effect.Write) (findings []error) {
	if q.Has(query.IgnoreVersion) {
		return nil
	}
	at := q.File.At(q.Start())
	var named []*plan.Side
	for _, w := range writes {
		s := c.ReusingKeys[c.Catalog.Table(w.Schema, w.Table)]
		switch named = append(named, s); {
		case s == nil:
		case w.Inserts && repeatsVersion(w, s):
			findings = append(findings, problem.At(at, "%s does not start its row of %s at a random %s, so a stale write can match a new row that has an old one's key", q.Name, s.FullName(), s.Version.Name).
				Fix("use the repository's Insert, or set %s to %s; %s", s.Version.Name, randomVersion[s.Engine()], unlessKeysStayGone))
		case !w.Inserts && changesFreshKey(w, s):
			findings = append(findings, problem.At(at, "%s changes %s.%s, so its row can get both the key and the version of an old one", q.Name, s.FullName(), s.FreshKey().Name).
				Fix("delete the row, and use the repository's Insert; %s", unlessKeysStayGone))
		}
	}
	if !q.Has(query.Versioned) {
		return findings
	}
	deleted, _ := effect.Deletions(c.Catalog.Engine, q.File, q.Start(), q.End()) // Reading its writes has given the same error.
	for _, from := range deleted {
		named = append(named, c.ReusingKeys[c.Catalog.Table(from.Schema, from.Table)])
	}
	for _, s := range named {
		// Rows with a fresh key all start at one version, so only that key tells them apart.
		if s != nil && s.FreshKey() != nil && !whereNames(q, s.FreshKey()) {
			findings = append(findings, problem.At(at, "%s does not find its row of %s by %s, so its version can match a new row that has taken an old one's place", q.Name, s.FullName(), s.FreshKey().Name).
				Fix("test %s in WHERE, or list the columns that it goes by under `keys`; %s", s.FreshKey().Name, unlessKeysStayGone))
		}
	}
	return findings
}

// randomVersion has SQL for a version like those that the runtime chooses.
var randomVersion = map[syntax.Engine]string{
	syntax.PostgreSQL: "1 + floor(random() * 1073741824)",
	syntax.MySQL:      "1 + FLOOR(RAND() * 1073741824)",
	syntax.SQLite:     "1 + (random() & 1073741823)",
}

// repeatsVersion reports whether an INSERT may give its row both the key and the version of an old one.
func repeatsVersion(w effect.Write, s *plan.Side) bool {
	isNew := func(c *schema.Column) bool {
		i := slices.IndexFunc(w.Set, func(a effect.Assignment) bool { return a.In(s.Table) == c })
		asksForNumber := i >= 0 && c.AutoIncrement && w.Set[i].To.IsZero() && s.Engine() != syntax.PostgreSQL
		if i < 0 || asksForNumber {
			return c.AutoIncrement || c.DefaultIsUnrepeated
		}
		return w.Set[i].IsUnrepeated
	}
	hasFreshKey := s.FreshKey() != nil && isNew(s.FreshKey())
	return !hasFreshKey && !isNew(s.Version)
}

func changesFreshKey(w effect.Write, s *plan.Side) bool {
	key := s.FreshKey()
	return key != nil && slices.ContainsFunc(w.Set, func(a effect.Assignment) bool {
		return a.In(s.Table) == key && !a.To.Minus(effect.Column(key.Name)).IsZero()
	})
}

// whereNames reports whether a column's name stands between a query's WHERE and its RETURNING.
func whereNames(q *query.Query, c *schema.Column) bool {
	inWhere := false
	for _, token := range q.Code {
		inWhere = (inWhere || token.Is("WHERE")) && !token.Is("RETURNING")
		if inWhere && strings.EqualFold(token.Name(), c.Name) {
			return true
		}
	}
	return false
}
