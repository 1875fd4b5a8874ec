package optlock

import (
	"github.com/sqlock/sqlock/internal/clause"
)

// Each kind of column has only the methods that mean the same on every engine,
// so that the others fail to compile. Its value is the column's name.
//
// Go compiles each method four times for each column's type in each table. Keeping it from
// being inlined makes three of those trivial, which saves much of a generated package's build.

// A Column of type T, in the table whose rows are R, can be set and tested for
// equality. Text has no order here, because collations differ between engines.
type Column[R, T any] string

// To sets the column.
//
//go:noinline
func (c Column[R, T]) To(value T) Change[R] {
	return Change[R]{clause.With(string(c), clause.To, &value)}
}

// Is holds if the column has exactly this value, which may be NULL.
//
//go:noinline
func (c Column[R, T]) Is(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.Is, &value)}
}

// IsNot holds if Is does not.
//
//go:noinline
func (c Column[R, T]) IsNot(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.IsNot, &value)}
}

// An OrderedColumn is a decimal or a time.
type OrderedColumn[R, T any] string

// To sets the column.
//
//go:noinline
func (c OrderedColumn[R, T]) To(value T) Change[R] {
	return Change[R]{clause.With(string(c), clause.To, &value)}
}

// Is holds if the column has exactly this value, which may be NULL.
//
//go:noinline
func (c OrderedColumn[R, T]) Is(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.Is, &value)}
}

// IsNot holds if Is does not.
//
//go:noinline
func (c OrderedColumn[R, T]) IsNot(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.IsNot, &value)}
}

// AtLeast holds if the column is value or more.
//
//go:noinline
func (c OrderedColumn[R, T]) AtLeast(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.AtLeast, &value)}
}

// AtMost holds if the column is value or less.
//
//go:noinline
func (c OrderedColumn[R, T]) AtMost(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.AtMost, &value)}
}

// An IntegerColumn can also be added to.
type IntegerColumn[R, T any] string

// To sets the column.
//
//go:noinline
func (c IntegerColumn[R, T]) To(value T) Change[R] {
	return Change[R]{clause.With(string(c), clause.To, &value)}
}

// Add adds delta, which may be negative. NULL counts as 0. A result outside the
// column's range gives sqlock.ErrOverflow.
//
//go:noinline
func (c IntegerColumn[R, T]) Add(delta int64) Change[R] {
	return Change[R]{clause.Adding(string(c), delta)}
}

// Is holds if the column has exactly this value, which may be NULL.
//
//go:noinline
func (c IntegerColumn[R, T]) Is(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.Is, &value)}
}

// IsNot holds if Is does not.
//
//go:noinline
func (c IntegerColumn[R, T]) IsNot(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.IsNot, &value)}
}

// AtLeast holds if the column is value or more.
//
//go:noinline
func (c IntegerColumn[R, T]) AtLeast(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.AtLeast, &value)}
}

// AtMost holds if the column is value or less.
//
//go:noinline
func (c IntegerColumn[R, T]) AtMost(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.AtMost, &value)}
}

// An OpaqueColumn is a float or JSON, which servers do not compare alike.
type OpaqueColumn[R, T any] string

// To sets the column.
//
//go:noinline
func (c OpaqueColumn[R, T]) To(value T) Change[R] {
	return Change[R]{clause.With(string(c), clause.To, &value)}
}

// A FixedColumn is a [Column] that callers cannot set, such as a key.
type FixedColumn[R, T any] string

// Is holds if the column has exactly this value, which may be NULL.
//
//go:noinline
func (c FixedColumn[R, T]) Is(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.Is, &value)}
}

// IsNot holds if Is does not.
//
//go:noinline
func (c FixedColumn[R, T]) IsNot(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.IsNot, &value)}
}

// A FixedOrderedColumn is a number or a time that callers cannot set, such as the version.
type FixedOrderedColumn[R, T any] string

// Is holds if the column has exactly this value, which may be NULL.
//
//go:noinline
func (c FixedOrderedColumn[R, T]) Is(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.Is, &value)}
}

// IsNot holds if Is does not.
//
//go:noinline
func (c FixedOrderedColumn[R, T]) IsNot(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.IsNot, &value)}
}

// AtLeast holds if the column is value or more.
//
//go:noinline
func (c FixedOrderedColumn[R, T]) AtLeast(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.AtLeast, &value)}
}

// AtMost holds if the column is value or less.
//
//go:noinline
func (c FixedOrderedColumn[R, T]) AtMost(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.AtMost, &value)}
}
