package vet

import (
	"slices"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/effect"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// randomVersion has SQL for a version like those that the runtime chooses. Each also serves as a default, for the server and for sqlc.
var randomVersion = map[syntax.Engine]string{
	syntax.PostgreSQL: "(1 + floor(random() * 1073741824))",
	syntax.MySQL:      "(FLOOR(1 + RAND() * 1073741824))",
	syntax.SQLite:     "(1 + (random() & 1073741823))",
}

// repeatsVersion reports whether an INSERT of known columns may give its row both the key and the version of an old one.
func repeatsVersion(w effect.Write, s *plan.Side) bool {
	return !givesNewKey(w, s) && varietyOf(s.Version, w, s) == syntax.MayRepeat
}

func givesNewKey(w effect.Write, s *plan.Side) bool {
	isUnique := func(c *schema.Column) bool { return varietyOf(c, w, s) == syntax.Unique }
	key := s.FreshKey()
	if key == nil {
		return len(s.Keys) == 0 && slices.ContainsFunc(s.Key, isUnique)
	}
	set, isGiven := assignmentOf(key, w, s)
	switch {
	case !isGiven, key.AutoIncrement && set.To.IsZero() && s.Engine() != syntax.PostgreSQL: // NULL asks for a number there.
		return true
	case set.Variety == syntax.Numbered:
		return slices.ContainsFunc(set.From.Texts, func(name string) bool { return namesNumbers(name, s) })
	}
	return isUnique(key)
}

// varietyOf returns that of the value which an INSERT gives a column.
func varietyOf(c *schema.Column, w effect.Write, s *plan.Side) syntax.Variety {
	if set, isGiven := assignmentOf(c, w, s); isGiven {
		return set.Variety
	}
	return c.DefaultVariety
}

func assignmentOf(c *schema.Column, w effect.Write, s *plan.Side) (_ effect.Assignment, isGiven bool) {
	for _, a := range w.Set {
		if a.In(s.Table) == c {
			return a, true
		}
	}
	return effect.Assignment{}, false
}
