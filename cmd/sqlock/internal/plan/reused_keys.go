package plan

import (
	"slices"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/effect"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// randomVersionBits is the narrowest column that holds the versions at which the runtime starts a row with a reused key.
const randomVersionBits = 32

// checkReusedKeys refuses a version that cannot tell a row from the one that had its key before.
func (s *Side) checkReusedKeys(options *settings.Table) error {
	at := options.Name.Position
	switch {
	case s.Version == nil && options.ReusesKeys():
		return problem.At(at, "%s has no version, so reused_keys has no use", s.FullName()).Fix("set `version: COLUMN`, or remove the setting")
	case s.Version == nil:
	case s.RepeatsNumbers():
		return problem.At(at, "SQLite gives the key of a deleted row of %s to a new one, whose version starts again, so a stale write could overwrite that row", s.Name).
			Fix("declare the key as INTEGER PRIMARY KEY AUTOINCREMENT, set soft_delete, or do without a version, which Modify does not need")
	case options.ReusesKeys() && s.Version.Bits < randomVersionBits:
		return problem.At(at, "%s.%s is %s, which has too few versions to tell a row from the one that had its key before", s.FullName(), s.Version.Name, s.Version.SQL).
			Fix("make it an integer or a bigint; if no key is ever used again, write `{version: %s, reused_keys: false}` in the settings", s.Version.Name)
	}
	return nil
}

// RepeatsNumbers reports whether the engine itself can give a new row the key of one that was deleted.
func (s *Side) RepeatsNumbers() bool {
	return s.Engine() == syntax.SQLite && s.SoftDelete == nil && slices.ContainsFunc(s.Key, s.ReusesIDs)
}

// WarnOfReusedKeys names the versioned tables whose keys the program chooses, unless their settings say whether one can come back.
func WarnOfReusedKeys(tables []*Table) []error {
	var names []string
	var first problem.Position
	for _, t := range slices.Backward(tables) {
		if t.Settings.ReusedKeys == nil && slices.ContainsFunc(t.Sides, (*Side).invitesReuse) {
			names, first = append(names, t.Settings.Name.Text), t.Settings.Name.Position
		}
	}
	if names == nil {
		return nil
	}
	slices.Reverse(names)
	return []error{problem.At(first, "if a new row gets an old one's key, its version starts again, and a stale write can match it in: %s", problem.OneOf(names)).
		Fix("give each table `reused_keys: true`, which starts its rows at a random version, or `reused_keys: false` if no key is ever used again")}
}

func (s *Side) invitesReuse() bool {
	isServers := func(c *schema.Column) bool { return isNewEachTime(c) && !s.Refers(c) }
	keyComesBack := s.SoftDelete == nil && !slices.ContainsFunc(s.Key, isServers)
	return s.Version != nil && (keyComesBack || len(s.Keys) > 0)
}

// isNewEachTime reports whether the server gives a column a value that no row has had, if an INSERT leaves it out.
func isNewEachTime(c *schema.Column) bool {
	return c.AutoIncrement || c.Class == schema.UUID && c.DefaultIsComputed
}

// RestartsVersion reports whether a write adds a row that may have an old one's key, at a version that the old one may have had.
func RestartsVersion(w effect.Write, t *schema.Table, options *settings.Table) bool {
	version := t.Column(options.Version.Text)
	if !w.Inserts || version == nil {
		return false
	}
	given := map[*schema.Column]effect.Sum{}
	for _, a := range w.Set {
		given[a.In(t)] = a.To
	}
	if to, isGiven := given[version]; isGiven && !to.IsConstant() || !isGiven && version.DefaultIsComputed {
		return false
	}
	key := t.Key()
	if len(options.Key) > 0 {
		key = nil
		for _, name := range options.Key {
			key = append(key, t.Column(name.Text))
		}
	}
	return len(options.Keys) > 0 || !slices.ContainsFunc(key, func(c *schema.Column) bool {
		_, isGiven := given[c]
		return c != nil && !isGiven && isNewEachTime(c)
	})
}
