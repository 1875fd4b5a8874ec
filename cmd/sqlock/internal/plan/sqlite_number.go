package plan

import (
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// SQLite computes only in integers and floats. A float tells apart all decimals of 15 digits, and the sum of
// two such rounds to the right one. So a decimal is exact if it is stored as text, and has no more digits than that.
const maxSQLiteDigits = 15

const exactRemedy = "store whole cents or the like in an INTEGER, or declare it as DECIMAL_TEXT(15, 2), which is stored as text"

// checkOnSQLite refuses a table that SQLite could not keep exact.
func (s *Side) checkOnSQLite(at problem.Position) error {
	if s.Engine() != syntax.SQLite {
		return nil
	}
	if s.Virtual {
		return problem.At(at, "%s is a virtual table or a part of one, whose keys and writes are its module's affair", s.Name).Fix("opt in a plain table, and let triggers fill this one")
	}
	if c := s.Miscompared; c != nil {
		return problem.At(s.Position, "a CHECK of %s compares %s as text, in which 9 comes after 10", s.Name, c.Name).Fix("write CAST(%s AS REAL)", c.Name)
	}
	wholeDigits, decimals := 0, 0
	for _, c := range s.Columns {
		_, isCounter := s.Counters[c]
		switch {
		case c.IsFloat && (isCounter || s.Related[c]):
			return problem.At(at, "%s.%s is %s, which SQLite stores as a float, so its sums would not be exact", s.Name, c.Name, c.SQL).Fix(exactRemedy)
		case c.SQL == schema.DecimalText && (c.Precision == 0 || c.Precision > maxSQLiteDigits || c.Scale > c.Precision):
			return problem.At(at, "%s.%s needs a precision of 1 to %d digits, which is what SQLite can compute exactly", s.Name, c.Name, maxSQLiteDigits).Fix(exactRemedy)
		case s.Related[c] && c.Class == schema.Decimal:
			wholeDigits, decimals = max(wholeDigits, c.Precision-c.Scale), max(decimals, c.Scale)
		}
	}
	if wholeDigits+decimals > maxSQLiteDigits {
		return problem.At(at, "the columns of %s that bound each other have more than %d digits between them, which SQLite cannot compute exactly", s.Name, maxSQLiteDigits).
			Fix("give them one precision and one scale")
	}
	return nil
}

// checkGoType refuses a Go type that promises more than its column keeps.
func (s *Side) checkGoType(c *schema.Column, goType GoType) error {
	isFloat := strings.Contains(strings.ToLower(goType.text), "float")
	switch {
	case s.Engine() != syntax.SQLite:
	case c.IsFloat && !isFloat:
		return problem.At(s.Position, "%s.%s is %s, which SQLite stores as a float, so it would lose digits of a %s", s.Name, c.Name, c.SQL, goType.text).Fix(exactRemedy)
	case c.Class != schema.Time && slices.Contains([]string{"time.Time", "*time.Time", "sql.NullTime"}, goType.text):
		return problem.At(s.Position, "%s.%s is %s, and SQLite's drivers give a time only for DATETIME, TIMESTAMP and DATE", s.Name, c.Name, c.SQL).
			Fix("declare it as one of those, or give it the Go type string")
	}
	return nil
}

// narrowSQLiteIntegers gives SQLite's integers, which all have 64 bits, the range of the engine that the Go types come from.
func (t *Table) narrowSQLiteIntegers() {
	for _, side := range t.Sides {
		for _, c := range side.Columns {
			if first := t.Sides[0].Column(c.Name); side.Engine() == syntax.SQLite && c.Class == schema.Integer && first != nil && first.Class == schema.Integer {
				c.Bits, c.Unsigned = first.Bits, first.Unsigned && first.Bits < 64
			}
		}
	}
}
