package value

import (
	"cmp"
	"database/sql/driver"
	"strings"
)

// maxForeseenText is short enough for any row and any index.
const maxForeseenText = 255

// Stores returns the cell that a driver would give for a value once it is stored, if that is certain.
// Drivers differ in how they give text, so it follows the cell that the column has now.
func Stores(s Form, value, now driver.Value) (_ driver.Value, certain bool) {
	switch typed := value.(type) {
	case int64:
		return value, s.Type.IsInteger() && s.Type.Range().Has(typed)
	case bool:
		return value, s.Type == Bool
	case []byte:
		return value, s.Type == Bytes && s.Size == 0 && len(typed) > 0 && len(typed) <= min(cmp.Or(s.Room, maxForeseenText), maxForeseenText)
	case string:
		stored, certain := storesText(s, typed)
		switch now.(type) {
		case string:
			return stored, certain
		case []byte:
			return []byte(stored), certain
		}
	}
	return nil, false
}

// Argument returns what to send so that a cell is stored. Bytes would not be taken for text.
func Argument(s Form, cell driver.Value) driver.Value {
	if data, ok := cell.([]byte); ok && s.Type != Bytes {
		return string(data)
	}
	return cell
}

func storesText(s Form, value string) (_ string, certain bool) {
	if s.Type == Decimal {
		return storesDecimal(s, value)
	}
	// Any character set has printable ASCII. The empty text is left out, as one sql_mode makes it NULL.
	unusual := strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
	return value, s.Type == Text && !unusual && value != "" && len(value) <= min(cmp.Or(s.Size, maxForeseenText), maxForeseenText)
}

// maxFreeDecimal is far below what a column with no precision can keep.
const maxFreeDecimal = 1000

// storesDecimal returns the text that the server will give back for a decimal. That is
// certain only for plain digits that need no rounding.
func storesDecimal(s Form, value string) (_ string, certain bool) {
	digits, negative := strings.CutPrefix(value, "-")
	whole, fraction, hasPoint := strings.Cut(digits, ".")
	switch {
	case !isDigits(whole), hasPoint && !isDigits(fraction), len(whole) > 1 && whole[0] == '0':
		return "", false
	case negative && (s.Unsigned || strings.Trim(digits, "0.") == ""), s.Scale < 0:
		return "", false
	case s.Precision == 0:
		return value, len(value) <= maxFreeDecimal
	case len(fraction) > s.Scale, len(strings.TrimPrefix(whole, "0")) > s.Precision-s.Scale:
		return "", false
	}
	if s.Scale > 0 && !hasPoint {
		value += "."
	}
	return value + strings.Repeat("0", s.Scale-len(fraction)), true
}

func isDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}
