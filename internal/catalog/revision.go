package catalog

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/value"
)

// A Revision stands for one set of column types that a table has had. A migration that changes a type begins another.
type Revision struct {
	// Number is 0 for the types of the description, until a migration is seen. No two other revisions share one.
	Number int64
	// Layout is the description's, with the server's types.
	Layout *table.Layout
	// types has each column's type as the server prints it, and is empty for Number 0.
	types string
	built sync.Once
	kept  any
}

var revisions atomic.Int64

// Built returns what is kept with the revision, which build makes on first use.
func Built[T any](r *Revision, build func() T) T {
	r.built.Do(func() { r.kept = build() })
	return r.kept.(T)
}

// revise returns the revision for a partition's new definition. before is that partition's last one, or nil.
func (t *Table) revise(before, now *Definition) *Revision {
	types := t.typesIn(now)
	switch {
	case before != nil && (now.Columns == nil || t.typesIn(before) == types):
		return before.Revision
	case now.Columns == nil:
		return t.described.Revision
	}
	layout := *t.table.Layout
	layout.Columns, layout.IsView, layout.ResolvesConflicts = slices.Clone(layout.Columns), now.isView, now.resolvesConflicts
	for i, c := range t.table.Columns {
		if live, found := now.Column(c.Name); found {
			layout.Columns[i] = t.adapted(c, live)
		}
	}
	// A statement that was prepared before a migration keeps its parameters' types, so even the described ones then need a new number.
	asDescribed := !now.isView && now.resolvesConflicts == t.table.Layout.ResolvesConflicts && slices.Equal(layout.Columns, t.table.Layout.Columns)
	if (before == nil || before.Columns == nil) && asDescribed {
		return t.described.Revision
	}
	// Partitions that are migrated one after another share a revision, but none returns to one that it has left.
	latest := t.latest.Load()
	if latest == nil || latest.types != types || before != nil && before.Revision.Number >= latest.Number {
		latest = &Revision{Number: revisions.Add(1), Layout: &layout, types: types}
		t.latest.Store(latest)
	}
	return latest
}

func (t *Table) typesIn(d *Definition) string {
	var types strings.Builder
	fmt.Fprintln(&types, d.isView, d.resolvesConflicts)
	for _, c := range t.table.Columns {
		live, _ := d.Column(c.Name)
		fmt.Fprintln(&types, live.SQLType, live.Nullable, live.Default)
	}
	return types.String()
}

var (
	typeParts = regexp.MustCompile(`^([a-z_ ]+?)(?:\((\d+)(?:,(-?\d+))?\))?((?: [a-z]+)*)$`)
	modifiers = regexp.MustCompile(`\([-\d, ]+\)`)
)

// adapted returns a column with the server's type. It keeps the described one if either is a type that sqlock leaves alone.
func (t *Table) adapted(c *table.Column, live Column) table.ColumnSpec {
	spec := c.ColumnSpec
	isSum := c == t.table.Version || c.Counter != nil || c.Related
	spec.Nullable, spec.Default = spec.Nullable || isSum && live.Nullable, live.Default
	printed, isPlain := readType(live.SQLType)
	if !isPlain || spec.Cast != "" || spec.Type == value.TimeOfDay || spec.Type == value.Interval {
		return t.reader.withCast(spec, live.SQLType)
	}
	form, known := t.reader.formOf(printed)
	if known && family(form.Type) == family(spec.Type) && (c != t.table.Version || form.Type.IsInteger()) {
		spec.Type, spec.Precision, spec.Scale, spec.Size, spec.Unsigned = form.Type, form.Precision, form.Scale, form.Size, form.Unsigned
		spec.Moment = printed.name == "timestamp" // PostgreSQL prints more words.
	}
	return spec
}

// A printedType is a type's name, and the numbers in its parentheses.
type printedType struct {
	name        string
	hasSize     bool
	size, scale int
}

// readType reports false for anything but a name with at most two numbers.
func readType(sqlType string) (_ printedType, isPlain bool) {
	parts := typeParts.FindStringSubmatch(sqlType)
	if parts == nil {
		return printedType{}, false
	}
	size, _ := strconv.Atoi(parts[2])
	scale, _ := strconv.Atoi(parts[3])
	return printedType{name: parts[1] + parts[4], hasSize: parts[2] != "", size: size, scale: scale}, true
}

// family returns one type for all those that the same Go types serve. A double is Unspecified.
func family(t value.Type) value.Type {
	switch {
	case t.IsInteger(), t == value.Decimal, t == value.Float32:
		return value.Unspecified
	case t.IsTime():
		return value.Time
	case t == value.Char:
		return value.Text
	}
	return t
}

// sameModifiers reports whether two spellings of a type have the same numbers in parentheses.
func sameModifiers(a, b string) bool {
	return strings.ReplaceAll(modifiers.FindString(a), " ", "") == strings.ReplaceAll(modifiers.FindString(b), " ", "")
}
