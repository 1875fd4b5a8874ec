package support

import "github.com/sqlock/sqlock/internal/value"

// The types of columns.
const (
	Int8        = value.Int8
	Int16       = value.Int16
	Int24       = value.Int24
	Int32       = value.Int32
	Int64       = value.Int64
	Uint8       = value.Uint8
	Uint16      = value.Uint16
	Uint24      = value.Uint24
	Uint32      = value.Uint32
	Uint64      = value.Uint64
	Decimal     = value.Decimal
	Text        = value.Text
	Char        = value.Char
	Bytes       = value.Bytes
	Bool        = value.Bool
	JSON        = value.JSON
	Array       = value.Array
	Float32     = value.Float32
	Date        = value.Date
	Time        = value.Time
	LocalTime   = value.LocalTime
	TimeOfDay   = value.TimeOfDay
	Interval    = value.Interval
	Money       = value.Money
	UserDefined = value.UserDefined
)
