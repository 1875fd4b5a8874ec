package value

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/sqlock/sqlock/internal/record"
)

// This file serves the Go types that some driver cannot scan or send by itself.

// Target returns what to scan into for a pointer to c's field.
func (c *Codec) Target(field any) any {
	if c.adapt == nil {
		return field
	}
	return c.adapt(field)
}

// NullableJSON lets a json.RawMessage take NULL.
func NullableJSON(field any) any {
	if raw, ok := field.(*json.RawMessage); ok {
		return (*[]byte)(raw)
	}
	return field
}

// ScanInteger stores c's value in the integer that target points to. NULL counts as 0.
func (c *Codec) ScanInteger(value, target any) error {
	to := reflect.ValueOf(target).Elem()
	n, isInt64 := value.(int64)
	switch {
	case value == nil:
		to.SetZero()
	case isInt64 && to.CanInt() && !to.OverflowInt(n):
		to.SetInt(n)
	default:
		if err := record.Assign(target, value); err != nil {
			return fmt.Errorf("sqlock: the value of %s: %w", c.Label, err)
		}
	}
	return nil
}

// Int64Of reads a value or a cell of an integer column.
func (c *Codec) Int64Of(value any) (int64, error) {
	if n, ok := value.(int64); ok {
		return n, nil
	}
	var n int64
	err := c.ScanInteger(value, &n)
	return n, err
}

// Reset zeroes what a pointer points to.
func Reset(pointer any) { reflect.ValueOf(pointer).Elem().SetZero() }

// ResetOn returns err. If that is not nil, it also zeroes a result, so that no half of one reaches the caller.
func ResetOn(result any, err error) error {
	if err != nil {
		Reset(result)
	}
	return err
}

// An adapter turns a cell into one that its field can take.
type adapter struct {
	field   any
	convert func(cell driver.Value) (driver.Value, error)
}

// Scan implements sql.Scanner.
func (a adapter) Scan(cell any) (err error) {
	if cell != nil {
		if cell, err = a.convert(cell); err != nil {
			return err
		}
	}
	return record.Assign(a.field, cell)
}

// adapterFor returns a function that turns a pointer to c's field into a target for Scan,
// or nil if the pointer can be the target as it is. sample points to a field of that type.
func (c *Codec) adapterFor(sample any) func(field any) any {
	through := func(convert func(driver.Value) (driver.Value, error)) func(any) any {
		return func(field any) any { return adapter{field, convert} }
	}
	switch {
	case c.habits.Widened:
		return through(narrowFloat)
	case c.Type == TimeOfDay && isTimeField(sample):
		return through(parseClock)
	case c.habits.ZeroTime != nil:
		return through(restoreZeroTime)
	case c.library.Native != nil:
		return nil
	case c.Type == Array && isPlainSlice(sample):
		return func(field any) any { return c.library.Array(field) }
	case c.Type == Interval && isDurationField(sample):
		return through(parseInterval)
	case c.Type == JSON && needsMarshal(sample):
		return func(field any) any { return jsonField{field} }
	case c.Type != Bytes && strings.HasSuffix(behindPointers(sample).PkgPath(), "/pgx/v5/pgtype"):
		return through(c.textForPGX)
	}
	return NullableJSON
}

func behindPointers(field any) reflect.Type {
	t := reflect.TypeOf(field)
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

// textForPGX gives pgx's types what pgx's own driver would, where lib/pq has bytes or a time.
func (c *Codec) textForPGX(cell driver.Value) (driver.Value, error) {
	if clock, isTime := cell.(time.Time); isTime && c.Type == TimeOfDay {
		text, _, _ := strings.Cut(clockText(clock), "+")
		return text, nil
	}
	if data, isBytes := cell.([]byte); isBytes {
		return string(data), nil
	}
	return cell, nil
}

func isTimeField(field any) bool {
	switch field.(type) {
	case *time.Time, **time.Time, *sql.NullTime:
		return true
	}
	return false
}

func isDurationField(field any) bool {
	switch field.(type) {
	case *time.Duration, **time.Duration:
		return true
	}
	return false
}

// narrowFloat converts a float that was read as a double back to a float32. It is read
// that way because the server prints a float with only six digits.
func narrowFloat(cell driver.Value) (driver.Value, error) {
	wide, err := strconv.ParseFloat(cellText(cell), 64)
	return float32(wide), err
}

// restoreZeroTime undoes the driver's move of the first day to its own zone.
func restoreZeroTime(cell driver.Value) (driver.Value, error) {
	if t, isTime := cell.(time.Time); isTime && t.Equal(time.Date(1, time.January, 1, 0, 0, 0, 0, t.Location())) {
		return time.Time{}, nil
	}
	return cell, nil
}

// parseClock parses a time of day that pgx gives as text, into the time.Time that lib/pq would give.
func parseClock(cell driver.Value) (_ driver.Value, err error) {
	text, isText := cell.(string)
	if !isText {
		return cell, nil
	}
	days := 0
	if rest, atEnd := strings.CutPrefix(text, "24"); atEnd {
		text, days = "00"+rest, 1
	}
	for _, zone := range []string{"", "-07", "-07:00", "-07:00:00"} {
		var clock time.Time
		if clock, err = time.ParseInLocation(time.TimeOnly+zone, text, time.UTC); err == nil {
			return clock.AddDate(0, 0, days), nil
		}
	}
	return nil, err
}

// intervalUnits has pgx's lengths for a month and a year.
var intervalUnits = map[string]time.Duration{"year": 360 * 24 * time.Hour, "mon": 30 * 24 * time.Hour, "day": 24 * time.Hour}

// parseInterval reads the server's default style, such as "1 mon -2 days +03:00:00.5".
func parseInterval(cell driver.Value) (driver.Value, error) {
	var total time.Duration
	words := strings.Fields(cellText(cell))
	for ; len(words) > 1; words = words[2:] {
		n, err := strconv.ParseInt(words[0], 10, 64)
		unit := intervalUnits[strings.TrimSuffix(words[1], "s")]
		if err != nil || unit == 0 {
			return nil, fmt.Errorf("%q is not an interval in the IntervalStyle postgres", cellText(cell))
		}
		part := time.Duration(n) * unit
		if part/unit != time.Duration(n) || (total+part > total) != (part > 0) {
			return nil, fmt.Errorf("%q is too long for a time.Duration", cellText(cell))
		}
		total += part
	}
	if len(words) == 0 {
		return int64(total), nil
	}
	clock, err := time.ParseDuration(strings.Replace(strings.Replace(words[0], ":", "h", 1), ":", "m", 1) + "s")
	return int64(total + clock), err
}

// needsMarshal reports whether a JSON column's field is a struct, a map or a list that cannot convert itself.
func needsMarshal(field any) bool {
	t := behindPointers(field)
	if p := reflect.PointerTo(t); p.Implements(reflect.TypeFor[sql.Scanner]()) || p.Implements(reflect.TypeFor[driver.Valuer]()) {
		return false
	}
	return t.Kind() == reflect.Struct || t.Kind() == reflect.Map || t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8
}

// A jsonField goes through encoding/json, as it would in pgx.
type jsonField struct{ field any }

// Scan implements sql.Scanner.
func (j jsonField) Scan(cell any) error {
	Reset(j.field)
	if cell == nil {
		return nil
	}
	return json.Unmarshal([]byte(cellText(cell)), j.field)
}

func (j jsonField) value(nullable bool) (driver.Value, error) {
	data, err := json.Marshal(j.field)
	if nullable && string(data) == "null" {
		return nil, err
	}
	return string(data), err
}
