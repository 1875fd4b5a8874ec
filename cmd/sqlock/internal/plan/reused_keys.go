package plan

import (
	"slices"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// HoldsRandomVersions reports whether an integer column holds the versions at which the runtime starts a row with a reused key.
func HoldsRandomVersions(c *schema.Column) bool { return c.Bits >= 32 }

// FreshKey returns the part of the key that the server fills with a value which no row has had, if an INSERT leaves it out.
// It returns nil if there is none, or if a further key can name the row too.
func (s *Side) FreshKey() *schema.Column {
	for _, c := range s.Key {
		isFresh := c.DefaultVariety == syntax.Unique || c.IsNumbered() && !c.Cycles() && !s.isPlainRowID(c)
		if isFresh && !s.Refers(c) && len(s.Keys) == 0 {
			return c
		}
	}
	return nil
}

func (s *Side) isPlainRowID(c *schema.Column) bool {
	return s.Engine() == syntax.SQLite && s.IsPlainRowID(c)
}

// checkReusedKeys refuses a version that cannot tell a row from the one that had its key before.
func (s *Side) checkReusedKeys(options *settings.Table) error {
	at := options.Name.Position
	isNumberedAgain := func(c *schema.Column) bool { return s.isPlainRowID(c) && !s.Refers(c) }
	switch {
	case s.Version == nil && options.ReusesKeys():
		return problem.At(at, "%s has no version, so reused_keys has no use", s.FullName()).Fix("set `version: COLUMN`, or remove the setting")
	case s.Version == nil:
	case options.ReusedKeys == nil && slices.ContainsFunc(s.Key, isNumberedAgain):
		return problem.At(at, "SQLite gives the key of a deleted row of %s to a new one, whose version starts again, so a stale write could overwrite that row", s.Name).
			Fix("set `reused_keys: true`, or declare the key as INTEGER PRIMARY KEY AUTOINCREMENT")
	case options.ReusesKeys() && !HoldsRandomVersions(s.Version):
		return problem.At(at, "%s.%s is %s, which has too few versions to tell a row from the one that had its key before", s.FullName(), s.Version.Name, s.Version.SQL).
			Fix("make it an integer or a bigint; if no key is ever used again, write `{version: %s, reused_keys: false}` in the settings", s.Version.Name)
	}
	return nil
}

// ReusingKeysIn returns those of a source's tables that have `reused_keys: true`, and whose settings are right.
func ReusingKeysIn(source Source, tables []*settings.Table) map[*schema.Table]*Side {
	found := map[*schema.Table]*Side{}
	for t, options := range SettingsIn(source.Catalog, tables) {
		if side := (&Side{Source: source, Table: t}); options.ReusesKeys() && side.resolve(options) == nil {
			found[t] = side
		}
	}
	return found
}

// findFreshKey returns the field that is a fresh key on every engine, or nil.
func (r *Repository) findFreshKey(t *Table) *Field {
	for _, f := range r.Key {
		if slices.EqualFunc(t.Sides, f.Sides, func(s *Side, c *schema.Column) bool { return s.FreshKey() == c }) {
			return f
		}
	}
	return nil
}

// WarnOfReusedKeys names the versioned tables whose keys the program chooses, unless their settings say whether one can come back.
func WarnOfReusedKeys(tables []*Table) []error {
	keyCanComeBack := func(s *Side) bool { return s.Version != nil && s.FreshKey() == nil }
	silent := slices.DeleteFunc(slices.Clone(tables), func(t *Table) bool {
		return t.Settings.ReusedKeys != nil || !slices.ContainsFunc(t.Sides, keyCanComeBack)
	})
	if len(silent) == 0 {
		return nil
	}
	var names []string
	for _, t := range silent {
		names = append(names, t.Settings.Name.Text)
	}
	return []error{problem.At(silent[0].Settings.Name.Position, "a stale write can match a new row that has an old one's key, in %s", problem.OneOf(names)).
		Fix("give each table `reused_keys: true`, which starts its rows at a random version, or `reused_keys: false` if no key is ever used again")}
}
