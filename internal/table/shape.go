package table

import (
	"database/sql/driver"

	"github.com/sqlock/sqlock/internal/value"
)

// A Shape is what the catalog says of a column. The zero value says that only the server can tell what it would store.
type Shape struct {
	Form     value.Form
	Nullable bool
	// BaseType is the name of a type that is built into PostgreSQL, with no length or scale.
	BaseType string
	// Bounds are those of the CHECKs that only compare the column with numbers.
	Bounds []Bound
	// AllowedUnits is Bounds as a range of Units, for values that fit in one. It is set if Bounds is.
	AllowedUnits value.Units
	// Checked is set if any other CHECK, a generated column or anything else looks at the value.
	Checked bool
	// Keyed is set if a unique or foreign key depends on the column, so that a write can wait, or be checked only at COMMIT.
	Keyed bool
	// Deferred is set if one of the table's keys is checked only at COMMIT.
	Deferred bool
	// SeesLaterRows is set if the table refers to itself, so that a row may refer to a later row of the same INSERT.
	SeesLaterRows bool
	// DefaultMayWrite is set if its default calls a function that could do what a trigger does.
	DefaultMayWrite bool
}

// stores returns the cell that the column will have for a value, if that is certain. now is the cell that it has.
func (s Shape) stores(given, now driver.Value) (_ driver.Value, certain bool) {
	switch {
	case s.Checked || s.Keyed || s.Form.Type == "":
		return nil, false
	case given == nil:
		return nil, s.Nullable
	case s.Bounds != nil && !s.admits(given):
		return nil, false // The error has to be the server's.
	}
	return value.Stores(s.Form, given, now)
}

func (s Shape) admits(given driver.Value) bool {
	if units, ok := value.UnitsOf(given, s.Form.Scale); ok {
		return s.AllowedUnits.Has(units)
	}
	n, isNumber := value.NumberOf(given)
	return isNumber && s.Allows(n)
}
