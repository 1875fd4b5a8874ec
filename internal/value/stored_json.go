package value

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxJSONDepth is well within what every server takes.
const maxJSONDepth = 20

// plainNumber matches the numbers that every server writes back as it got them.
var plainNumber = regexp.MustCompile(`^(?:0|-?[1-9]\d{0,14}|-?(?:0|[1-9]\d{0,6})\.\d{0,3}[1-9])$`)

// storesJSON returns the text that the server will give back for a document.
func storesJSON(text string, kind Kind) (_ string, certain bool) {
	document, isJSON := decodeJSON(text)
	// Servers differ on escapes for NUL and for halves of a pair.
	if !isJSON || !json.Valid([]byte(text)) || strings.Contains(strings.ToLower(text), `\ud`) {
		return "", false
	}
	sorted, certain := appendSorted(nil, document, maxJSONDepth)
	certain = certain && countKeys(text) == countKeys(string(sorted)) // The server would also read the value of a repeated key.
	if kind == VerbatimJSON {
		return text, certain
	}
	return string(sorted), certain
}

var jsonEscapes = strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

// appendSorted spells a document as PostgreSQL's jsonb and MySQL's JSON do: with spaces, and with the shortest keys first.
func appendSorted(text []byte, document any, depthLeft int) (_ []byte, certain bool) {
	certain = depthLeft > 0
	add := func(before string, part any) {
		var ok bool
		text, ok = appendSorted(append(text, before...), part, depthLeft-1)
		certain = certain && ok
	}
	separators := [...]string{"", ", "}
	switch document := document.(type) {
	case string:
		isControl := func(r rune) bool { return r < ' ' && !strings.ContainsRune("\n\r\t", r) }
		return fmt.Appendf(text, `"%s"`, jsonEscapes.Replace(document)), !strings.ContainsFunc(document, isControl)
	case json.Number:
		return append(text, document...), plainNumber.MatchString(string(document))
	case bool:
		return strconv.AppendBool(text, document), true
	case []any:
		text = append(text, '[')
		for i := 0; i < len(document) && certain; i++ {
			add(separators[min(i, 1)], document[i])
		}
		return append(text, ']'), certain
	case map[string]any:
		text = append(text, '{')
		keys := slices.SortedFunc(maps.Keys(document), func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
		for i := 0; i < len(keys) && certain; i++ {
			add(separators[min(i, 1)], keys[i])
			add(": ", document[keys[i]])
		}
		return append(text, '}'), certain
	}
	return append(text, "null"...), true
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

func countKeys(text string) int { return strings.Count(jsonString.ReplaceAllString(text, ""), ":") }
