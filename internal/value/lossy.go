package value

import (
	"bytes"
	"database/sql/driver"
	"encoding/json"
	"maps"
	"reflect"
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
func KeepUnseen(stored []byte, before, after driver.Value) driver.Value {
	old, oldIsJSON := jsonOf(before)
	now, nowIsJSON := jsonOf(after)
	if !oldIsJSON || !nowIsJSON || !json.Valid(stored) || sameJSON(string(stored), string(old)) {
		return after
	}
	return string(merge(stored, old, now))
}

func jsonOf(given driver.Value) (text []byte, isJSON bool) {
	switch given := given.(type) {
	case string:
		text = []byte(given)
	case Opaque:
		text, _ = json.Marshal(given.Value) // This is how pgx encodes it.
	}
	return text, json.Valid(text)
}

func merge(stored, before, after json.RawMessage) json.RawMessage {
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
		return encoded(mergeObjects(objects[0], objects[1], objects[2]))
	case areLists && len(lists[0]) == len(lists[1]):
		return encoded(mergeLists(lists[0], lists[1], lists[2]))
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

func mergeObjects(stored, before, after map[string]json.RawMessage) map[string]json.RawMessage {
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
			merged[own] = merge(stored[own], before[key], now)
		} else {
			merged[own] = now
		}
	}
	return merged
}

// mergeLists finds each item that is unchanged, wherever it has moved. Any other item is taken for an edit of the one
// that had its place, if that one is otherwise gone and the list has kept its length or only grown.
func mergeLists(stored, before, after []json.RawMessage) []json.RawMessage {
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
	for i, item := range after {
		switch {
		case merged[i] != nil:
		case i < len(before) && !taken[i] && len(after) >= len(before):
			merged[i] = merge(stored[i], before[i], item)
		default:
			merged[i] = item
		}
	}
	return merged
}
