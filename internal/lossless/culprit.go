package lossless

import (
	"iter"
	"reflect"
)

// culprit finds the innermost part of a value that fails the round trip, since encoding/json seldom names it.
func culprit(value reflect.Value, cause error, seen visits) *loss {
	if !encodesItself(value.Type()) && seen.first(value, value) {
		for step, part := range encodedParts(value) {
			if _, _, err := roundTrip(part); err != nil {
				return culprit(part, cause, seen).in(step)
			}
		}
	}
	return &loss{reason: unencodable, cause: cause}
}

// encodedParts yields what JSON encodes of a value, each part with its step in a path.
func encodedParts(value reflect.Value) iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		switch value.Kind() {
		case reflect.Pointer, reflect.Interface:
			if !value.IsNil() {
				yield("", addressable(value.Elem()))
			}
		case reflect.Struct:
			for field, part := range value.Fields() {
				if whyDropped(field) == "" && !yield("."+field.Name, exposed(part)) {
					return
				}
			}
		case reflect.Slice, reflect.Array:
			for i := range value.Len() {
				if !yield(indexStep(i), value.Index(i)) {
					return
				}
			}
		case reflect.Map:
			for _, part := range value.Seq2() {
				if !yield(keyStep, addressable(part)) {
					return
				}
			}
		}
	}
}
