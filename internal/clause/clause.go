// Package clause is what optlock's conditions and changes hold.
package clause

import (
	"reflect"

	"github.com/sqlock/sqlock/internal/handle"
)

// An Operator says what a clause does with its column.
type Operator int

// The first two are changes, and the rest conditions.
const (
	To Operator = iota + 1
	Add
	Is
	IsNot
	AtLeast
	AtMost
)

// A Clause is one condition or change.
type Clause struct {
	Column   string
	Operator Operator
	// Value points to a value of the field's type. Add has Delta instead.
	Value any
	Delta int64
}

// optlock's methods are compiled again for each column's type in each table.
// So these functions are not generic, and are kept from being inlined into those.

// With returns a clause that has a value.
//
//go:noinline
func With(column string, operator Operator, value any) handle.Handle[Clause] {
	return handle.Wrap(&Clause{Column: column, Operator: operator, Value: value})
}

// Adding returns the change that adds delta.
//
//go:noinline
func Adding(column string, delta int64) handle.Handle[Clause] {
	return handle.Wrap(&Clause{Column: column, Operator: Add, Delta: delta})
}

// List returns what is behind a slice of optlock's clauses, with nil for each that is empty.
func List(slice any) []*Clause {
	items := reflect.ValueOf(slice)
	list := make([]*Clause, items.Len())
	for i := range list {
		if holder, ok := items.Index(i).Interface().(handle.Holder[Clause]); ok {
			list[i] = handle.Unwrap(holder)
		}
	}
	return list
}
