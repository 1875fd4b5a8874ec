// Package support is the runtime of the code that sqlock generates. It is for generated code only, and not for users to call.
//
// Generated code describes its tables with this package's types, and forwards its methods here.
// The package may change in any release, so run `sqlock generate` after each upgrade.
package support

import (
	"reflect"

	"github.com/sqlock/sqlock/internal/table"
)

// A Table describes a table whose rows are R and whose key is K. Its Fields is
// a func(*R) []any, its KeyFields a func(*K) []any, and its KeyOf a func(*R) K.
type Table[R, K any] table.Description

type (
	// A Layout is a table as one engine has it.
	Layout = table.Layout
	// A Column is a column of a [Layout].
	Column = table.ColumnSpec
	// A Key is a unique key other than the table's own.
	Key = table.KeySpec
	// A KeyIndex is the unique index behind a [Key].
	KeyIndex = table.KeyIndex
	// A Counter is a column with bounds.
	Counter = table.Counter
	// A Claim takes rows that nobody else holds.
	Claim = table.Claim
	// OnePer has a [Claim] take one row of each group at a time.
	OnePer = table.OnePer
	// An Assignment is what a [Claim] sets a column to.
	Assignment = table.Assignment
	// A Fragment is SQL from the settings.
	Fragment = table.Fragment
	// FromNow is a time in a [Fragment].
	FromNow = table.FromNow
	// A Moment is a time in a [Fragment] on SQLite.
	Moment = table.Moment
	// A Param is a value to bind in a [Fragment].
	Param = table.Param
)

// An AnyTable is a pointer to a [Table], whatever its types.
type AnyTable = table.Described

// Untyped implements [AnyTable].
func (t *Table[R, K]) Untyped() (*table.Description, table.Model) {
	fields, keyFields, keyOf := t.Fields.(func(*R) []any), t.KeyFields.(func(*K) []any), t.KeyOf.(func(*R) K)
	return (*table.Description)(t), table.Model{
		Row:       reflect.TypeFor[R](),
		Fields:    func(row any) []any { return fields(row.(*R)) },
		KeyFields: func(key any) []any { return keyFields(key.(*K)) },
		KeyOf:     func(row any) any { return new(keyOf(row.(*R))) },
	}
}
