package schema

import "slices"

// An Index is an index, or the one behind a key.
type Index struct {
	Name string
	// Columns has nil for an expression.
	Columns         []*Column
	Primary, Unique bool
	// Partial and Deferrable are PostgreSQL's.
	Partial, Deferrable bool
	Unmarked            Unmarked
	// Lowered has the column of each part that is lower(column), on PostgreSQL.
	Lowered []*Column
	// Text is the statement that made it, on SQLite.
	Text string
	// Prefix is set if a MySQL index has only the start of a column, and Descending
	// has the positions that it sorts downwards.
	Prefix     bool
	Descending []int
	// Unsure is set if MySQL and MariaDB do not both have it under this name.
	Unsure bool

	// On MySQL, an implicit index was made for a foreign key, and an unordered one is FULLTEXT or SPATIAL.
	implicit, unordered, invisible bool
	prefixed                       []*Column

	// On PostgreSQL, constraint is set if the index belongs to one.
	constraint bool
	// uses has the columns in its expressions, INCLUDE and WHERE, and labels the words for a name that the server makes up.
	uses   []*Column
	labels []string
	// parent is the partitioned table's index that it is a part of.
	parent *Index
}

// CanBeForced reports whether FORCE INDEX can name the index on any server. One that was made
// for a foreign key cannot, since the server drops it as soon as another will do.
func (i *Index) CanBeForced() bool { return !i.Unsure && !i.invisible && !i.implicit && !i.unordered }

// IsKey reports whether the index tells all rows apart by plain columns.
func (i *Index) IsKey() bool {
	return i.Unique && !i.Partial && len(i.Columns) > 0 && !slices.Contains(i.Columns, nil)
}

// IsLoweredKeyWithin reports whether each part is one of these columns or lower() of one, and at least one is the latter.
func (i *Index) IsLoweredKeyWithin(columns []*Column) bool {
	plain := slices.DeleteFunc(slices.Clone(i.Columns), func(c *Column) bool { return c == nil })
	parts := slices.Concat(plain, i.Lowered)
	return len(i.Lowered) > 0 && len(parts) == len(i.Columns) && !slices.ContainsFunc(parts, func(c *Column) bool { return !slices.Contains(columns, c) })
}

// Excludes reports whether the index belongs to an exclusion constraint.
func (i *Index) Excludes() bool { return i.constraint && !i.Unique }

// IsAbout reports whether each of the index's parts is a column that passes a test, or an expression that may use one.
func (i *Index) IsAbout(passes func(*Column) bool) bool {
	usesOne := len(i.uses) == 0 || slices.ContainsFunc(i.uses, func(c *Column) bool { return c != nil && passes(c) })
	return !slices.ContainsFunc(i.Columns, func(c *Column) bool { return c == nil && !usesOne || c != nil && !passes(c) })
}

// Uses reports whether a column in the index, in its expressions or in its condition passes a test.
func (i *Index) Uses(passes func(*Column) bool) bool {
	return slices.ContainsFunc(slices.Concat(i.Columns, i.uses), func(c *Column) bool { return c != nil && passes(c) })
}
