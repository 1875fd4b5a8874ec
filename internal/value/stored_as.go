package value

import (
	"database/sql/driver"
	"math"
	"math/big"
	"strings"
	"time"
)

// IsStoredAs reports whether a cell is the value, allowing for rounding and padding. Unless
// judged is set, the server may have another spelling for the value.
func (c *Codec) IsStoredAs(value, cell driver.Value) (same, judged bool) {
	if value == nil || cell == nil {
		return value == cell, true
	}
	asked, stored := cellText(value), cellText(cell)
	switch value := value.(type) {
	case time.Time:
		at, isTime := cell.(time.Time)
		day := value.In(at.Location()).Format(time.DateOnly) + " 00:00:00"
		return isTime && (value.Sub(at).Abs() < time.Second || at.Format(time.DateTime) == day), isTime
	case float64:
		single, isSingle := cell.(float32)
		return isSingle && single == float32(value) || asked == stored || c.Type == Decimal && roundsTo(asked, stored), false
	}
	switch {
	case c.IsInteger(), c.Type == Decimal:
		return roundsTo(asked, stored), true
	case c.Type == Date:
		return strings.HasPrefix(stored, asked), false
	case c.Type == Bool:
		return (asked == "0") == (stored == "0"), true
	case c.Type == Text, c.Type == Char:
		// MySQL's enums and sets keep their own letter case and order.
		respelled := strings.EqualFold(asked, stored) || strings.Contains(asked, ",")
		return strings.TrimRight(asked, " ") == strings.TrimRight(stored, " "), !respelled
	case c.Type == Bytes:
		return strings.TrimRight(asked, "\x00") == strings.TrimRight(stored, "\x00"), true
	case c.Type == JSON:
		return sameJSON(asked, stored), false
	}
	return asked == stored, false
}

// roundsTo reports whether two numbers differ by no more than about half of the second's last place.
func roundsTo(asked, stored string) bool {
	a, isNumber := new(big.Rat).SetString(asked)
	b, isAlsoNumber := new(big.Rat).SetString(stored)
	if !isNumber || !isAlsoNumber {
		return asked == stored
	}
	difference, _ := a.Sub(a, b).Float64()
	return math.Abs(difference) <= 0.6*lastPlace(stored)
}

func lastPlace(number string) float64 {
	_, fraction, _ := strings.Cut(number, ".")
	return math.Pow10(-len(fraction))
}
