package value

import (
	"database/sql/driver"
	"encoding/hex"
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// A Storage is what decides how the server stores a column's values. With the zero value, only the server can tell.
type Storage struct {
	Form Form
	// Kind is set for a type that a Form does not describe.
	Kind Kind
	// Labels are those of an enum.
	Labels []string
	// MaxBytes is the longest text or bytes that are sure to fit the column and its indexes.
	MaxBytes int
	// Unicode is set if the column takes any character, and Moment if it is MySQL's TIMESTAMP.
	Unicode, Moment bool
}

// A Kind is a type whose values are sent as text.
type Kind int

// The kinds.
const (
	Enum Kind = iota + 1
	UUID
	// VerbatimJSON keeps the text that it is given, and SortedJSON has a spelling of its own.
	VerbatimJSON
	SortedJSON
)

// IsKnown reports whether any of the column's values can be foreseen.
func (s Storage) IsKnown() bool { return s.Form.Type != Unspecified || s.Kind != 0 }

// Stores returns the cell that a driver would give for a value once it is stored, if that is certain.
// Drivers differ in how they give text and times, so it follows the cell that the column has now.
func (s Storage) Stores(value, now driver.Value) (_ driver.Value, certain bool) {
	form := s.Form
	switch typed := value.(type) {
	case int64:
		return value, form.Type.IsInteger() && form.Type.Range().Has(typed)
	case bool:
		if form.Type == Int8 { // It is MySQL's boolean.
			return map[bool]int64{true: 1}[typed], true
		}
		return value, form.Type == Bool
	case []byte:
		return value, form.Type == Bytes && form.Size == 0 && len(typed) > 0 && len(typed) <= s.MaxBytes
	case time.Time:
		return s.storesTime(typed, now)
	case string:
		if day, err := time.Parse(time.DateOnly, typed); form.Type == Date && err == nil {
			return s.storesTime(day, now)
		}
		stored, certain := s.storesText(typed)
		switch now := now.(type) {
		case nil: // Any Scanner for text has to take a string, which some drivers give.
			return stored, certain && (form.Type == Text || s.Kind == Enum)
		case string:
			return stored, certain
		case []byte:
			if s.Kind == UUID && len(now) == uuidBytes {
				raw, err := hex.DecodeString(strings.ReplaceAll(stored, "-", ""))
				return raw, certain && err == nil
			}
			return []byte(stored), certain && (s.Kind != SortedJSON || json.Valid(now))
		}
	}
	return nil, false
}

// Argument returns what to send so that a cell is stored.
func (s Storage) Argument(cell driver.Value) driver.Value {
	switch cell := cell.(type) {
	case []byte:
		if s.Kind == UUID && len(cell) == uuidBytes {
			return hex.EncodeToString(cell)
		}
		if s.Form.Type != Bytes { // They would not be taken for text.
			return string(cell)
		}
	case time.Time:
		switch s.Form.Type {
		case Date:
			return cell.Format(time.DateOnly)
		case LocalTime:
			return onClockOf(cell, time.UTC)
		}
		return cell.UTC()
	}
	return cell
}

// storesTime takes a time that Encode has rounded.
func (s Storage) storesTime(t time.Time, now driver.Value) (_ driver.Value, certain bool) {
	old, isTime := now.(time.Time)
	if !isTime {
		return nil, false
	}
	zone := old.Location()
	if s.Form.Type != Time {
		t = onClockOf(t, zone)
	}
	t = t.In(zone)
	// A server that stores the clock's reading cannot tell apart the two hours that have the same one.
	isPlain := onClockOf(t, zone).Equal(t) && t.Nanosecond()%int(math.Pow10(9-s.Form.Scale)) == 0
	fits := t.Year() > 1000 && t.Year() < lastYear && (!s.Moment || t.Year() > 1970 && t.Year() < 2038)
	return t, s.Form.Type.IsTime() && isPlain && fits && (s.Form.Type != Date || t.Format(time.TimeOnly) == "00:00:00")
}

// onClockOf returns the time at which a zone's clocks read what t's do.
func onClockOf(t time.Time, zone *time.Location) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone)
}

const uuidBytes = 16

var uuidSyntax = regexp.MustCompile(`^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

func (s Storage) storesText(value string) (_ string, certain bool) {
	switch {
	case s.Form.Type == Decimal:
		return storesDecimal(s.Form, value)
	case s.Kind == Enum:
		return value, slices.Contains(s.Labels, value)
	case s.Kind == UUID:
		return value, uuidSyntax.MatchString(value)
	case len(value) > s.MaxBytes || !utf8.ValidString(value) || strings.Contains(value, "\x00"):
		return "", false
	case !s.Unicode && strings.ContainsFunc(value, func(r rune) bool { return r > '~' || r < ' ' }): // Any character set has the rest.
		return "", false
	case s.Kind == VerbatimJSON, s.Kind == SortedJSON:
		return storesJSON(value, s.Kind)
	}
	return value, s.Form.Type == Text && (s.Form.Size == 0 || utf8.RuneCountInString(value) <= s.Form.Size)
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
