package plan

import (
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/sqlc"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A Field is a column on all engines.
type Field struct {
	Name    string
	Type    GoType
	JSONTag string
	// Label is the column's name in the runtime's description of the table.
	Label string
	// Sides has the column as each of the table's sides has it.
	Sides []*schema.Column
	// Inserted fields are in the parameters of Insert, and Optional ones have a default.
	Inserted, Optional bool
	// Generated is set if any engine fills the column itself. Then none is sent a value.
	Generated bool
	Writable  bool
	Counter   *settings.Counter
}

func (r *Repository) newField(t *Table, column string, field sqlc.Field, goType GoType) (*Field, error) {
	f := &Field{Name: ensureExported(field.Name), Type: goType, JSONTag: field.JSONTag, Inserted: true, Optional: true, Writable: true}
	for _, side := range t.Sides {
		c := side.Column(column)
		if c == nil {
			return nil, problem.At(side.Position, "sqlc's model of %s has the field %s, for which the schema leaves no column", r.Name, field.Name).
				Fix("change the column in an ALTER TABLE statement of its own, which sqlc can follow")
		}
		if c.Class == schema.Bytes && strings.Contains(goType.text, "uuid.") && c.Size != 16 {
			fitting := "char(36), binary(16) or uuid"
			if side.Engine() == syntax.SQLite {
				fitting = "TEXT"
			}
			return nil, problem.At(side.Position, "%s.%s is %s on %s, but a %s is sent as text and would match no row", side.FullName(), c.Name, c.SQL, side.Engine(), goType.text).
				Fix("make the column %s, or override it with []byte, or with a type of your own whose Value gives the 16 bytes", fitting)
		}
		if err := side.checkGoType(c, goType); err != nil {
			return nil, err
		}
		if counter, ok := side.Counters[c]; ok {
			f.Counter = &counter
		}
		_, setOnInsert := side.OnWriteOf(c)
		f.Sides = append(f.Sides, c)
		f.Generated = f.Generated || c.Generated || slices.Contains(side.ReadOnly, c)
		f.Writable = f.Writable && side.Writable(c)
		f.Inserted = f.Inserted && !f.Generated && c != side.Version && c != side.SoftDelete && !setOnInsert
		f.Optional = f.Optional && c.HasDefault && side.defaultFits(c)
	}
	return f, nil
}

// ColumnKind returns optlock's type for the column, or "" if it can be neither set nor tested.
func (f *Field) ColumnKind() string {
	all := func(classes ...schema.Class) bool {
		return !slices.ContainsFunc(f.Sides, func(c *schema.Column) bool { return !slices.Contains(classes, c.Class) })
	}
	opaque := slices.ContainsFunc(f.Sides, func(c *schema.Column) bool {
		return c.Class == schema.Float || c.IsFloat && len(f.Sides) == 1 || c.Class == schema.JSON || c.NoEquality
	})
	isNumber, isTime := all(schema.Integer, schema.Decimal), all(schema.Time)
	switch {
	case opaque && f.Writable:
		return "OpaqueColumn"
	case opaque:
		return ""
	case !f.Writable && isNumber:
		return "FixedNumberColumn"
	case !f.Writable && isTime:
		return "FixedOrderedColumn"
	case !f.Writable:
		return "FixedColumn"
	case all(schema.Integer):
		return "IntegerColumn"
	case f.Counter != nil:
		return "DecimalColumn"
	case isNumber:
		return "NumberColumn"
	case isTime:
		return "OrderedColumn"
	}
	return "Column"
}
