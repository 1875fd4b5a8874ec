package value

import (
	"database/sql/driver"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// This file does exact arithmetic on the values of integer and decimal columns.

// decimalSyntax leaves out the fractions and the hexadecimals that big.Rat also reads, and exponents that would fill the memory.
var decimalSyntax = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,4})?$`)

// maxNumberText is a little more than PostgreSQL's longest number.
const maxNumberText = 150_000

// NumberOf reads a value or a cell. NULL counts as 0.
func NumberOf(value any) (_ *big.Rat, isNumber bool) {
	switch value := value.(type) {
	case nil:
		return new(big.Rat), true
	case int64:
		return new(big.Rat).SetInt64(value), true
	case uint64:
		return new(big.Rat).SetUint64(value), true
	case float64:
		return NumberOf(strconv.FormatFloat(value, 'f', -1, 64))
	case []byte:
		return NumberOf(string(value))
	case string:
		if value = strings.TrimSpace(value); len(value) <= maxNumberText && decimalSyntax.MatchString(value) {
			return new(big.Rat).SetString(value)
		}
	}
	return nil, false
}

// Decimals returns how many digits n needs after its point.
func Decimals(n *big.Rat) int {
	digits, _ := n.FloatPrec() // Every number here is a sum of decimals, so it has an end.
	return digits
}

// DecimalText writes a number with all its digits.
func DecimalText(n *big.Rat) string { return n.FloatString(Decimals(n)) }

func powerOfTen(exponent int) *big.Rat {
	n, _ := new(big.Rat).SetString("1e" + strconv.Itoa(exponent))
	return n
}

// Rounded returns n as c stores it. Both engines round a half away from zero.
func (c *Codec) Rounded(n *big.Rat) *big.Rat {
	if c.Unit == nil {
		return n
	}
	units, _ := new(big.Rat).SetString(new(big.Rat).Quo(n, c.Unit).FloatString(0))
	return units.Mul(units, c.Unit)
}

// An Amount is what a change adds to a column.
type Amount struct {
	// Whole is the amount as an integer. If IsDecimal is set, it counts the smallest steps
	// at this scale: 125 at scale 2 is 1.25.
	Whole     int64
	IsDecimal bool
	Scale     int
	// Large is set instead of Whole for a decimal that cannot be written as such a count.
	Large *big.Rat
}

// Number returns the amount exactly.
func (a Amount) Number() *big.Rat {
	if a.Large != nil {
		return a.Large
	}
	n := new(big.Rat).SetInt64(a.Whole)
	if a.Scale > 0 {
		n.Quo(n, powerOfTen(a.Scale))
	}
	return n
}

// IsZero reports whether the amount is nothing.
func (a Amount) IsZero() bool { return a.Whole == 0 && (a.Large == nil || a.Large.Sign() == 0) }

// IsZeroNumber reports whether a cell is 0, and not NULL.
func IsZeroNumber(cell any) bool {
	n, isNumber := NumberOf(cell)
	return cell != nil && isNumber && n.Sign() == 0
}

// Add returns the value that the column would be given if delta were added to a cell.
func (c *Codec) Add(cell driver.Value, delta Amount) (_ driver.Value, known bool) {
	if !delta.IsDecimal {
		n, known := cell.(int64)
		sum := n + delta.Whole
		return sum, (known || cell == nil) && (sum > n) == (delta.Whole > 0)
	}
	if units, ok := c.CountUnits(cell); ok && delta.Large == nil {
		return unitsText(units+delta.Whole, delta.Scale), true
	}
	old, isNumber := NumberOf(cell)
	if !isNumber {
		return nil, false
	}
	if c.Unit != nil {
		return DecimalText(old.Add(old, delta.Number())), true
	}
	// If the column has no scale, a sum keeps the decimals of its terms. pgx does not report how many decimals a zero has.
	_, fraction, _ := strings.Cut(cellText(cell), ".")
	known = old.Sign() != 0 || c.library.Native == nil
	return old.Add(old, delta.Number()).FloatString(max(len(fraction), Decimals(delta.Number()))), known
}
