package value

import (
	"database/sql/driver"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// A Storage is a column's type, for the few types whose stored values can be foreseen.
type Storage struct {
	// Kind is one of the integers, Decimal, Text, Bytes or Bool. It is empty for any other type.
	Kind Type
	// Size is the most bytes of Text or Bytes, or the number of digits of a Decimal. Scale is the
	// number of digits after the point. A Decimal with no Size keeps each value's own digits.
	Size, Scale int
}

// maxForeseenText is short enough for any row and any index.
const maxForeseenText = 255

var sqlTypePattern = regexp.MustCompile(`^([a-z ]+?)(?:\((\d+)(?:,(\d+))?\))?( unsigned)?$`)

var integerTypes = map[string][2]Type{
	"tinyint": {Int8, Uint8}, "smallint": {Int16, Uint16}, "mediumint": {Int24, Uint24},
	"int": {Int32, Uint32}, "integer": {Int32, Uint32}, "bigint": {Int64, Uint64},
}

// StorageOf returns the Storage for a type, spelled as a server prints it.
func StorageOf(sqlType string) Storage {
	parts := sqlTypePattern.FindStringSubmatch(sqlType)
	if parts == nil {
		return Storage{}
	}
	name, unsigned := parts[1], parts[4] != ""
	size, _ := strconv.Atoi(parts[2])
	scale, _ := strconv.Atoi(parts[3])
	if signs, ok := integerTypes[name]; ok && unsigned {
		return Storage{Kind: signs[1]}
	} else if ok {
		return Storage{Kind: signs[0]}
	}
	switch name {
	case "numeric", "decimal":
		if !unsigned {
			return Storage{Kind: Decimal, Size: size, Scale: scale}
		}
	case "text", "mediumtext", "longtext":
		return Storage{Kind: Text, Size: maxForeseenText}
	case "bytea", "blob", "mediumblob", "longblob":
		return Storage{Kind: Bytes, Size: maxForeseenText}
	case "character varying", "varchar":
		if parts[2] == "" {
			size = math.MaxInt
		}
		return Storage{Kind: Text, Size: min(size, maxForeseenText)}
	case "varbinary":
		return Storage{Kind: Bytes, Size: min(size, maxForeseenText)}
	case "boolean":
		return Storage{Kind: Bool}
	}
	return Storage{}
}

// Stores returns the cell that a driver would give for a value once it is stored, if that is certain.
// Drivers differ in how they give text, so it follows the cell that the column has now.
func Stores(s Storage, value, now driver.Value) (_ driver.Value, certain bool) {
	switch typed := value.(type) {
	case int64:
		return value, s.Kind.IsInteger() && s.Kind.Range().Has(typed)
	case bool:
		return value, s.Kind == Bool
	case []byte:
		return value, s.Kind == Bytes && len(typed) > 0 && len(typed) <= s.Size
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
func Argument(s Storage, cell driver.Value) driver.Value {
	if data, ok := cell.([]byte); ok && s.Kind != Bytes {
		return string(data)
	}
	return cell
}

func storesText(s Storage, value string) (_ string, certain bool) {
	if s.Kind == Decimal {
		return storesDecimal(s, value)
	}
	// Any character set has printable ASCII. The empty text is left out, as one sql_mode makes it NULL.
	unusual := strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
	return value, s.Kind == Text && !unusual && value != "" && len(value) <= s.Size
}

// maxFreeDecimal is far below what a column with no precision can keep.
const maxFreeDecimal = 1000

// storesDecimal returns the text that the server will give back for a decimal. That is
// certain only for plain digits that need no rounding.
func storesDecimal(s Storage, value string) (_ string, certain bool) {
	digits, negative := strings.CutPrefix(value, "-")
	whole, fraction, hasPoint := strings.Cut(digits, ".")
	switch {
	case !isDigits(whole), hasPoint && !isDigits(fraction), len(whole) > 1 && whole[0] == '0':
		return "", false
	case negative && strings.Trim(digits, "0.") == "":
		return "", false
	case s.Size == 0:
		return value, len(value) <= maxFreeDecimal
	case len(fraction) > s.Scale, len(strings.TrimPrefix(whole, "0")) > s.Size-s.Scale:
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
