package support

import "github.com/sqlock/sqlock/internal/engine"

// The types of columns.
const (
	Int8        = engine.Int8
	Int16       = engine.Int16
	Int24       = engine.Int24
	Int32       = engine.Int32
	Int64       = engine.Int64
	Uint8       = engine.Uint8
	Uint16      = engine.Uint16
	Uint24      = engine.Uint24
	Uint32      = engine.Uint32
	Uint64      = engine.Uint64
	Decimal     = engine.Decimal
	Text        = engine.Text
	Char        = engine.Char
	Bytes       = engine.Bytes
	Bool        = engine.Bool
	JSON        = engine.JSON
	Array       = engine.Array
	Float32     = engine.Float32
	Date        = engine.Date
	Time        = engine.Time
	LocalTime   = engine.LocalTime
	TimeOfDay   = engine.TimeOfDay
	Interval    = engine.Interval
	Money       = engine.Money
	UserDefined = engine.UserDefined
)
