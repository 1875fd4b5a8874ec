package repo

import (
	"math/big"
	"slices"
	"strconv"

	"github.com/sqlock/sqlock/internal/engine"
)

// Money nearly always fits in an int64, as a count of its column's smallest steps. This file does that
// case without big numbers, which would take most of a batch's time. Any other value takes the way of number.go.

// maxUnitDigits leaves room for the sum of two counts.
const maxUnitDigits = 18

// unitsOf reads a value as a count of steps of so many decimals. It takes only plain digits that need no rounding.
func unitsOf(value any, scale int) (units int64, ok bool) {
	switch value := value.(type) {
	case int64:
		return value, scale == 0 && value > -1e18 && value < 1e18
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

// units reads a value of a decimal column.
func (c *column) units(value any) (int64, bool) {
	if c.unit == nil {
		return 0, false
	}
	return unitsOf(value, c.Scale)
}

// countUnits works out which counts are within the limits of a decimal column.
func (c *column) countUnits() {
	c.allowedUnits = engine.AllUnits
	for _, lowest := range []*big.Rat{c.lowest, c.min} {
		c.allowedUnits = c.allowedUnits.Within(">=", lowest, c.Scale)
	}
	for _, highest := range []*big.Rat{c.highest, c.max} {
		c.allowedUnits = c.allowedUnits.Within("<=", highest, c.Scale)
	}
}
