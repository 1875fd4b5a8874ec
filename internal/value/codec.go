// Package value has a codec for each type of column: what to send for a Go value, how to
// scan a cell, when two values are the same, and what the server will store. It does no I/O.
//
// A field is a pointer to a part of a user's row. A value is what a driver is sent, and a cell is what a driver gives.
package value

import (
	"database/sql"
	"database/sql/driver"
	"math/big"
)

// A Form has the properties of a column that decide which values it holds.
type Form struct {
	Type Type
	// Precision is the total number of digits in a Decimal or a MySQL float, if that is limited. Scale is the
	// number of digits after the point. For a Time or a LocalTime, Scale is the number of decimals in the seconds.
	Precision, Scale int
	// Size is the length at which Text loses its trailing spaces, or to which Char and Bytes are padded.
	Size int
	// Unsigned is set for a Decimal that cannot be negative.
	Unsigned, Nullable bool
}

// Habits are what an engine and its drivers do with the values of one column.
type Habits struct {
	// Widened is set if a float is read as a double.
	Widened bool
	// DateAsText and ClockAsText are set if drivers would not all send a time.Time's own day, or time of day.
	DateAsText, ClockAsText bool
	// NeedsNumber is set if the server would take any text for a number, and read it as 0.
	NeedsNumber bool
	// BytesAreText is set if the bytes that a driver gives for the column are its text form.
	BytesAreText bool
	// NullAsksForNumber is set if NULL has the server number the row.
	NullAsksForNumber bool
	// ManySpellings is set if a value is stored in whatever form it was sent in, which a whole-row write should leave alone.
	ManySpellings bool
	// DecimalAsText is set if the server stores a decimal's text as it is, and neither rounds it nor checks its range.
	DecimalAsText bool
	// ZeroTime, if set, is sent in place of Go's zero time.
	ZeroTime any
}

// A Library has the conversions that come from the driver which a table was generated for.
type Library struct {
	Array ArrayFunc
	// Native is set if the fields have pgx's own types.
	Native NativeTypes
}

// ArrayFunc adapts a slice to database/sql.
type ArrayFunc = func(any) interface {
	driver.Valuer
	sql.Scanner
}

// NativeTypes converts the values of a driver that is used without database/sql.
type NativeTypes interface {
	// Convert returns what to send for a Go value in a column of this type. That is a driver.Value
	// if the driver is sure to treat it like the original value, and otherwise an Opaque.
	Convert(value any, column Type) (driver.Value, error)
}

// An Opaque is a value that only such a driver can encode. It is never NULL.
type Opaque struct {
	Value any
	// Spelling is the value as a driver.Value, if it offers one. It serves to tell keys apart.
	Spelling driver.Value
}

// IsOpaque reports whether a value is an Opaque.
func IsOpaque(value any) bool {
	_, opaque := value.(Opaque)
	return opaque
}

// A Codec encodes, scans and compares the values of one column. It never changes.
type Codec struct {
	Form
	// Label is the column's name in settings and errors, which is the same on every engine.
	Label string
	// Integers is zero unless the column is an integer.
	Integers Range
	// Lowest and Highest are the limits of an integer or a decimal, and Unit is the step between two decimals. Each may be nil.
	Lowest, Highest, Unit *big.Rat
	// Lossy is set if the field's Go type may leave out a part of what the column holds, as a struct does JSON's other keys.
	Lossy bool

	habits  Habits
	library Library
	// adapt is what adapterFor returned.
	adapt func(field any) any
}

// NewCodec returns the codec of a column. sample points to a value of its field's type.
func NewCodec(label string, form Form, habits Habits, library Library, sample any) *Codec {
	c := &Codec{Form: form, Label: label, Integers: form.Type.Range(), habits: habits, library: library}
	c.adapt, c.Lossy = c.adapterFor(sample), c.isLossy(sample)
	switch {
	case c.IsInteger():
		c.Lowest, c.Highest = new(big.Rat).SetInt64(c.Integers.Lowest), new(big.Rat).SetUint64(c.Integers.Highest)
	case c.Type == Decimal && c.Precision > 0:
		c.Unit = powerOfTen(-c.Scale)
		c.Highest = new(big.Rat).Sub(powerOfTen(c.Precision-c.Scale), c.Unit)
		c.Lowest = new(big.Rat)
		if !c.Unsigned {
			c.Lowest.Neg(c.Highest)
		}
	}
	return c
}

// IsInteger reports whether the column is an integer.
func (c *Codec) IsInteger() bool { return c.Integers.Highest > 0 }

// Habits returns what the engine and its drivers do with the column.
func (c *Codec) Habits() Habits { return c.habits }
