package lossless

import (
	"bytes"
	"reflect"
	"strconv"
	"time"
	"unicode/utf8"
	"unsafe"
)

// visits has the pairs of pointers, maps and slices that have been followed, so that a cycle ends.
type visits map[visit]bool

type visit struct {
	a, b   unsafe.Pointer
	length int
	of     reflect.Type
}

// first notes a pair, and reports whether it is new.
func (v visits) first(a, b reflect.Value) bool {
	pair := visit{of: a.Type()}
	switch a.Kind() {
	case reflect.Slice:
		pair.length = a.Len()
	case reflect.Pointer, reflect.Map:
	default:
		return true
	}
	pair.a, pair.b = a.UnsafePointer(), b.UnsafePointer()
	seen := v[pair]
	v[pair] = true
	return !seen
}

// A comparison goes through a value and what JSON has made of it.
type comparison struct {
	visits
	// inUTC, unless it is nil, takes the times that JSON has moved, which then count as kept. It has each one's text, and its text in UTC.
	inUTC map[string]string
}

func strictly() comparison { return comparison{visits: visits{}} }

// compare returns the first part of original that decoded lacks, or nil. Both are addressable, and have one type.
func (v comparison) compare(original, decoded reflect.Value) *loss {
	if same, known := sameMeaning(original, decoded); known {
		return lossUnless(same || v.noteMoved(original), badMarshaler)
	}
	lost := v.compareParts(original, decoded)
	if lost != nil && lost.reason != notUTF8 && encodesItself(original.Type()) {
		lost.reason = badMarshaler
	}
	return lost
}

// noteMoved reports whether value is a time whose zone's offset has seconds, as most did before 1900. JSON drops those.
func (v comparison) noteMoved(value reflect.Value) bool {
	if v.inUTC == nil || !value.CanConvert(timeType) {
		return false
	}
	moment := value.Convert(timeType).Interface().(time.Time)
	v.inUTC[strconv.Quote(moment.Format(time.RFC3339Nano))] = strconv.Quote(moment.UTC().Format(time.RFC3339Nano))
	_, offset := moment.Zone()
	return offset%60 != 0
}

func (v comparison) compareParts(original, decoded reflect.Value) *loss {
	if !v.first(original, decoded) {
		return nil
	}
	switch original.Kind() {
	case reflect.Struct:
		return v.compareFields(original, decoded)
	case reflect.Slice, reflect.Array:
		return v.compareItems(original, decoded)
	case reflect.Map:
		return v.compareEntries(original, decoded)
	case reflect.Pointer:
		if original.IsNil() || decoded.IsNil() || original.Equal(decoded) {
			return lossUnless(original.Equal(decoded), changed)
		}
		return v.compare(original.Elem(), decoded.Elem())
	case reflect.Interface:
		if original.IsNil() || decoded.IsNil() || original.Elem().Type() != decoded.Elem().Type() {
			return lossUnless(original.IsNil() && decoded.IsNil(), untyped)
		}
		return v.compare(addressable(original.Elem()), addressable(decoded.Elem()))
	case reflect.Func:
		return lossUnless(original.UnsafePointer() == decoded.UnsafePointer(), changed)
	case reflect.String:
		if !original.Equal(decoded) && !utf8.ValidString(original.String()) {
			return &loss{reason: notUTF8}
		}
	}
	return lossUnless(original.Equal(decoded), changed)
}

func (v comparison) compareFields(original, decoded reflect.Value) *loss {
	for i := range original.NumField() {
		lost := v.compare(exposed(original.Field(i)), exposed(decoded.Field(i)))
		if lost == nil {
			continue
		}
		field := original.Type().Field(i)
		if reason := whyDropped(field); reason != "" {
			lost = &loss{reason: reason}
		}
		return lost.in("." + field.Name)
	}
	return nil
}

// compareItems takes nil and empty for the same, as omitempty does. So does compareEntries.
func (v comparison) compareItems(original, decoded reflect.Value) *loss {
	if original.Len() != decoded.Len() {
		return &loss{reason: changed}
	}
	if original.Type().Elem() == reflect.TypeFor[byte]() { // There may be a million.
		return lossUnless(bytes.Equal(original.Bytes(), decoded.Bytes()), changed)
	}
	for i := range original.Len() {
		if lost := v.compare(original.Index(i), decoded.Index(i)); lost != nil {
			return lost.in(indexStep(i))
		}
	}
	return nil
}

func (v comparison) compareEntries(original, decoded reflect.Value) *loss {
	for key, value := range original.Seq2() {
		twin := entryFor(key, decoded)
		if !twin.IsValid() {
			if key.Kind() == reflect.String && !utf8.ValidString(key.String()) {
				return &loss{path: keyStep, reason: notUTF8}
			}
			return &loss{path: keyStep, reason: changed}
		}
		if lost := v.compare(addressable(value), addressable(twin)); lost != nil {
			return lost.in(keyStep)
		}
	}
	return lossUnless(original.Len() == decoded.Len(), changed)
}

// entryFor looks a key up in a map. It also finds a key that means the same but is not ==, such as a time.
func entryFor(key, in reflect.Value) reflect.Value {
	if value := in.MapIndex(key); value.IsValid() {
		return value
	}
	for other, value := range in.Seq2() {
		if strictly().compare(addressable(key), addressable(other)) == nil {
			return value
		}
	}
	return reflect.Value{}
}

// whyDropped returns the reason why JSON passes over a field, or "".
func whyDropped(field reflect.StructField) string {
	embedded := field.Type
	if embedded.Kind() == reflect.Pointer {
		embedded = embedded.Elem()
	}
	switch {
	case field.Tag.Get("json") == "-":
		return leftOut
	case field.IsExported(), field.Anonymous && embedded.Kind() == reflect.Struct:
		return ""
	}
	return unexported
}

func lossUnless(same bool, reason string) *loss {
	if same {
		return nil
	}
	return &loss{reason: reason}
}

// exposed returns an addressable field so that its methods can be called, even if it is not exported.
func exposed(field reflect.Value) reflect.Value {
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem()
}

func addressable(value reflect.Value) reflect.Value {
	if value.CanAddr() {
		return value
	}
	copied := reflect.New(value.Type()).Elem()
	copied.Set(value)
	return copied
}
