package value

import (
	"fmt"
	"reflect"
	"strconv"
	"time"
)

// Identity returns a text that stands for a key. Two keys have the same text only if they are the same key.
func Identity(key []any) string {
	text := make([]byte, 0, 64) // This stays on the stack, which matters since a batch asks several times for each row.
	for _, part := range key {
		if opaque, ok := part.(Opaque); ok && opaque.Spelling != nil {
			part = opaque.Spelling
		}
		switch part := part.(type) {
		case string, []byte:
			text = fmt.Appendf(text, "%q,", part)
		case int64:
			text = append(strconv.AppendInt(text, part, 10), ',')
		case time.Time: // A column without a zone goes by the clock, and any other by the instant.
			text = append(part.AppendFormat(text, time.RFC3339Nano), ',')
		case Opaque:
			text = appendContents(text, reflect.ValueOf(part.Value))
		default:
			text = fmt.Appendf(text, "%v,", part)
		}
	}
	return string(text)
}

// appendContents writes all that a value holds, and no address.
func appendContents(text []byte, v reflect.Value) []byte {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return appendContents(text, v.Elem())
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Location]() { // It has a cache, and its name is enough.
			return appendContents(text, v.Field(0))
		}
		for i := range v.NumField() {
			text = appendContents(text, v.Field(i))
		}
	case reflect.Slice, reflect.Array:
		text = fmt.Appendf(text, "%d[", v.Len())
		for i := range v.Len() {
			text = appendContents(text, v.Index(i))
		}
	default:
		text = fmt.Appendf(text, "%#v", v)
	}
	return append(text, ',')
}
