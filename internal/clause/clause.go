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

// List returns what is behind a slice of optlock's clauses, with nil for each that is empty.
// It is not generic, so that it is not compiled for each table.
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
