package value

import (
	"encoding/hex"
	"strconv"
	"strings"
	"time"
)

// An Element is the type of an array that carries many values of one column. The
// statement's text then does not depend on their number, and is planned once.
//
// It is the widest of its family, with no length or scale. So the server rounds or
// refuses each value as it stores it, just as it would a single parameter.
type Element string

const (
	// BytesElement is the Element for bytes.
	BytesElement   Element = "bytea"
	integerElement Element = "bigint"
	numberElement  Element = "numeric"
	boolElement    Element = "boolean"
)

var postgresElements = map[string]Element{
	"smallint": integerElement, "integer": integerElement, "bigint": integerElement, "numeric": numberElement,
	"text": "text", "character varying": "text", "character": "bpchar", "bytea": BytesElement, "boolean": boolElement,
	"uuid": "uuid", "json": "json", "jsonb": "jsonb",
	"date": "date", "timestamp with time zone": "timestamptz", "timestamp without time zone": "timestamp",
}

// ElementFor takes the name of a PostgreSQL type. It returns "" if that has no Element.
func ElementFor(baseType string) Element { return postgresElements[baseType] }

var arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// Array returns n values as one array literal. It reports false unless every driver
// would send each value with the meaning that it has in the literal.
func (e Element) Array(n int, valueAt func(i int) any) (_ string, ok bool) {
	text := append(make([]byte, 0, 16*n), '{')
	for i := range n {
		if i > 0 {
			text = append(text, ',')
		}
		if text, ok = e.appendValue(text, valueAt(i)); !ok {
			return "", false
		}
	}
	return string(append(text, '}')), e != ""
}

func (e Element) appendValue(text []byte, value any) (_ []byte, ok bool) {
	switch value := value.(type) {
	case nil:
		return append(text, "NULL"...), true
	case int64:
		return strconv.AppendInt(text, value, 10), e == integerElement || e == numberElement
	case bool:
		return strconv.AppendBool(text, value), e == boolElement
	case string:
		return append(append(append(text, '"'), arrayEscapes.Replace(value)...), '"'), e != BytesElement
	case []byte:
		return append(hex.AppendEncode(append(text, `"\\x`...), value), '"'), e == BytesElement && value != nil
	case time.Time:
		isTime := e == "date" || strings.HasPrefix(string(e), "timestamp")
		return value.AppendFormat(text, time.RFC3339Nano), isTime && value.Location() == time.UTC && value.Year() >= 1 && value.Year() <= 9999
	}
	return nil, false
}
