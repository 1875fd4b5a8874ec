package value

import (
	"math"
)

// A Type is a column's type, in only as much detail as affects its SQL or its values.
type Type string

// The types.
const (
	// Unspecified is any type that needs no care.
	Unspecified Type = ""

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
	// Char is text whose trailing spaces mean nothing.
	Char  Type = "char"
	Bytes Type = "bytes"
	Bool  Type = "bool"
	JSON  Type = "json"
	Array Type = "array"

	Float32 Type = "float32"
	Date    Type = "date"
	// Time is a moment. LocalTime is a day and a time of day, which PostgreSQL's drivers send with no regard to the zone.
	Time      Type = "time"
	LocalTime Type = "local time"
	TimeOfDay Type = "time of day"
	Interval  Type = "interval"
	// Money is PostgreSQL's money type, when the Go field takes a number.
	Money Type = "money"
	// UserDefined is a composite type, or a domain over one or over an enum.
	UserDefined Type = "user-defined"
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

// IsInteger reports whether t is an integer type.
func (t Type) IsInteger() bool { return t.Range().Highest > 0 }

// IsTime reports whether t is a day or a moment.
func (t Type) IsTime() bool { return t == Date || t == Time || t == LocalTime }
