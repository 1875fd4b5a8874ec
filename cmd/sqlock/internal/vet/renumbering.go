package vet

import (
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/query"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// checkRenumbering finds a statement after which the server may give out a fresh key's numbers again.
func (c Checker) checkRenumbering(code words, at problem.Position, name string) error {
	if code[0].Is("DO") { // Its body is one string.
		for _, body := range code {
			code = append(code, c.Catalog.Engine.Code(textOf(body))...)
		}
	}
	names, restarts := code.renumbered(c.Catalog.Engine)
	if !restarts {
		return nil
	}
	// If nothing that it names is known, as with a parameter, it may be any.
	reachesAny := !slices.ContainsFunc(names, c.Catalog.HasRelation)
	for _, t := range c.Catalog.Tables() {
		s := c.ReusingKeys[t]
		if s == nil || s.FreshKey() == nil || !s.FreshKey().IsNumbered() {
			continue
		}
		if reachesAny || code.has("CASCADE") && descendsFrom(t, names) || slices.ContainsFunc(names, func(name string) bool { return namesNumbers(name, s) }) {
			return problem.At(at, "%s may have the server number the rows of %s anew, so a stale write could match one of them", name, s.FullName()).
				Fix("leave the numbers alone, and empty a table with DELETE; if it is meant, add `-- sqlock: %s`", query.IgnoreReusedKeys)
		}
	}
	return nil
}

// descendsFrom reports whether foreign keys lead from a table to one of those that are named.
func descendsFrom(t *schema.Table, names []string) bool {
	reached := []*schema.Table{t}
	for i := 0; i < len(reached); i++ {
		for _, key := range reached[i].Constraints {
			if key.Parent != nil && !slices.Contains(reached, key.Parent) {
				reached = append(reached, key.Parent)
			}
		}
	}
	return slices.ContainsFunc(reached, func(parent *schema.Table) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, parent.Name) })
	})
}

// namesNumbers reports whether a name is that of a table with a fresh key, or of that key's sequence.
func namesNumbers(name string, s *plan.Side) bool {
	return strings.EqualFold(schema.BareName(name), s.Name) || s.Catalog.IsNumberedBy(s.FreshKey(), name)
}

type words []syntax.Token

func (code words) has(word string) bool {
	return slices.ContainsFunc(code, func(t syntax.Token) bool { return t.Is(word) })
}

func (code words) startsWith(word string) bool { return len(code) > 0 && code[0].Is(word) }

// renumbered reports whether code restarts numbers, and returns what may be the names of their tables or sequences.
func (code words) renumbered(engine syntax.Engine) (names []string, restarts bool) {
	var byName, byText bool
	switch engine {
	case syntax.MySQL: // TRUNCATE is also a function there.
		byName = code[0].Is("TRUNCATE") && !code[1:].startsWith("(") || code[0].Is("ALTER") && (code.has("AUTO_INCREMENT") || code.has("TRUNCATE"))
	case syntax.SQLite:
		byText = !code[0].Is("SELECT") && code.has("sqlite_sequence")
	default:
		byName, byText = (code.has("TRUNCATE") || code.has("ALTER")) && code.has("RESTART"), code.has("setval")
	}
	for _, t := range code {
		if text := textOf(t); text != "" && byText {
			names = append(names, text)
		} else if byName {
			names = append(names, t.Name())
		}
	}
	return names, byName || byText
}

// textOf returns what is in a string literal, or "" for any other token.
func textOf(t syntax.Token) string {
	if parts := strings.SplitN(t.Text, "$", 3); len(parts) == 3 && parts[0] == "" {
		return strings.TrimSuffix(parts[2], "$"+parts[1]+"$")
	}
	if len(t.Text) > 1 && t.Text[0] == '\'' {
		return strings.ReplaceAll(t.Text[1:len(t.Text)-1], "''", "'")
	}
	return ""
}
