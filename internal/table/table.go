// Package table says what a table is, and what a write to it means, as plain data. It has no SQL of its own, and does no I/O.
//
// It is not generic, so that it is compiled once and not for each table. A user's row, which is
// called a model here, comes as a pointer in an any. So does a user's key.
package table

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/value"
)

// A Table is a table on one engine. It never changes.
type Table struct {
	// Name is the table's name in errors.
	Name   string
	Layout *Layout
	Model  Model
	// Native is set if the model has pgx's own types.
	Native bool

	Columns, Key []*Column
	FurtherKeys  []*FurtherKey
	// Version and SoftDelete may be nil. TrustsVersion is set if there is a version, and every writer raises it.
	Version, SoftDelete *Column
	TrustsVersion       bool
	// LocksToModify is the setting that has Modify lock its row before it reads it.
	LocksToModify bool
	// reusedKeys and freshKey are the description's. freshKey may be nil.
	reusedKeys bool
	freshKey   *Column
	Relations  []Relation
	// Link has the columns that hold the parent's key. Depth counts the tables above this one.
	Link  []*Column
	Depth int
}

// A Column is a column of a Table.
type Column struct {
	ColumnSpec
	*value.Codec
	// Index is the column's place in a row.
	Index int
	// Fixed says why callers cannot set the column, if they cannot.
	Fixed   string
	Counter *Counter
	// Related is set if the column is on either side of a Relation.
	Related bool
	// Lowered is set on a further key's copy of a column, if the key compares it in lower case.
	Lowered bool

	// limits has a counter's bounds, and then the range of the type. allowedUnits has the decimals that are within them all.
	limits       []Limit
	allowedUnits value.Units
}

// New returns the table that a description has for one of its layouts. native is nil unless the description is for pgx.
func New(d *Description, layout *Layout, model Model, native value.NativeTypes, habitsOf func(ColumnSpec) value.Habits) *Table {
	t := &Table{Name: d.Name, Layout: layout, Model: model, Native: d.PGX, LocksToModify: d.ModifyLock}
	samples, labels := model.Fields(model.New()), cmp.Or(d.PostgreSQL, d.MySQL, d.SQLite).Columns
	for i, spec := range layout.Columns {
		form := value.Form{Type: spec.Type, Precision: spec.Precision, Scale: spec.Scale, Size: spec.Size, Unsigned: spec.Unsigned, Nullable: spec.Nullable}
		codec := value.NewCodec(labels[i].Name, form, habitsOf(spec), value.Library{Array: d.Array, Native: native}, samples[i])
		c := &Column{ColumnSpec: spec, Codec: codec, Index: i}
		switch {
		case c.OnWrite != "":
			c.Fixed = "on_write sets it"
		case c.Generated:
			c.Fixed = "the server sets it"
		}
		t.Columns = append(t.Columns, c)
	}
	t.assignRoles(d)
	for _, c := range t.Columns {
		c.findLimits()
	}
	return t
}

func (t *Table) assignRoles(d *Description) {
	for _, name := range d.Key {
		t.Key = append(t.Key, t.fix(name, "it is part of the key"))
	}
	if d.Version != "" {
		t.Version = t.fix(d.Version, "it is the version, which every write raises")
		t.TrustsVersion = !d.ModifyLock
		t.reusedKeys, t.freshKey = d.ReusedKeys, t.Column(d.FreshKey)
	}
	if d.SoftDelete != "" {
		t.SoftDelete = t.fix(d.SoftDelete, "Delete sets it")
	}
	t.Link = t.ColumnsCalled(d.ParentBy)
	for above := d; above.Parent != nil; above, _ = above.Parent.Untyped() {
		t.Depth++
	}
	for _, counter := range d.Counters {
		c := t.Column(counter.Column)
		c.Counter = &counter
		if counter.MinColumn != "" {
			t.relate(t.Column(counter.MinColumn), c, c)
		}
		if counter.MaxColumn != "" {
			t.relate(c, t.Column(counter.MaxColumn), c)
		}
	}
	for i, key := range d.Keys {
		further := &FurtherKey{Index: t.Layout.Keys[i], Name: key.Name, Columns: t.ColumnsCalled(key.Columns), goType: reflect.TypeOf(key.Type).Elem()}
		for place, c := range further.Columns {
			if slices.Contains(further.Index.Lowered, c.Label) {
				further.Columns[place] = &Column{ColumnSpec: c.ColumnSpec, Codec: c.Codec, Index: c.Index, Lowered: true}
			}
		}
		t.FurtherKeys = append(t.FurtherKeys, further)
	}
}

func (t *Table) fix(label, reason string) *Column {
	c := t.Column(label)
	c.Fixed = reason
	return c
}

// Column returns the column with this label, or nil if there is none.
func (t *Table) Column(label string) *Column {
	if i := slices.IndexFunc(t.Columns, func(c *Column) bool { return c.Label == label }); i >= 0 {
		return t.Columns[i]
	}
	return nil
}

// ColumnsCalled returns the column for each label.
func (t *Table) ColumnsCalled(labels []string) []*Column {
	columns := make([]*Column, len(labels))
	for i, label := range labels {
		columns[i] = t.Column(label)
	}
	return columns
}

// HasOnWrite reports whether every UPDATE has something to assign.
func (t *Table) HasOnWrite() bool {
	return slices.ContainsFunc(t.Columns, func(c *Column) bool { return c.OnWrite != "" })
}

// NotFound returns the error for a row that is missing.
func (t *Table) NotFound() error { return fmt.Errorf("%w in %s", sqlock.ErrNotFound, t.Name) }

func (t *Table) cannotChange(c *Column) error {
	return fmt.Errorf("sqlock: %s: %s cannot be changed: %s", t.Name, c.Label, c.Fixed)
}

// SetByServer reports whether an UPDATE can change the column without being asked to.
func (c *Column) SetByServer() bool { return c.Generated || c.OnUpdate || c.OnWrite != "" }
