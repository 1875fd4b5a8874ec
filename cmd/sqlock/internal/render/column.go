package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

var typesByClass = map[schema.Class]string{
	schema.Decimal: "Decimal", schema.Text: "Text", schema.Char: "Char", schema.JSON: "JSON", schema.Array: "Array", schema.Bool: "Bool", schema.Bytes: "Bytes",
}

var typesByName = map[syntax.Engine]map[string]string{
	syntax.PostgreSQL: {
		"float4": "Float32", "date": "Date", "timestamptz": "Time", "timestamp": "LocalTime", "time": "TimeOfDay", "timetz": "TimeOfDay", "interval": "Interval",
	},
	syntax.SQLite: {"date": "Date", "datetime": "Time", "timestamp": "Time"},
	syntax.MySQL: {
		"float": "Float32", "date": "Date", "datetime": "Time", "timestamp": "Time", "char": "Char",
		"enum": "Text", "set": "Text", // They compare by a collation.
	},
}

// runtimeType returns the name of a column's support.Type, or "".
func runtimeType(engine syntax.Engine, c *schema.Column, field *plan.Field) string {
	switch {
	case c.Class == schema.Integer && c.Unsigned:
		return fmt.Sprint("Uint", c.Bits)
	case c.Class == schema.Integer:
		return fmt.Sprint("Int", c.Bits)
	case c.IsFloat:
		return ""
	case c.UserDefined:
		return "UserDefined"
	case c.SQL == "money" && field.Type.Is("pgtype.Numeric"):
		return "Money"
	case c.Class == schema.Enum && engine == syntax.PostgreSQL: // Its name is the user's.
		return ""
	}
	return cmp.Or(typesByName[engine][c.SQL], typesByClass[c.Class])
}

// column returns the support.Column literal for a field on one engine.
func column(layout plan.Layout, i int, field *plan.Field) string {
	c := layout.Columns[i]
	parts := []string{"Name: " + strconv.Quote(c.Name)}
	add := func(wanted bool, format string, args ...any) {
		if wanted {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	kind := runtimeType(layout.Engine(), c, field)
	add(kind != "", "Type: support.%s", kind)
	add(c.Precision > 0, "Precision: %d", c.Precision)
	add(c.Scale != 0, "Scale: %d", c.Scale)
	add(c.Class == schema.Decimal && c.Unsigned, "Unsigned: true")
	add(c.Size > 0, "Size: %d", c.Size)
	add(layout.Engine() == syntax.MySQL && c.SQL == "timestamp", "Moment: true")
	add(c.Cast != "", "Cast: %q", c.Cast)
	// sqlc's own code stores a RawMessage as a blob, and cannot read one from a text.
	add(layout.Engine() == syntax.SQLite && c.SQL == "json" && field.Type.IsRawJSON(), `Cast: "blob"`)
	add(!c.NotNull, "Nullable: true")
	add(c.HasDefault, "HasDefault: true")
	add(layout.Identifies(c), "Identifies: true")
	if layout.Related[c] && c.Constant != nil {
		decimals, _ := c.Constant.FloatPrec()
		add(true, "Constant: %q", c.Constant.FloatString(decimals))
	}
	add(c.Default != "" && layout.Engine() == syntax.MySQL && slices.Contains(layout.Key, c), "KeyDefault: %q", c.Default)
	add(c.Default != "" && layout.Engine() == syntax.SQLite, "Default: %q", c.Default)
	add(c.AutoIncrement, "AutoIncrement: true")
	add(field.Generated, "Generated: true")
	add(c.OnUpdate, "OnUpdate: true")
	onWrite, onInsert := layout.OnWriteOf(c)
	add(onWrite != "", "OnWrite: %q", onWrite)
	add(onInsert, "OnInsert: true")
	return "{" + strings.Join(parts, ", ") + "}"
}

// counter returns the support.Counter literal for a field.
func counter(r *plan.Repository, field *plan.Field) string {
	parts := []string{"Column: " + strconv.Quote(field.Label)}
	add := func(side string, bound settings.Bound) {
		switch {
		case bound.IsColumn():
			parts = append(parts, fmt.Sprintf("%sColumn: %q", side, r.BoundLabel(bound)))
		case bound.Number == nil:
		case field.IsDecimal():
			parts = append(parts, fmt.Sprintf("Has%[1]s: true, %[1]sDecimal: %[2]q", side, bound.Text))
		default:
			parts = append(parts, fmt.Sprintf("Has%[1]s: true, %[1]s: %[2]s", side, bound.Text))
		}
	}
	add("Min", field.Counter.Min)
	add("Max", field.Counter.Max)
	return "{" + strings.Join(parts, ", ") + "}"
}

// keyIndex returns the support.KeyIndex literal for a further key on one engine.
func keyIndex(r *plan.Repository, layout plan.Layout, key *plan.FurtherKey) string {
	var parts, arbiter []string
	if key.Index != "" {
		parts = append(parts, fmt.Sprintf("Name: %q, Covering: %t", key.Index, key.Covering))
	}
	if key.Where != "" {
		parts = append(parts, fmt.Sprintf("Where: %q", key.Where))
	}
	for _, c := range key.Arbiter {
		arbiter = append(arbiter, r.Label(layout, c))
	}
	if arbiter != nil {
		parts = append(parts, fmt.Sprintf("Arbiter: %#v", arbiter))
	}
	var lowered []string
	for _, c := range key.Lowered {
		lowered = append(lowered, r.Label(layout, c))
	}
	if lowered != nil {
		parts = append(parts, fmt.Sprintf("Lowered: %#v", lowered))
	}
	if key.NoArbiter {
		parts = append(parts, "NoArbiter: true")
	}
	return "{" + strings.Join(parts, ", ") + "}"
}
