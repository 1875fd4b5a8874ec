package schema

import (
	"cmp"
	"slices"
)

var (
	catalogViews = []string{"pg_constraint", "pg_indexes", "pg_index", "pg_class", "pg_attribute", "information_schema"}
	// guardTwists are the words with which a guard may mean something other than "it is there".
	guardTwists = []string{"NOT", "OR", "<>", "!=", "HAVING", "EXCEPT", "UNION", "FALSE", "LIKE", "ILIKE", "~"}
	// guardDetails are the catalog's columns that say how something is defined, which the replay does not compare.
	guardDetails = []string{
		"conkey", "condeferrable", "condeferred", "convalidated", "indkey", "indnatts", "indnkeyatts", "indisunique", "indisvalid",
		"indpred", "attnotnull", "ordinal_position",
	}
)

// outcomeOfGuard trusts only a guard that looks in the catalog for what its body adds or drops, and for nothing else.
func (p postgres) outcomeOfGuard(s step, changes []change) outcome {
	if !s.guardHas(catalogViews...) || s.guardHas(guardTwists...) || s.guardHas(guardDetails...) {
		return unknown
	}
	quoted := s.quoted()
	for _, c := range changes {
		ofTable := slices.Contains(quoted, c.table.Name)
		named := slices.Contains(quoted, c.name) && (ofTable || !c.column)
		anyPrimary := c.primary && ofTable && (s.guardHas("indisprimary", "'p'", "'PRIMARY KEY'"))
		switch {
		case c.drops == s.ifAbsent, !named && !anyPrimary, !c.explains(quoted):
		case named && !ofTable && p.namedElsewhere(c), ofTable && p.hasNamesake(c.table) && !slices.Contains(quoted, schemaOf(c.table)):
			return unknown
		case c.present != c.drops && !c.foreign:
			// A body that replaces what is there already was written for a guard that does not find it.
			if s.ifAbsent && slices.ContainsFunc(changes, func(other change) bool { return other.drops }) {
				return unknown
			}
			return skipped
		case c.foreign && len(changes) > 1: // It may be there under a name that the server made up.
			return unknown
		default:
			return runs
		}
	}
	return unknown
}

// explains reports whether each of a guard's strings is the name, table, schema or kind of what c changes.
func (c change) explains(quoted []string) bool {
	kinds := []string{"u", "f", "c", "x", "UNIQUE", "FOREIGN KEY", "CHECK"}
	if c.primary {
		kinds = []string{"p", "PRIMARY KEY"}
	}
	own := append(kinds, c.name, c.table.Name, schemaOf(c.table), "r", "i") // The last two are pg_class's kinds for a table and an index.
	return !slices.ContainsFunc(quoted, func(text string) bool { return !slices.Contains(own, text) })
}

func schemaOf(t *Table) string { return cmp.Or(t.Schema, t.home, "public") }

// hasNamesake reports whether a guard that asks only for a table's name could find one in another schema.
func (p postgres) hasNamesake(t *Table) bool {
	for _, other := range p.tables {
		if other != t && other.Name == t.Name {
			return true
		}
	}
	return false
}

// namedElsewhere reports whether a guard that asks only for a name could find it on another table.
func (p postgres) namedElsewhere(c change) bool {
	for _, t := range p.tables {
		if t != c.table && (t.hasCheck(c.name) || slices.ContainsFunc(t.Indexes, func(i *Index) bool { return i.Name == c.name })) {
			return true
		}
	}
	return false
}
