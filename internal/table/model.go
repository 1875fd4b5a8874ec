package table

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/value"
)

func (t *Table) scanFields(row record.Row, fields []any) error {
	for i, c := range t.Columns {
		if err := row.ScanCell(i, c.Target(fields[i])); err != nil {
			return err
		}
	}
	return nil
}

// Into returns a function that scans a row into a model.
func (t *Table) Into(model any) func(record.Row) error {
	return func(row record.Row) error {
		value.Reset(model) // A Scanner may reuse memory that an earlier result shares.
		return t.scanFields(row, t.Model.Fields(model))
	}
}

// Values returns what to send for each column of a model.
func (t *Table) Values(model any) ([]any, error) { return Encode(t.Columns, t.Model.Fields(model)) }

// ValuesIn is Values for some of the columns.
func (t *Table) ValuesIn(model any, columns []*Column) ([]any, error) {
	return Encode(columns, Pick(t.Model.Fields(model), columns))
}

// ValuesAt is ValuesIn for a whole row as the server gave it. It runs users' Scanners on no other column.
func (t *Table) ValuesAt(row record.Row, columns []*Column) ([]any, error) {
	model := t.Model.New()
	fields := t.Model.Fields(model)
	for _, c := range columns {
		if err := row.ScanCell(c.Index, c.Target(fields[c.Index])); err != nil {
			return nil, err
		}
	}
	return t.ValuesIn(model, columns)
}

// Encode replaces the fields of these columns with their values.
func Encode(columns []*Column, fields []any) (_ []any, err error) {
	for i, c := range columns {
		if fields[i], err = c.Encode(fields[i]); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

// Pick returns those of a row's values or fields that belong to some columns.
func Pick(all []any, columns []*Column) []any {
	picked := make([]any, len(columns))
	for i, c := range columns {
		picked[i] = all[c.Index]
	}
	return picked
}

// Scan returns a row as a new model, with that model's values.
func (t *Table) Scan(row record.Row) (model any, values []any, err error) {
	model = t.Model.New()
	if err := t.scanFields(row, t.Model.Fields(model)); err != nil {
		return nil, nil, err
	}
	values, err = t.Values(model)
	return model, values, err
}

// Edit lets callback change a row, and returns what it changed. Each run gets a new model, so that runs share no
// memory. Edit compares the values that the driver would be sent, so it notices a slice that was edited in place.
func (t *Table) Edit(row record.Row, callback func(model any) error) ([]Change, error) {
	model := t.Model.New()
	fields := t.Model.Fields(model)
	if err := t.scanFields(row, fields); err != nil {
		return nil, err
	}
	const usualColumns = 16 // So many stay on the stack.
	before, err := Encode(t.Columns, append(make([]any, 0, usualColumns), fields...))
	if err == nil && t.Native && slices.ContainsFunc(before, value.IsOpaque) {
		_, before, err = t.Scan(row) // An opaque value shares its memory with the model.
	}
	if err != nil {
		return nil, err
	}
	if err := callback(model); err != nil {
		return nil, err
	}
	after, err := Encode(t.Columns, fields)
	if err != nil {
		return nil, err
	}
	changes, err := t.ChangesBetween(before, after)
	if err != nil {
		return nil, err
	}
	return keepUnseen(row, before, changes)
}

// MayLose reports whether a change stores a value that may lack a part of what its column holds.
func (ch Change) MayLose() bool {
	return ch.Kind == Set && (ch.Column.Lossy || ch.Column.Habits().ManySpellings)
}

// Preserving takes changes that come from a whole model, and returns them so that they keep what the model could not hold of row.
func (t *Table) Preserving(row record.Row, changes []Change) ([]Change, error) {
	if !slices.ContainsFunc(changes, Change.MayLose) {
		return changes, nil
	}
	before, fields := make([]any, len(t.Columns)), t.Model.Fields(t.Model.New())
	var left []Change
	for _, ch := range changes {
		c := ch.Column
		// A stored value that the field cannot take was never in the model, and is replaced.
		if ch.MayLose() && row.ScanCell(c.Index, c.Target(fields[c.Index])) == nil {
			var err error
			if before[c.Index], err = c.Encode(fields[c.Index]); err == nil && c.MeanTheSame(before[c.Index], ch.Value) {
				continue
			}
		}
		left = append(left, ch)
	}
	return keepUnseen(row, before, left)
}

func keepUnseen(row record.Row, before []any, changes []Change) ([]Change, error) {
	for i, ch := range changes {
		if c := ch.Column; ch.MayLose() && c.Lossy && c.Type == value.JSON {
			var stored []byte
			if err := row.ScanCell(c.Index, &stored); err != nil {
				return nil, err
			}
			var err error
			if changes[i].Value, err = value.KeepUnseen(stored, before[c.Index], ch.Value); err != nil {
				return nil, fmt.Errorf("sqlock: %s: %w", c.Label, err)
			}
		}
	}
	return changes, nil
}

// Rounds reports whether one of these columns would hold something other than the value of its field.
func Rounds(columns []*Column, fields []any) bool {
	for i, c := range columns {
		if c.Rounds(fields[i]) {
			return true
		}
	}
	return false
}

// ChangesBetween returns the changes that turn before into after. Each has the values of a whole row.
func (t *Table) ChangesBetween(before, after []any) (changes []Change, _ error) {
	for i, c := range t.Columns {
		switch {
		case value.Same(before[i], after[i]):
		case c.Fixed != "":
			return nil, t.cannotChange(c)
		default:
			changes = append(changes, Change{Column: c, Value: after[i]})
		}
	}
	return changes, nil
}

// Copy is *to = *from.
func Copy(to, from any) { reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from).Elem()) }

// CopyAll stores models in the slice that to points to.
func CopyAll(to any, models []any) {
	slice := reflect.ValueOf(to).Elem()
	slice.Set(reflect.MakeSlice(slice.Type(), len(models), len(models)))
	for i, model := range models {
		slice.Index(i).Set(reflect.ValueOf(model).Elem())
	}
}
