package value

import (
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"
)

// Encode returns what to send for a pointer to c's field. Unless it is opaque, it shares no memory with the field.
func (c *Codec) Encode(field any) (driver.Value, error) {
	// A combined write converts each field once for each call, so the usual ones skip reflection.
	switch field := field.(type) {
	case *int64:
		if field != nil {
			return *field, nil
		}
	case *int32:
		if field != nil {
			return int64(*field), nil
		}
	case *string:
		if field != nil && c.Type != Bytes && !c.habits.NeedsNumber {
			return c.fitText(*field), nil
		}
		if field != nil && c.Type == Decimal && !c.habits.DecimalAsText {
			if _, plain := parseUnits(*field, c.Scale); plain {
				return *field, nil
			}
		}
	}
	value, err := c.convert(field)
	if err != nil {
		return nil, fmt.Errorf("sqlock: the value for %s: %w", c.Label, err)
	}
	if text, isText := value.(string); isText && c.habits.NeedsNumber && !decimalSyntax.MatchString(strings.TrimSpace(text)) {
		return nil, fmt.Errorf("sqlock: the value for %s is not a finite number", c.Label)
	}
	if value != nil && c.habits.DecimalAsText {
		if n, isNumber := NumberOf(value); isNumber {
			return c.Rounded(n).FloatString(c.Scale), nil
		}
		return nil, fmt.Errorf("sqlock: the value for %s is not a finite number", c.Label)
	}
	if value == nil && c.Type == Array && !c.Nullable {
		return "{}", nil
	}
	if text, ok := value.(string); ok && c.Type == Bytes {
		value = c.bytesOf(text) // As text, PostgreSQL would read its backslashes as escapes.
	}
	data, isBytes := value.([]byte)
	switch {
	case !isBytes:
		return c.fit(value), nil
	case data == nil && (c.Nullable || c.Type == JSON):
		return nil, nil
	case c.Type == JSON:
		// Some driver settings send bytes as binary, which JSON columns refuse.
		return string(data), nil
	}
	if _, untyped := field.(*any); untyped && c.habits.BytesAreText {
		return string(data), nil // It was read so. Some driver settings would send it back as binary.
	}
	return c.fit(append([]byte{}, data...)), nil
}

// bytesOf converts text for a binary column. The text of a UUID would not fit in 16 bytes, so it stands for those.
func (c *Codec) bytesOf(text string) []byte {
	const size, textSize = 16, 36
	if c.Size == size && len(text) == textSize {
		if raw, err := hex.DecodeString(strings.ReplaceAll(text, "-", "")); err == nil && len(raw) == size {
			return raw
		}
	}
	return []byte(text)
}

// Boundary is like Encode, but for the end of a range. A time keeps its microseconds and a decimal its digits, so
// that it is not rounded past the column's value.
func (c *Codec) Boundary(field any) (driver.Value, error) {
	if !c.Type.IsTime() && !c.habits.DecimalAsText {
		return c.Encode(field)
	}
	finest := *c
	finest.Scale, finest.habits.DecimalAsText = max(6, c.Scale), false
	return finest.Encode(field)
}

// convert follows the rules of the driver that the model was generated for.
func (c *Codec) convert(field any) (driver.Value, error) {
	if c.library.Native != nil {
		return c.library.Native.Convert(reflect.ValueOf(field).Elem().Interface(), c.Type)
	}
	switch {
	case c.Type == Array && isPlainSlice(field):
		field = c.library.Array(reflect.ValueOf(field).Elem().Interface())
	case c.Type == Interval && isDurationField(field):
		return durationValue(field), nil
	case c.Type == JSON && needsMarshal(field):
		return jsonField{field}.value(c.Nullable)
	}
	value, err := driver.DefaultParameterConverter.ConvertValue(field)
	if err == nil {
		return value, nil
	}
	// It refuses the top half of uint64, which the MySQL driver takes.
	if large := reflect.Indirect(reflect.Indirect(reflect.ValueOf(field))); large.CanUint() && large.Uint() > math.MaxInt64 {
		return large.Uint(), nil
	}
	return nil, err
}

// isPlainSlice reports whether a field points to a slice that cannot convert itself.
func isPlainSlice(field any) bool {
	t := reflect.TypeOf(field)
	valuer := reflect.TypeFor[driver.Valuer]()
	return t.Elem().Kind() == reflect.Slice && !t.Implements(valuer)
}

// durationValue returns a field for which isDurationField holds as the text of an
// interval. The server would read a bare number as seconds.
func durationValue(field any) driver.Value {
	v := reflect.Indirect(reflect.ValueOf(field).Elem())
	if !v.IsValid() {
		return nil
	}
	return IntervalText(time.Duration(v.Int()))
}

// IntervalText writes a duration as hours, minutes and seconds, since before version 15 each number must fit in 32 bits.
func IntervalText(d time.Duration) string {
	sign := ""
	if d = d.Truncate(time.Microsecond); d < 0 {
		sign, d = "-", -d
	}
	seconds := int64(d / time.Second)
	return fmt.Sprintf("%s%d:%02d:%02d.%06d", sign, seconds/3600, seconds/60%60, seconds%60, (d % time.Second).Microseconds())
}
