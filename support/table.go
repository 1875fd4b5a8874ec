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
	// Combine lets queued calls share one write.
	Combine bool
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
}

// A Counter is an integer column whose NULL is 0, and its bounds.
type Counter struct {
	Column         string
	HasMin, HasMax bool
	Min, Max       int64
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

// A Column is a column as one engine has it.
type Column struct {
	Name string
	Type Type
	// Digits is how many a Decimal has before its point, on MySQL.
	Digits   int
	Nullable bool
	// HasDefault means that an INSERT may leave the column out.
	HasDefault bool
	// KeyDefault is the default of a key column on MySQL, which cannot return
	// the key that it chose.
	KeyDefault string
	// AutoIncrement is also set for PostgreSQL's serials and identities.
	AutoIncrement bool
	// Generated columns are never written.
	Generated bool
	// OnUpdate is MySQL's ON UPDATE, which acts only if an UPDATE leaves the column out.
	OnUpdate bool
	// OnWrite is SQL that every UPDATE assigns, and with OnInsert every INSERT too.
	OnWrite  string
	OnInsert bool
}

// A Type is as much of a column's type as changes its SQL or its values.
type Type string

// The zero Type is any type that needs no care.
const (
	Int8    Type = "int8"
	Int16   Type = "int16"
	Int24   Type = "int24"
	Int32   Type = "int32"
	Int64   Type = "int64"
	Uint8   Type = "uint8"
	Uint16  Type = "uint16"
	Uint24  Type = "uint24"
	Uint32  Type = "uint32"
	Uint64  Type = "uint64"
	Decimal Type = "decimal"
	Text    Type = "text"
	// Char is text that PostgreSQL pads with spaces.
	Char  Type = "char"
	Bytes Type = "bytes"
	Bool  Type = "bool"
	JSON  Type = "json"
	Array Type = "array"
)
