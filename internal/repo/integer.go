package repo

import (
	"fmt"
	"reflect"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/record"
)

func (c *column) isInteger() bool { return c.integers.Highest > 0 }

// orZero is the column with NULL counted as 0.
func (c *column) orZero() string {
	if c.Nullable {
		return "COALESCE(" + c.quoted + ", 0)"
	}
	return c.quoted
}

// scanInteger stores c's value in the integer that target points to. NULL counts as 0.
func (c *column) scanInteger(value, target any) error {
	to := reflect.ValueOf(target).Elem()
	n, isInt64 := value.(int64)
	switch {
	case value == nil:
		to.SetZero()
	case isInt64 && to.CanInt() && !to.OverflowInt(n):
		to.SetInt(n)
	default:
		if err := record.Assign(target, value); err != nil {
			return fmt.Errorf("sqlock: the value of %s: %w", c.Label, err)
		}
	}
	return nil
}

func (c *column) int64Of(value any) (n int64, _ error) {
	if n, ok := value.(int64); ok {
		return n, nil
	}
	err := c.scanInteger(value, &n)
	return n, err
}

func (p *plan) overflow(c *column) error {
	return fmt.Errorf("%w: %s.%s", sqlock.ErrOverflow, p.name, c.Label)
}
