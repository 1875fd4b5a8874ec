package value

import (
	"bytes"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
)

// isLossy reports whether a value that is read into a field of this type, and sent again, may not be what was read.
func (c *Codec) isLossy(sample any) bool {
	held := behindPointers(sample)
	if held.Kind() == reflect.Struct && held.NumField() == 2 && held.Field(1).Name == "Valid" && held.Field(0).IsExported() {
		held = held.Field(0).Type // It is a wrapper for NULL.
	}
	if c.Type == Array && held.Kind() == reflect.Slice {
		held = held.Elem()
	}
	isText := held.Kind() == reflect.String || held.Kind() == reflect.Slice && held.Elem().Kind() == reflect.Uint8
	switch {
	case c.Type == JSON:
		return !isText
	case held == reflect.TypeFor[time.Duration]():
		return !c.IsInteger()
	case held.Kind() == reflect.Float32:
		return c.Type != Float32
	case held.Kind() == reflect.Float64:
		return c.Type == Decimal || c.Type == Money || c.Type == Array || c.IsInteger()
	}
	return false
}

// KeepUnseen returns what to store in a JSON column whose Go value has gone from before to after. It
// keeps the parts of the stored text that the Go value does not have, or has left as they were.
func KeepUnseen(stored []byte, before, after driver.Value) (driver.Value, error) {
	old, oldIsJSON := jsonOf(before)
	now, nowIsJSON := jsonOf(after)
	if !oldIsJSON || !nowIsJSON || !json.Valid(stored) || sameJSON(string(stored), string(old)) {
		return after, nil
	}
	var m merger
	merged := m.merge(stored, old, now)
	if m.isAmbiguous {
		return nil, errAmbiguous
	}
	return string(merged), nil
}

var errAmbiguous = errors.New("items of a stored JSON list have parts that the Go type lacks, and nothing tells which of the changed items they " +
	"belong to; give the type those fields, change one item at a time, or replace the value with To")

type merger struct{ isAmbiguous bool }

func jsonOf(given driver.Value) (text []byte, isJSON bool) {
	switch given := given.(type) {
	case string:
		text = []byte(given)
	case Opaque:
		text, _ = json.Marshal(given.Value) // This is how pgx encodes it.
	}
	return text, json.Valid(text)
}

func (m *merger) merge(stored, before, after json.RawMessage) json.RawMessage {
	if sameJSON(string(before), string(after)) {
		return stored
	}
	var objects [3]map[string]json.RawMessage
	var lists [3][]json.RawMessage
	areObjects, areLists := true, true
	for i, text := range []json.RawMessage{stored, before, after} {
		areObjects = areObjects && json.Unmarshal(text, &objects[i]) == nil && objects[i] != nil
		areLists = areLists && json.Unmarshal(text, &lists[i]) == nil && lists[i] != nil
	}
	switch {
	case areObjects:
		return encoded(m.mergeObjects(objects[0], objects[1], objects[2]))
	case areLists && len(lists[0]) == len(lists[1]):
		return encoded(m.mergeLists(lists[0], lists[1], lists[2]))
	}
	return after
}

func encoded(parts any) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(parts) // Each part is valid JSON.
	return bytes.TrimSpace(text.Bytes())
}

func (m *merger) mergeObjects(stored, before, after map[string]json.RawMessage) map[string]json.RawMessage {
	// A struct's field also takes a key in another letter case.
	unmatched := map[string]string{}
	for key := range stored {
		if before[key] == nil && after[key] == nil {
			unmatched[strings.ToLower(key)] = key
		}
	}
	storedAs := func(key string) string {
		if other, found := unmatched[strings.ToLower(key)]; found && stored[key] == nil && before[key] != nil {
			return other
		}
		return key
	}
	merged := maps.Clone(stored)
	for key := range before {
		if after[key] == nil {
			delete(merged, storedAs(key))
		}
	}
	for key, now := range after {
		if own := storedAs(key); stored[own] != nil && before[key] != nil {
			merged[own] = m.merge(stored[own], before[key], now)
		} else if !bytes.Equal(before[key], now) {
			merged[own] = now
		}
	}
	return merged
}

// mergeLists finds each item that is unchanged, wherever it has moved. If just one is not, and is in its old place, it has been edited.
func (m *merger) mergeLists(stored, before, after []json.RawMessage) []json.RawMessage {
	places := map[string][]int{}
	for i, item := range before {
		places[string(item)] = append(places[string(item)], i)
	}
	merged, taken := make([]json.RawMessage, len(after)), make([]bool, len(before))
	for i, item := range after {
		if i < len(before) && bytes.Equal(item, before[i]) {
			merged[i], taken[i] = stored[i], true
		}
	}
	for i, item := range after {
		for same := places[string(item)]; merged[i] == nil && len(same) > 0; same = same[1:] {
			if places[string(item)] = same[1:]; !taken[same[0]] {
				merged[i], taken[same[0]] = stored[same[0]], true
			}
		}
	}
	var changed []int
	for i, item := range after {
		if merged[i] == nil {
			merged[i], changed = item, append(changed, i)
		}
	}
	if len(changed) == 1 && len(after) == len(before) && !taken[changed[0]] {
		i := changed[0]
		merged[i] = m.merge(stored[i], before[i], after[i])
		return merged
	}
	for i := range before {
		m.isAmbiguous = m.isAmbiguous || len(changed) > 0 && !taken[i] && hasMore(stored[i], before[i])
	}
	return merged
}

// hasMore reports whether stored text has a key or a digit that was lost on the way to a Go value.
func hasMore(stored, seen json.RawMessage) bool {
	a, _ := decodeJSON(string(stored))
	b, _ := decodeJSON(string(seen))
	return !isPartOf(a, b)
}

func isPartOf(part, whole any) bool {
	switch part := part.(type) {
	case nil:
		return true
	case map[string]any:
		object, _ := whole.(map[string]any)
		for key, item := range part {
			if !isPartOf(item, object[key]) {
				return false
			}
		}
		return true
	case []any:
		list, _ := whole.([]any)
		return slices.EqualFunc(part, list, isPartOf)
	}
	return sameDocument(part, whole)
}
