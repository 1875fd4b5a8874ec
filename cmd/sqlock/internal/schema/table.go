package schema

import (
	"math/big"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A Table is a table or a view.
type Table struct {
	// Schema is empty for the default one.
	Schema, Name    string
	Position        problem.Position
	Columns         []*Column
	Indexes         []*Index
	Constraints     []Constraint
	View, Partition bool
	// Behind has the tables that a write of this one also writes: that of a view of one table, or the parents of a partition or an heir.
	Behind []*Table
	shows  []shown
	// Storage is MySQL's ENGINE, if it was named.
	Storage string
	// Virtual, ResolvesConflicts and defersForeignKey are SQLite's. The second is as in support.Layout.
	Virtual, ResolvesConflicts, defersForeignKey bool
	// remembersIDs is set by SQLite's AUTOINCREMENT.
	remembersIDs bool
	// Miscompared is a DecimalText column that a CHECK compares as text, or nil.
	Miscompared *Column
	// quoted has the names that its DDL puts in double quotes, on SQLite.
	quoted []string
	// Doubt, if set, is why the table's keys may not be as they seem.
	Doubt *Doubt
	// Assumed is set if a DO block may have changed its keys, and is taken to have done what it says.
	Assumed bool

	// mayDefer is set if code that the replay cannot follow may have added a deferrable key.
	mayDefer bool
	// refuted is set if a statement names an index that this replay lacks, so the DDL is for the other of MySQL and MariaDB.
	refuted bool
	// Home is the schema that the search path put it in, if its name has none.
	Home     string
	children []*Table
	checks   []check
	// calling has the CHECKs that call a function which is not known to be harmless.
	calling     []callingCheck
	rowSecurity bool
}

// A Doubt is DDL that the replay cannot follow.
type Doubt struct {
	Position problem.Position
	Reason   string
}

// A Column is a column of a table.
type Column struct {
	Name string
	Type
	NotNull    bool
	HasDefault bool
	// DefaultIsComputed is set if the default is more than a literal.
	DefaultIsComputed bool
	DefaultVariety    syntax.Variety
	// Default is the default's SQL, on MySQL and SQLite.
	Default string
	// Constant is the default if that is a number or, as 0 or 1, a boolean.
	Constant *big.Rat
	// AutoIncrement is also set for PostgreSQL's serials and identities.
	AutoIncrement bool
	// Generated columns cannot be written: computed ones, and GENERATED ALWAYS identities.
	Generated bool
	OnUpdate  bool
	// Indirect is set if a DO block added the column, or an ALTER TABLE of the parent. sqlc follows neither.
	Indirect bool
	// LostNotNull is set if it can be NULL because a constraint was dropped by its name, which sqlc does not follow.
	LostNotNull bool
	// notNullName is the name that the DDL gave that constraint.
	notNullName string
	// Assumed is set if only a DO block added it, so that it may not exist.
	Assumed bool

	identity bool
	// sequences are those that its default takes numbers from, on PostgreSQL.
	sequences []*sequence
	// sources are the columns that it is generated from, on PostgreSQL.
	sources []*Column
}

// FullName is the name with its schema, unless that is the default one.
func (t *Table) FullName() string {
	if t.Schema == "" {
		return t.Name
	}
	return t.Schema + "." + t.Name
}

// Quoted is the table's name as SQL has it.
func (t *Table) Quoted(engine syntax.Engine) string {
	if t.Schema == "" {
		return engine.Quote(t.Name)
	}
	return engine.Quote(t.Schema) + "." + engine.Quote(t.Name)
}

// Column returns the column with this name or, failing that, one that differs
// from it only in letter case.
func (t *Table) Column(name string) *Column {
	var folded *Column
	for _, c := range t.Columns {
		if c.Name == name {
			return c
		}
		if folded == nil && strings.EqualFold(c.Name, name) {
			folded = c
		}
	}
	return folded
}

// Names returns the names of columns.
func Names(columns []*Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = "expr"
		if c != nil {
			names[i] = c.Name
		}
	}
	return names
}

// Key returns the primary key or, without one, the only unique key whose columns
// are NOT NULL. Otherwise it returns nil.
func (t *Table) Key() []*Column {
	var candidates [][]*Column
	for _, index := range t.Indexes {
		if !index.IsKey() {
			continue
		}
		if index.Primary {
			return index.Columns
		}
		known := slices.ContainsFunc(candidates, func(key []*Column) bool { return slices.Equal(key, index.Columns) })
		if !known && !slices.ContainsFunc(index.Columns, func(c *Column) bool { return !c.NotNull }) {
			candidates = append(candidates, index.Columns)
		}
	}
	if len(candidates) == 1 {
		return candidates[0]
	}
	return nil
}

// MayHaveOtherKeys reports whether the server may have a unique key that the replay lacks.
func (t *Table) MayHaveOtherKeys() bool { return t.Doubt != nil || t.Assumed }

// UniqueWithin returns a unique key that the columns contain, or nil. It prefers the primary key.
func (t *Table) UniqueWithin(columns []*Column) *Index {
	return t.UniqueWhere(columns, func(*Index) bool { return true })
}

// UniqueWhere is UniqueWithin among the indexes that pass a test.
func (t *Table) UniqueWhere(columns []*Column, passes func(*Index) bool) (found *Index) {
	for _, index := range t.Indexes {
		within := !slices.ContainsFunc(index.Columns, func(c *Column) bool { return !slices.Contains(columns, c) })
		if index.IsKey() && within && passes(index) && (found == nil || index.Primary) {
			found = index
		}
	}
	return found
}

// HasDeferrable reports whether an INSERT can meet a deferrable key or exclusion constraint.
func (t *Table) HasDeferrable() bool { return t.defers(func(*Index) bool { return true }) }

// CanArbitrate reports whether ON CONFLICT can name an index's columns. It takes every key that has just those, and refuses a deferrable one.
func (t *Table) CanArbitrate(index *Index) bool {
	sorted := func(i *Index) []string { return slices.Compact(slices.Sorted(slices.Values(Names(i.Columns)))) }
	return !t.defers(func(other *Index) bool { return other.Unique && slices.Equal(sorted(other), sorted(index)) })
}

func (t *Table) defers(matches func(*Index) bool) bool {
	return t.mayDefer || slices.ContainsFunc(t.Indexes, func(i *Index) bool { return i.Deferrable && matches(i) }) ||
		slices.ContainsFunc(t.children, func(child *Table) bool { return child.Partition && child.defers(matches) })
}

func (t *Table) addIndex(index *Index) {
	t.Indexes = append(t.Indexes, index)
	t.keepKeyNotNull()
}

func (t *Table) keepKeyNotNull() {
	for _, index := range t.Indexes {
		for _, c := range index.Columns {
			if index.Primary && c != nil {
				c.NotNull = true
			}
		}
	}
}

func (t *Table) hasPrimaryKey() bool {
	return slices.ContainsFunc(t.Indexes, func(i *Index) bool { return i.Primary })
}

func (t *Table) dropIndex(index *Index) {
	t.Indexes = slices.DeleteFunc(t.Indexes, func(i *Index) bool { return i == index })
}

// copyIndex returns an index like one of another table, on t's own columns.
func (t *Table) copyIndex(other *Index) *Index {
	index := *other
	index.Columns, index.uses, index.prefixed = t.namesakes(other.Columns), t.namesakes(other.uses), t.namesakes(other.prefixed)
	if index.parent = nil; other.Lowered != nil {
		index.Lowered = t.namesakes(other.Lowered)
	}
	if marker := other.Unmarked.Column; marker != nil {
		index.Unmarked.Column = t.Column(marker.Name)
	}
	return &index
}

// namesakes returns t's columns that are called as those of another table are.
func (t *Table) namesakes(columns []*Column) []*Column {
	own := make([]*Column, len(columns))
	for i, c := range columns {
		if c != nil {
			own[i] = t.Column(c.Name)
		}
	}
	return own
}

// HasPartitions reports whether the table's rows are in others.
func (t *Table) HasPartitions() bool {
	return slices.ContainsFunc(t.children, func(child *Table) bool { return child.Partition })
}
