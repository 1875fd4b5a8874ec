// Package support is the runtime of the code that sqlock generates. It is not
// meant to be called by hand.
//
// Generated code describes its tables here and forwards its methods. Its API
// only ever grows, so code from any release compiles against later ones.
package support

import (
	"database/sql"
	"database/sql/driver"
)

// A Table describes a table whose rows are R and whose key is K. Columns are
// named as in the first layout that is set.
type Table[R, K any] struct {
	// Name is the table's name in errors.
	Name    string
	Key     []string
	Version string
	// SoftDelete is a nullable time or a boolean.
	SoftDelete string
	Counters   []Counter
	// Keys are the further keys, in the order of Layout.Keys.
	Keys []Key
	// ModifyLock is set if other writers do not raise the version, and NoTriggers if the table has no trigger or rule.
	ModifyLock, NoTriggers bool
	// Combine lets queued calls on one row share a transaction, and CombineTable also those on different rows.
	Combine, CombineTable bool
	// PGX is set if R and K have pgx's own types, and so need a runner from pgxtx.
	PGX bool

	// Fields returns pointers to a row's fields, in the order of Layout.Columns.
	Fields func(*R) []any
	// KeyFields returns pointers to a key's parts, in the order of Key.
	KeyFields func(*K) []any
	// KeyOf returns a row's key.
	KeyOf func(*R) K
	// Array is pq.Array, for a table that has an array column.
	Array ArrayFunc

	// MySQL serves MariaDB too.
	PostgreSQL, MySQL *Layout
}

// ArrayFunc adapts a slice to database/sql.
type ArrayFunc = func(any) interface {
	driver.Valuer
	sql.Scanner
}

// A Layout is a table as one engine has it.
type Layout struct {
	Schema, Table string
	Columns       []Column
	// KeyIndex is the unique index within the key, on MySQL.
	KeyIndex string
	// Arbiter is the unique key within the key, on a PostgreSQL table that also has a deferrable one.
	Arbiter []string
	Claims  []Claim
	Keys    []KeyIndex
}

// A Key is a unique key other than the table's own.
type Key struct {
	Name    string
	Columns []string
	// Type is a nil pointer to the key's Go type: the column's, or a struct with a field for each column.
	Type any
}

// A KeyIndex is the unique index behind a [Key].
type KeyIndex struct {
	// Name is set on MySQL. Covering is then set if the index also holds the table's own key.
	Name     string
	Covering bool
	// Where is the condition of a partial index.
	Where string
	// Arbiter is as in Layout.
	Arbiter []string
}

// A Counter is an integer or decimal column whose NULL is 0, and its bounds.
type Counter struct {
	Column         string
	HasMin, HasMax bool
	Min, Max       int64
	// MinDecimal and MaxDecimal stand in for Min and Max on a decimal column.
	MinDecimal, MaxDecimal string
	// MinColumn and MaxColumn are bounds that name another column.
	MinColumn, MaxColumn string
}

// A Claim takes rows that nobody else holds.
type Claim struct {
	Where   Fragment
	OrderBy Fragment
	Set     []Assignment
	// Index is the index that fits, on MySQL.
	Index string
	// Entangled is set if one assignment reads a column that another sets.
	Entangled bool
}

// An Assignment sets a column to an expression.
type Assignment struct {
	Column string
	To     Fragment
}

// A Fragment is SQL from the settings: strings, and a [Param] for each value to bind.
type Fragment []any

// A Param is the position of one of a claim's parameters.
type Param int
