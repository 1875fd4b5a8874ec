package value

import (
	"math"
	"math/big"
	"slices"
	"strconv"
)

// Money nearly always fits in an int64, as a count of its column's smallest steps. This file does that
// case without big numbers, which would take most of a batch's time. Any other value takes the way of number.go.

// maxUnitDigits leaves room for the sum of two counts.
const maxUnitDigits = 18

// UnitsOf reads a value as a count of steps of so many decimals. It takes only plain digits that need no rounding.
func UnitsOf(value any, scale int) (units int64, ok bool) {
	switch value := value.(type) {
	case int64:
		if scale < 0 || scale > maxUnitDigits {
			return 0, false
		}
		limit := int64(math.Pow10(maxUnitDigits - scale))
		return value * int64(math.Pow10(scale)), value > -limit && value < limit
	case string:
		return parseUnits(value, scale)
	case []byte:
		return parseUnits(value, scale)
	}
	return 0, false
}

func parseUnits[Text string | []byte](text Text, scale int) (units int64, ok bool) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	whole, decimals := len(text), 0
	for i := range len(text) {
		switch c := text[i]; {
		case c >= '0' && c <= '9':
			units = 10*units + int64(c-'0')
		case c == '.' && whole == len(text):
			whole, decimals = i, len(text)-i-1
		default:
			return 0, false
		}
	}
	if whole == 0 || decimals > scale || whole+scale > maxUnitDigits {
		return 0, false
	}
	for range scale - decimals {
		units *= 10
	}
	if negative {
		return -units, true
	}
	return units, true
}

// unitsText writes a count as a decimal.
func unitsText(units int64, scale int) string {
	digits := strconv.AppendInt(make([]byte, 0, 48), units, 10)
	first := 0
	if units < 0 {
		first = 1
	}
	for len(digits)-first <= scale {
		digits = slices.Insert(digits, first, '0')
	}
	if scale > 0 {
		digits = slices.Insert(digits, len(digits)-scale, '.')
	}
	return string(digits)
}

// CountUnits reads a value of a decimal column.
func (c *Codec) CountUnits(value any) (int64, bool) {
	if c.Unit == nil {
		return 0, false
	}
	return UnitsOf(value, c.Scale)
}

// Units is a range of numbers with a fixed number of decimals. Each number is a count
// of the smallest step: with two decimals, 1.25 is 125.
type Units struct{ lowest, highest int64 }

// AllUnits leaves out only the ends of int64, which stand for what lies beyond.
var AllUnits = Units{math.MinInt64 + 1, math.MaxInt64 - 1}

// Has reports whether a count is in the range.
func (u Units) Has(count int64) bool { return count >= u.lowest && count <= u.highest }

// Within returns the part of the range whose values x satisfy "x operator number". A nil number leaves the range whole.
func (u Units) Within(operator string, number *big.Rat, scale int) Units {
	if number == nil {
		return u
	}
	steps := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil))
	steps.Mul(steps, number)
	below := new(big.Int).Div(steps.Num(), steps.Denom())
	switch exact := steps.IsInt(); {
	case operator == ">=" && exact:
		u.lowest = max(u.lowest, clamped(below, 0))
	case operator == ">=", operator == ">":
		u.lowest = max(u.lowest, clamped(below, 1))
	case operator == "<" && exact:
		u.highest = min(u.highest, clamped(below, -1))
	default:
		u.highest = min(u.highest, clamped(below, 0))
	}
	return u
}

func clamped(n *big.Int, plus int64) int64 {
	switch n.Add(n, big.NewInt(plus)); {
	case n.IsInt64():
		return n.Int64()
	case n.Sign() < 0:
		return math.MinInt64
	}
	return math.MaxInt64
}
