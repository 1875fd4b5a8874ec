package schema

import (
	"math/big"
	"regexp"
	"strconv"
)

// A Type is as much of a column's type as sqlock needs.
type Type struct {
	// SQL is the type's name, for messages.
	SQL   string
	Class Class
	// Bits describes an Integer. Unsigned describes that or a Decimal.
	Bits     int
	Unsigned bool
	// These are as in support.Column.
	Precision, Scale, Size int
	Cast                   string
	// IsFloat is set for a Decimal that SQLite stores as a float.
	IsFloat bool
	// UserDefined is set for a composite type, and for a domain over one or over an enum.
	UserDefined bool
	// NoEquality is set if = does not exist for the type, or is not exact.
	NoEquality bool

	// definition is the schema's own type that it is, or is an array of.
	definition *Column
}

// A Class is a family of types whose values travel alike.
type Class int

// The classes. Other is any type that sqlock does not know.
const (
	Other Class = iota
	Integer
	Decimal
	Float
	Bool
	Text
	// Char is text that PostgreSQL pads with spaces.
	Char
	Enum
	UUID
	Bytes
	JSON
	Time
	Array
)

// AgreesWith reports whether one Go type can serve both types.
func (t Type) AgreesWith(other Type) bool {
	a, b := t.Class.family(), other.Class.family()
	return a == b || a != Array && b != Array && (a == Other || b == Other)
}

func (c Class) family() Class {
	switch c {
	case Char, Enum, UUID, Bytes, JSON:
		return Text
	case Bool: // MySQL's is a TINYINT.
		return Integer
	}
	return c
}

var plainDecimal = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)$`)

// constant returns the value of a literal that is an integer, a boolean or, for such a column, a decimal. Otherwise it returns nil.
func (t Type) constant(literal string) *big.Rat {
	if n, err := strconv.ParseInt(literal, 10, 64); err == nil {
		return big.NewRat(n, 1)
	}
	if t.Class == Decimal && plainDecimal.MatchString(literal) {
		n, _ := new(big.Rat).SetString(literal)
		return n
	}
	if truth, err := strconv.ParseBool(literal); err == nil {
		return big.NewRat(map[bool]int64{true: 1}[truth], 1)
	}
	return nil
}
