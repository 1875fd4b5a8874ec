package optlock

import (
	"time"

	"github.com/sqlock/sqlock/internal/clause"
)

// Each kind of column has only the methods that mean the same on every engine, so that
// the others fail to compile. A column's string value is its name.
//
// Go compiles each method four times for each column type in each table. The methods are marked noinline
// because that makes three of the four copies trivial, which saves much of a generated package's build time.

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

// In holds if Is does for one of the values. With none, it never holds.
//
//go:noinline
func (c Column[R, T]) In(values ...T) Condition[R] {
	return Condition[R]{clause.In(string(c), values)}
}

// An OpaqueColumn is a float or JSON, which servers do not compare alike.
type OpaqueColumn[R, T any] string

// To sets the column.
//
//go:noinline
func (c OpaqueColumn[R, T]) To(value T) Change[R] {
	return Change[R]{clause.With(string(c), clause.To, &value)}
}

// An OrderedColumn is a time.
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

// In holds if Is does for one of the values. With none, it never holds.
//
//go:noinline
func (c OrderedColumn[R, T]) In(values ...T) Condition[R] {
	return Condition[R]{clause.In(string(c), values)}
}

// ToNow sets the column to the server's clock plus offset. A column
// with no zone gets the session's time, as from CURRENT_TIMESTAMP.
//
//go:noinline
func (c OrderedColumn[R, T]) ToNow(offset time.Duration) Change[R] {
	return Change[R]{clause.FromNow(string(c), offset)}
}

// BeforeNow holds if the column is earlier than the server's clock. NULL is not.
//
//go:noinline
func (c OrderedColumn[R, T]) BeforeNow() Condition[R] {
	return Condition[R]{clause.With(string(c), clause.BeforeNow, nil)}
}

// AfterNow holds if the column is later than the server's clock. NULL is not.
//
//go:noinline
func (c OrderedColumn[R, T]) AfterNow() Condition[R] {
	return Condition[R]{clause.With(string(c), clause.AfterNow, nil)}
}
