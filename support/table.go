// Package support is the runtime of the code that sqlock generates. It is for generated code only, and not for users to call.
//
// Generated code describes its tables with this package's types, and forwards its methods here.
// The package may change in any release, so run `sqlock generate` after each upgrade.
package support

import (
	"reflect"

	"github.com/sqlock/sqlock/internal/repo"
)

// A Table describes a table whose rows are R and whose key is K. Its Fields is
// a func(*R) []any, its KeyFields a func(*K) []any, and its KeyOf a func(*R) K.
type Table[R, K any] repo.Description

// The parts of a [Table].
type (
	Layout     = repo.Layout
	Column     = repo.Column
	Key        = repo.Key
	KeyIndex   = repo.KeyIndex
	Counter    = repo.Counter
	Claim      = repo.Claim
	Assignment = repo.Assignment
	Fragment   = repo.Fragment
	Param      = repo.Param
)

// An AnyTable is a pointer to a [Table], whatever its types.
type AnyTable interface {
	untyped() (*repo.Description, repo.Model)
}

func (t *Table[R, K]) untyped() (*repo.Description, repo.Model) {
	fields, keyFields, keyOf := t.Fields.(func(*R) []any), t.KeyFields.(func(*K) []any), t.KeyOf.(func(*R) K)
	return (*repo.Description)(t), repo.Model{
		Row:       reflect.TypeFor[R](),
		Fields:    func(row any) []any { return fields(row.(*R)) },
		KeyFields: func(key any) []any { return keyFields(key.(*K)) },
		KeyOf:     func(row any) any { return new(keyOf(row.(*R))) },
	}
}
