package optlock

import (
	"github.com/sqlock/sqlock/internal/clause"
)

// An IntegerColumn is an integer that can be set, compared and added to.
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

// In holds if Is does for one of the values. With none, it never holds.
//
//go:noinline
func (c IntegerColumn[R, T]) In(values ...T) Condition[R] {
	return Condition[R]{clause.In(string(c), values)}
}

// A DecimalColumn is a decimal that is a counter, and so can be added to.
type DecimalColumn[R, T any] string

// To sets the column.
//
//go:noinline
func (c DecimalColumn[R, T]) To(value T) Change[R] {
	return Change[R]{clause.With(string(c), clause.To, &value)}
}

// Add adds delta, which may be negative. NULL counts as 0. A result outside the
// column's range gives sqlock.ErrOverflow. A delta with more decimals than the column keeps is an error.
//
//go:noinline
func (c DecimalColumn[R, T]) Add(delta T) Change[R] {
	return Change[R]{clause.With(string(c), clause.AddDecimal, &delta)}
}

// Is holds if the column has exactly this value, which may be NULL.
//
//go:noinline
func (c DecimalColumn[R, T]) Is(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.Is, &value)}
}

// IsNot holds if Is does not.
//
//go:noinline
func (c DecimalColumn[R, T]) IsNot(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.IsNot, &value)}
}

// AtLeast holds if the column is value or more.
//
//go:noinline
func (c DecimalColumn[R, T]) AtLeast(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.AtLeast, &value)}
}

// AtMost holds if the column is value or less.
//
//go:noinline
func (c DecimalColumn[R, T]) AtMost(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.AtMost, &value)}
}

// In holds if Is does for one of the values. With none, it never holds.
//
//go:noinline
func (c DecimalColumn[R, T]) In(values ...T) Condition[R] {
	return Condition[R]{clause.In(string(c), values)}
}

// A FixedNumberColumn is a number that can be tested but not set.
type FixedNumberColumn[R, T any] string

// Is holds if the column has exactly this value, which may be NULL.
//
//go:noinline
func (c FixedNumberColumn[R, T]) Is(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.Is, &value)}
}

// IsNot holds if Is does not.
//
//go:noinline
func (c FixedNumberColumn[R, T]) IsNot(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.IsNot, &value)}
}

// AtLeast holds if the column is value or more.
//
//go:noinline
func (c FixedNumberColumn[R, T]) AtLeast(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.AtLeast, &value)}
}

// AtMost holds if the column is value or less.
//
//go:noinline
func (c FixedNumberColumn[R, T]) AtMost(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.AtMost, &value)}
}

// In holds if Is does for one of the values. With none, it never holds.
//
//go:noinline
func (c FixedNumberColumn[R, T]) In(values ...T) Condition[R] {
	return Condition[R]{clause.In(string(c), values)}
}

// A NumberColumn is a decimal that is no counter.
type NumberColumn[R, T any] string

// To sets the column.
//
//go:noinline
func (c NumberColumn[R, T]) To(value T) Change[R] {
	return Change[R]{clause.With(string(c), clause.To, &value)}
}

// Is holds if the column has exactly this value, which may be NULL.
//
//go:noinline
func (c NumberColumn[R, T]) Is(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.Is, &value)}
}

// IsNot holds if Is does not.
//
//go:noinline
func (c NumberColumn[R, T]) IsNot(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.IsNot, &value)}
}

// AtLeast holds if the column is value or more.
//
//go:noinline
func (c NumberColumn[R, T]) AtLeast(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.AtLeast, &value)}
}

// AtMost holds if the column is value or less.
//
//go:noinline
func (c NumberColumn[R, T]) AtMost(value T) Condition[R] {
	return Condition[R]{clause.With(string(c), clause.AtMost, &value)}
}

// In holds if Is does for one of the values. With none, it never holds.
//
//go:noinline
func (c NumberColumn[R, T]) In(values ...T) Condition[R] {
	return Condition[R]{clause.In(string(c), values)}
}
