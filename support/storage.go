package support

import (
	"database/sql/driver"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// A storage is a column's type, for the few types whose stored values can be foreseen.
type storage struct {
	// kind is one of the integers, Decimal, Text, Bytes or Bool. Any other type has none.
	kind Type
	// size is the most bytes of Text or Bytes, or the digits of a Decimal. scale is those after its point.
	size, scale int
}

// maxForeseenText is short enough for any row and any index.
const maxForeseenText = 255

var sqlTypePattern = regexp.MustCompile(`^([a-z ]+?)(?:\((\d+)(?:,(\d+))?\))?( unsigned)?$`)

var integerTypes = map[string][2]Type{
	"tinyint": {Int8, Uint8}, "smallint": {Int16, Uint16}, "mediumint": {Int24, Uint24},
	"int": {Int32, Uint32}, "integer": {Int32, Uint32}, "bigint": {Int64, Uint64},
}

// storageOf takes a type as the server prints it.
func storageOf(sqlType string, postgres bool) storage {
	parts := sqlTypePattern.FindStringSubmatch(sqlType)
	if parts == nil {
		return storage{}
	}
	name, unsigned := parts[1], parts[4] != ""
	size, _ := strconv.Atoi(parts[2])
	scale, _ := strconv.Atoi(parts[3])
	if signs, ok := integerTypes[name]; ok && unsigned {
		return storage{kind: signs[1]}
	} else if ok {
		return storage{kind: signs[0]}
	}
	switch name {
	case "numeric", "decimal":
		if size > 0 && !unsigned {
			return storage{kind: Decimal, size: size, scale: scale}
		}
	case "text", "mediumtext", "longtext":
		return storage{kind: Text, size: maxForeseenText}
	case "bytea", "blob", "mediumblob", "longblob":
		return storage{kind: Bytes, size: maxForeseenText}
	case "character varying", "varchar":
		if postgres && size == 0 {
			size = math.MaxInt
		}
		return storage{kind: Text, size: min(size, maxForeseenText)}
	case "varbinary":
		return storage{kind: Bytes, size: min(size, maxForeseenText)}
	case "boolean":
		return storage{kind: Bool}
	}
	return storage{}
}

// stores returns the cell that a driver would give for a value once it is stored, if that is certain.
// Drivers differ in how they give text, so it follows the cell that the column has now.
func (s storage) stores(value, now driver.Value) (_ driver.Value, certain bool) {
	switch value := value.(type) {
	case int64:
		r := integerRanges[s.kind]
		return value, r.highest > 0 && value >= r.lowest && (value < 0 || uint64(value) <= r.highest)
	case bool:
		return value, s.kind == Bool
	case []byte:
		return value, s.kind == Bytes && len(value) > 0 && len(value) <= s.size
	case string:
		stored, certain := s.storesText(value)
		switch now.(type) {
		case string:
			return stored, certain
		case []byte:
			return []byte(stored), certain
		}
	}
	return nil, false
}

// argument returns what to send so that a cell is stored. Bytes would not be taken for text.
func (s storage) argument(cell driver.Value) driver.Value {
	if data, ok := cell.([]byte); ok && s.kind != Bytes {
		return string(data)
	}
	return cell
}

func (s storage) storesText(value string) (_ string, certain bool) {
	if s.kind == Decimal {
		return s.storesDecimal(value)
	}
	// Any character set has printable ASCII. The empty text is left out, as one sql_mode makes it NULL.
	unusual := strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
	return value, s.kind == Text && !unusual && value != "" && len(value) <= s.size
}

// storesDecimal takes only plain digits that need no rounding.
func (s storage) storesDecimal(value string) (_ string, certain bool) {
	digits, negative := strings.CutPrefix(value, "-")
	whole, fraction, hasPoint := strings.Cut(digits, ".")
	switch {
	case !isDigits(whole), hasPoint && !isDigits(fraction), len(whole) > 1 && whole[0] == '0':
		return "", false
	case len(fraction) > s.scale, len(strings.TrimPrefix(whole, "0")) > s.size-s.scale:
		return "", false
	case negative && strings.Trim(digits, "0.") == "":
		return "", false
	}
	if s.scale > 0 && !hasPoint {
		value += "."
	}
	return value + strings.Repeat("0", s.scale-len(fraction)), true
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
