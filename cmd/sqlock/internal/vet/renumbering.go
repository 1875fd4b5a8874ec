package vet

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/query"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// checkRenumbering finds a query after which the server may give out a fresh key's numbers again.
func (c Checker) checkRenumbering(q *query.Query) error {
	if !restartsNumbers(c.Catalog.Engine, q) {
		return nil
	}
	// A table or a sequence may be named in a string, as for setval.
	names := word.FindAllString(q.File.Text[q.Start():q.End()], -1)
	reachesAny := hasWord(q, "CASCADE") || hasWord(q, "sqlite_sequence") && !hasWord(q, "WHERE")
	for _, t := range c.Catalog.Tables() {
		s := c.ReusingKeys[t]
		if s == nil || !isNumbered(s) {
			continue
		}
		isMeant := func(name string) bool {
			return strings.EqualFold(name, t.Name) || c.Catalog.IsNumberedBy(s.FreshKey(), name)
		}
		if reachesAny || slices.ContainsFunc(names, isMeant) {
			return problem.At(q.File.At(q.Start()), "%s can have the server number the rows of %s anew, so a stale write can match one of them", q.Name, s.FullName()).
				Fix("leave the numbers alone, and empty a table with DELETE; if it is meant, add `-- sqlock: %s`", query.IgnoreReusedKeys)
		}
	}
	return nil
}

var word = regexp.MustCompile(`[\pL\pN_]+`)

func isNumbered(s *plan.Side) bool { return s.FreshKey() != nil && s.FreshKey().IsNumbered() }

func restartsNumbers(engine syntax.Engine, q *query.Query) bool {
	first := q.Code[0]
	switch engine {
	case syntax.MySQL:
		return first.Is("TRUNCATE") || first.Is("ALTER") && hasWord(q, "AUTO_INCREMENT")
	case syntax.SQLite:
		return !first.Is("SELECT") && hasWord(q, "sqlite_sequence")
	default:
		return hasWord(q, "setval") || (first.Is("TRUNCATE") || first.Is("ALTER")) && hasWord(q, "RESTART")
	}
}

func hasWord(q *query.Query, word string) bool {
	return slices.ContainsFunc(q.Code, func(t syntax.Token) bool { return t.Is(word) })
}
