package value

import (
	"bytes"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Same reports whether two values are exactly the same.
func Same(a, b any) bool {
	switch a := a.(type) {
	case nil, int64, string, bool:
		return a == b
	case []byte:
		b, ok := b.([]byte)
		return ok && bytes.Equal(a, b)
	case time.Time:
		b, ok := b.(time.Time)
		return ok && a.Equal(b)
	case float64:
		b, ok := b.(float64)
		return ok && math.Float64bits(a) == math.Float64bits(b)
	case Opaque: // DeepEqual takes NaN to differ from itself.
		return reflect.DeepEqual(a, b) || fmt.Sprintf("%#v", a) == fmt.Sprintf("%#v", b) && strings.Contains(fmt.Sprint(a), "NaN")
	}
	return reflect.DeepEqual(a, b)
}

// SameCell reports whether two cells have the same value. It allows for MySQL's two
// protocols, one of which gives numbers as text.
func SameCell(a, b driver.Value) bool {
	if reflect.TypeOf(a) == reflect.TypeOf(b) || a == nil || b == nil {
		return Same(a, b)
	}
	return cellText(a) == cellText(b)
}

func cellText(cell driver.Value) string {
	switch cell := cell.(type) {
	case []byte:
		return string(cell)
	case bool: // MySQL's booleans are numbers.
		if cell {
			return "1"
		}
		return "0"
	}
	return fmt.Sprint(cell)
}

// MeanTheSame allows for a row that has been through a client, which may spell a number or JSON another way.
func (c *Codec) MeanTheSame(a, b any) bool {
	switch {
	case Same(a, b):
		return true
	case a == nil || b == nil:
		return false
	case c.Type == Decimal:
		return sameNumber(a, b)
	case c.Type == JSON:
		return sameJSON(a, b)
	}
	return false
}

func sameNumber(a, b any) bool {
	x, isNumber := NumberOf(a)
	y, isAlsoNumber := NumberOf(b)
	return isNumber && isAlsoNumber && x.Cmp(y) == 0
}

func sameJSON(a, b any) bool {
	x, isJSON := decodeJSON(a)
	y, isAlsoJSON := decodeJSON(b)
	return isJSON && isAlsoJSON && sameDocument(x, y)
}

func decodeJSON(value any) (document any, isJSON bool) {
	text, isText := value.(string)
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber() // As floats, two large integers could pass for one.
	err := decoder.Decode(&document)
	return document, isText && err == nil && !decoder.More()
}

func sameDocument(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, sameDocument)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, sameDocument)
	case json.Number:
		b, ok := b.(json.Number)
		return ok && (a == b || sameNumber(string(a), string(b)))
	}
	return a == b
}

// SizeOf returns about how many bytes a value or a cell takes.
func SizeOf(value any) int {
	const least = 16
	switch value := value.(type) {
	case string:
		return least + len(value)
	case []byte:
		return least + len(value)
	}
	return least
}

// LooseIdentity is like Identity, but the same for a value and its cell, and for texts that a collation may take for equal.
func LooseIdentity(key []any) string {
	parts := make([]string, len(key))
	for i, part := range key {
		if moment, isTime := part.(time.Time); isTime {
			part = moment.UTC()
		}
		parts[i] = strings.ToLower(strings.TrimRight(cellText(part), " "))
	}
	return strings.Join(parts, "\x00")
}

// SizeOfAll adds up the sizes of some values.
func SizeOfAll[T any](values []T) (size int) {
	for _, one := range values {
		size += SizeOf(one)
	}
	return size
}
