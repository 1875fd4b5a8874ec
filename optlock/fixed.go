package optlock

import (
	"github.com/sqlock/sqlock/internal/clause"
)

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

// In holds if Is does for one of the values. With none, it never holds.
//
//go:noinline
func (c FixedColumn[R, T]) In(values ...T) Condition[R] {
	return Condition[R]{clause.In(string(c), values)}
}

// A FixedOrderedColumn is a time that callers cannot set.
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

// In holds if Is does for one of the values. With none, it never holds.
//
//go:noinline
func (c FixedOrderedColumn[R, T]) In(values ...T) Condition[R] {
	return Condition[R]{clause.In(string(c), values)}
}

// BeforeNow holds if the column is earlier than the server's clock. NULL is not.
//
//go:noinline
func (c FixedOrderedColumn[R, T]) BeforeNow() Condition[R] {
	return Condition[R]{clause.With(string(c), clause.BeforeNow, nil)}
}

// AfterNow holds if the column is later than the server's clock. NULL is not.
//
//go:noinline
func (c FixedOrderedColumn[R, T]) AfterNow() Condition[R] {
	return Condition[R]{clause.With(string(c), clause.AfterNow, nil)}
}
