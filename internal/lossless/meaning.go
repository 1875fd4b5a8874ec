package lossless

import (
	"bytes"
	"database/sql/driver"
	"encoding"
	"encoding/json"
	"reflect"
	"strings"
	"time"
)

var timeType = reflect.TypeFor[time.Time]()

// sameMeaning compares types that have several forms in memory for one value. known is false for any other type.
func sameMeaning(a, b reflect.Value) (same, known bool) {
	switch t := a.Type(); {
	case t.Kind() == reflect.Struct && t.ConvertibleTo(timeType) && encodesItself(t):
		return a.Convert(timeType).Interface().(time.Time).Equal(b.Convert(timeType).Interface().(time.Time)), true
	case t == reflect.TypeFor[json.RawMessage]():
		return a.Len()+b.Len() == 0 || bytes.Equal(compact(a), compact(b)), true
	case t.Name() == "Numeric" && strings.HasSuffix(t.PkgPath(), "/pgtype"): // An import would link pgx into every program.
		return sameSQLValue(a, b)
	case encodesItself(t) && isOpaque(t):
		return equalByMethod(a, b)
	}
	return false, false
}

// compact returns a json.RawMessage as encoding/json writes it. That changes only its spaces and escapes.
func compact(raw reflect.Value) []byte {
	text, _ := json.Marshal(raw.Interface()) // Text that is no JSON gives nil, and so equals no JSON.
	return text
}

func sameSQLValue(a, b reflect.Value) (same, known bool) {
	first, known := a.Addr().Interface().(driver.Valuer)
	if !known {
		return false, false
	}
	x, errX := first.Value()
	y, errY := b.Addr().Interface().(driver.Valuer).Value()
	return errX == nil && errY == nil && reflect.DeepEqual(x, y), true
}

// equalByMethod asks a type's Equal or, if the type is a number, its Cmp. The Cmp of another type may be only an order.
func equalByMethod(a, b reflect.Value) (same, known bool) {
	if equal := call(a, "Equal", b); equal.Kind() == reflect.Bool {
		return equal.Bool(), true
	}
	if _, isNumber := a.Addr().Interface().(interface{ Sign() int }); isNumber {
		if order := call(a, "Cmp", b); order.CanInt() {
			return order.Int() == 0, true
		}
	}
	return false, false
}

// call returns the one result of a's method that takes b or its address. It is the zero Value if there is no such method.
func call(a reflect.Value, name string, b reflect.Value) reflect.Value {
	method := a.Addr().MethodByName(name)
	if !method.IsValid() || method.Type().NumIn() != 1 || method.Type().NumOut() != 1 {
		return reflect.Value{}
	}
	for _, argument := range []reflect.Value{b, b.Addr()} {
		if method.Type().In(0) == argument.Type() {
			return method.Call([]reflect.Value{argument})[0]
		}
	}
	return reflect.Value{}
}

func encodesItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[json.Marshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

// isOpaque reports whether a type has no exported field. If it has one, its Equal may ignore data that callers can see.
func isOpaque(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return true
	}
	for field := range t.Fields() {
		if field.IsExported() {
			return false
		}
	}
	return true
}
