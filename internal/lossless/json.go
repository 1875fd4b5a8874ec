// Package lossless encodes a value as JSON only if decoding gives that value back.
package lossless

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

// JSON returns the encoding of *value. Its error names the part that would be lost, and never shows a value.
func JSON[T any](value *T) ([]byte, error) {
	original := reflect.ValueOf(value).Elem()
	text, decoded, err := roundTrip(original)
	var lost *loss
	lenient := comparison{visits{}, map[string]string{}}
	if err != nil {
		lost = culprit(original, err, visits{})
	} else if lost = lenient.compare(original, decoded); lost == nil && len(lenient.inUTC) > 0 {
		text, lost = respell(text, lenient.inUTC, original)
	}
	if lost != nil {
		return nil, lost.in(strings.TrimLeft(original.Type().String(), "*"))
	}
	return text, nil
}

// respell replaces strings in the encoding of original, and checks the result.
func respell(text []byte, spellings map[string]string, original reflect.Value) ([]byte, *loss) {
	var pairs []string
	for old, spelling := range spellings {
		pairs = append(pairs, old, spelling)
	}
	text = []byte(strings.NewReplacer(pairs...).Replace(string(text)))
	decoded := reflect.New(original.Type())
	if err := json.Unmarshal(text, decoded.Interface()); err != nil {
		return nil, &loss{reason: unencodable, cause: err}
	}
	return text, strictly().compare(original, decoded.Elem())
}

// roundTrip encodes an addressable value, and decodes that into a new one.
func roundTrip(value reflect.Value) (text []byte, decoded reflect.Value, err error) {
	decoded = reflect.New(value.Type())
	if text, err = json.Marshal(value.Addr().Interface()); err == nil {
		err = json.Unmarshal(text, decoded.Interface())
	}
	return text, decoded.Elem(), err
}

// A loss is a part of a value that JSON does not keep.
type loss struct {
	path, reason string
	// cause stays out of the message, since the errors of encoding/json and of marshalers quote values.
	cause error
}

func (l *loss) Error() string { return l.path + " " + l.reason }
func (l *loss) Unwrap() error { return l.cause }

// in puts a step before the path.
func (l *loss) in(step string) *loss {
	l.path = step + l.path
	return l
}

// The reasons for a loss, each with its remedy.
const (
	unexported   = "is not exported, so JSON drops it; export it, or give the struct MarshalJSON and UnmarshalJSON methods"
	leftOut      = `has the tag json:"-", so JSON drops it; remove the tag, or leave the field empty`
	untyped      = "is an interface, whose value would come back as another type; give it a concrete type"
	notUTF8      = "is not valid UTF-8, so JSON changes it; make it a []byte"
	badMarshaler = "is changed by its type's own encoding; make MarshalJSON and UnmarshalJSON keep all of it, or use another type"
	changed      = "would come back changed; give it a JSON name of its own, and a type that JSON keeps"
	unencodable  = "cannot be encoded and decoded again; give it a concrete type and a value that JSON can hold"
)

// keyStep stands for a map's key in a path, because the key is a value.
const keyStep = "[key]"

func indexStep(i int) string { return fmt.Sprintf("[%d]", i) }
