package table

import (
	"reflect"
	"slices"
	"strconv"

	"github.com/sqlock/sqlock/internal/value"
)

// A Key names a row, both as the caller gave it and as the driver takes it.
type Key struct {
	// Pointer points to the key as the caller gave it.
	Pointer any
	Values  []any
	// By is nil if Values are those of the table's own key.
	By *FurtherKey
}

// A FurtherKey is another way to name a table's rows. Rows are still locked by the table's own
// key, so that each has one place in the lock order.
type FurtherKey struct {
	Name    string
	Columns []*Column
	Index   KeyIndex
	goType  reflect.Type
}

// KeyAt converts the key that pointer points to. by is nil for the table's own key.
func (t *Table) KeyAt(by *FurtherKey, pointer any) (key Key, err error) {
	key = Key{Pointer: pointer, By: by}
	if by != nil {
		key.Values, err = Encode(by.Columns, by.fields(pointer))
	} else {
		key.Values, err = Encode(t.Key, t.Model.KeyFields(pointer))
	}
	return key, err
}

// RoundsKey reports whether a key names another value than the caller's own.
func (t *Table) RoundsKey(key Key) bool {
	if key.By != nil {
		return Rounds(key.By.Columns, key.By.fields(key.Pointer))
	}
	return slices.ContainsFunc(t.Key, (*Column).MayRound) && Rounds(t.Key, t.Model.KeyFields(key.Pointer))
}

// KeyOf converts the own key of a model.
func (t *Table) KeyOf(model any) (Key, error) { return t.KeyAt(nil, t.Model.KeyOf(model)) }

// KeysOf returns the values of each model's own key.
func (t *Table) KeysOf(models []any) ([][]any, error) { return t.ValuesInEach(models, t.Key) }

// ValuesInEach is ValuesIn for several models.
func (t *Table) ValuesInEach(models []any, columns []*Column) (all [][]any, err error) {
	all = make([][]any, len(models))
	for i, model := range models {
		if all[i], err = t.ValuesIn(model, columns); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// ColumnsOf returns the columns that a key has values for.
func (t *Table) ColumnsOf(key Key) []*Column {
	if key.By != nil {
		return key.By.Columns
	}
	return t.Key
}

// Typed returns the key as the repository takes it, for an error.
func (k Key) Typed() any {
	if k.Pointer == nil {
		return nil
	}
	return reflect.ValueOf(k.Pointer).Elem().Interface()
}

// IsComplete is false for a new row's key that the server is to fill.
func (k Key) IsComplete() bool { return !slices.ContainsFunc(k.Values, IsAbsent) }

// Identity returns a text that no other key of the table has.
func (k Key) Identity() string {
	if k.By != nil {
		return strconv.Quote(k.By.Name) + "=" + value.Identity(k.Values)
	}
	return value.Identity(k.Values)
}

// ValuesOf returns the Values of each key.
func ValuesOf(keys []Key) [][]any {
	values := make([][]any, len(keys))
	for i, key := range keys {
		values[i] = key.Values
	}
	return values
}

// fields returns pointers to the parts of the key that pointer points to.
func (k *FurtherKey) fields(pointer any) []any {
	if len(k.Columns) == 1 {
		return []any{pointer}
	}
	parts := make([]any, len(k.Columns))
	for i := range parts {
		parts[i] = reflect.ValueOf(pointer).Elem().Field(i).Addr().Interface()
	}
	return parts
}
