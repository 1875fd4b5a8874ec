package repo

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/sqlock/sqlock/internal/backend"
)

// A rowKey is a key both as the caller gave it and as the driver takes it.
type rowKey struct {
	// pointer points to the caller's.
	pointer any
	values  []any
}

// keyAt converts the key that pointer points to. Most calls begin here, so it also reports a table that is unusable.
func (p *plan) keyAt(pointer any) (rowKey, error) {
	if p.unusable != nil {
		return rowKey{}, p.unusable
	}
	parts, err := values(p.key, p.model.KeyFields(pointer))
	return rowKey{pointer: pointer, values: parts}, err
}

// keyOfRow converts the key of the model that row points to.
func (p *plan) keyOfRow(row any) (rowKey, error) {
	if p.unusable != nil {
		return rowKey{}, p.unusable
	}
	return p.keyAt(p.model.KeyOf(row))
}

// typed returns the key as the repository takes it, for an error.
func (k rowKey) typed() any {
	if k.pointer == nil {
		return nil
	}
	return reflect.ValueOf(k.pointer).Elem().Interface()
}

// isComplete is false for a new row's key that the server is to fill.
func (k rowKey) isComplete() bool {
	return !slices.ContainsFunc(k.values, func(value any) bool { return value == absent{} })
}

// keyIs matches the row with this key, unless it is deleted.
func (p *plan) keyIs(key []any) []expr { return append(p.hasKey(key), p.alive...) }

func (p *plan) hasKey(key []any) []expr {
	match := make([]expr, len(key))
	for i, c := range p.key {
		match[i] = c.operand(key[i]).following(c.quoted + " = ")
	}
	return match
}

// keyOf picks the key out of a row's values.
func (p *plan) keyOf(row []any) []any {
	key := make([]any, len(p.key))
	for i, c := range p.key {
		key[i] = row[c.index]
	}
	return key
}

// identity is the same for two keys only if they are.
func identity(key []any) string {
	var text []byte
	for _, part := range key {
		if opaque, ok := part.(backend.Opaque); ok && opaque.Spelling != nil {
			part = opaque.Spelling
		}
		switch part := part.(type) {
		case string, []byte:
			text = fmt.Appendf(text, "%q,", part)
		case int64:
			text = append(strconv.AppendInt(text, part, 10), ',')
		case time.Time: // A column without a zone goes by the clock, and any other by the instant.
			text = append(part.AppendFormat(text, time.RFC3339Nano), ',')
		case backend.Opaque:
			text = fmt.Appendf(text, "%#v,", part.Value)
		default:
			text = fmt.Appendf(text, "%v,", part)
		}
	}
	return string(text)
}
