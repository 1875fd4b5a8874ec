package engine

import (
	"errors"
	"math"
	"strings"
)

// Syntax has the pieces from which repositories build their statements.
type Syntax struct {
	// NumberedParams is set if parameters are $1, $2 and so on, and not ?.
	NumberedParams bool
	// WriteLock is the locking clause for the lock that an UPDATE takes anyway.
	WriteLock string
	// Delta goes around a number that is added to an integer column.
	Delta Around
	// KeysInList is set if a long IN list of single keys is still read in the index's order.
	KeysInList bool
	// KeepRange is the hint that keeps a long list of keys from becoming a scan of the whole index.
	KeepRange string
	// Values says how values meet a column.
	Values func(column Column) ValueSQL

	quoteMark, shareLock string
}

// Around is the SQL before and after a parameter.
type Around struct{ Before, After string }

// A Column is as much of one as changes its SQL.
type Column struct {
	Quoted string
	Type   Type
	// Digits is how many a Decimal has before its point.
	Digits int
}

// ValueSQL is the ways in which a value meets one column.
type ValueSQL struct {
	// Operand makes the value something to compare with the column, and Stored something to store in it.
	Operand, Stored Around
	// Equals is the whole test for a value that is not NULL, exactly whatever the column's collation.
	Equals Around
}

// Quote returns an identifier as SQL.
func (s Syntax) Quote(name string) string {
	return s.quoteMark + strings.ReplaceAll(name, s.quoteMark, s.quoteMark+s.quoteMark) + s.quoteMark
}

// Through names the index that a locking read must use. InnoDB locks each row that it
// passes, in the order that it passes them. Only MySQL's tables are described with one.
func (s Syntax) Through(index string) string {
	if index == "" {
		return ""
	}
	return " FORCE INDEX (" + s.Quote(index) + ")"
}

// A Lock says how rows are locked. The zero value is exclusive, and waits.
type Lock struct{ Shared, NoKey, NoWait, SkipLocked bool }

// LockClause returns the end of a SELECT that takes the lock.
func (s Syntax) LockClause(lock Lock) (string, error) {
	clause := " FOR UPDATE"
	switch {
	case lock.Shared && lock.NoKey:
		return "", errors.New("sqlock: a lock is either Shared or NoKey, not both")
	case lock.Shared:
		clause = s.shareLock
	case lock.NoKey:
		clause = s.WriteLock
	}
	switch {
	case lock.NoWait && lock.SkipLocked:
		return "", errors.New("sqlock: a lock is either NoWait or SkipLocked, not both")
	case lock.NoWait:
		clause += " NOWAIT"
	case lock.SkipLocked:
		clause += " SKIP LOCKED"
	}
	return clause, nil
}

// A Type is a support.Type.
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
	Char    Type = "char"
	Bytes   Type = "bytes"
	Bool    Type = "bool"
	JSON    Type = "json"
	Array   Type = "array"
)

// A Range is the values that an integer type holds.
type Range struct {
	Lowest  int64
	Highest uint64
}

// Has reports whether n is in the range.
func (r Range) Has(n int64) bool { return n >= r.Lowest && (n < 0 || uint64(n) <= r.Highest) }

var integerRanges = map[Type]Range{
	Int8:   {math.MinInt8, math.MaxInt8},
	Int16:  {math.MinInt16, math.MaxInt16},
	Int24:  {-1 << 23, 1<<23 - 1},
	Int32:  {math.MinInt32, math.MaxInt32},
	Int64:  {math.MinInt64, math.MaxInt64},
	Uint8:  {0, math.MaxUint8},
	Uint16: {0, math.MaxUint16},
	Uint24: {0, 1<<24 - 1},
	Uint32: {0, math.MaxUint32},
	Uint64: {0, math.MaxUint64},
}

// Range is zero unless t is an integer.
func (t Type) Range() Range { return integerRanges[t] }

// IsInteger reports whether t is one.
func (t Type) IsInteger() bool { return t.Range().Highest > 0 }
