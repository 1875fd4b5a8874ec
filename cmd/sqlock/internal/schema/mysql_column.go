package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	tidb "github.com/pingcap/tidb/pkg/parser/mysql"
	"github.com/pingcap/tidb/pkg/parser/types"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// defineMySQLColumn adds a column, or redefines old, which keeps only its
// indexes and its place.
func defineMySQLColumn(t *Table, old *Column, definition *ast.ColumnDef, position *ast.ColumnPosition) {
	c := old
	if c == nil {
		c = &Column{}
		t.Columns = append(t.Columns, c)
	}
	*c = Column{Name: definition.Name.Name.O, Type: mysqlType(definition.Tp)}
	for _, option := range definition.Options {
		switch option.Tp {
		case ast.ColumnOptionNotNull:
			c.NotNull = true
		case ast.ColumnOptionNull:
			c.NotNull = false
		case ast.ColumnOptionAutoIncrement:
			c.AutoIncrement, c.HasDefault, c.NotNull = true, true, true
		case ast.ColumnOptionDefaultValue:
			setMySQLDefault(c, option.Expr)
		case ast.ColumnOptionOnUpdate:
			c.OnUpdate = true
		case ast.ColumnOptionGenerated:
			c.Generated = true
		}
	}
	if position == nil || position.Tp == ast.ColumnPositionNone {
		return
	}
	t.Columns = slices.DeleteFunc(t.Columns, func(other *Column) bool { return other == c })
	place := 0
	if position.Tp == ast.ColumnPositionAfter {
		place = slices.Index(t.Columns, t.Column(position.RelativeColumn.Name.O)) + 1
	}
	t.Columns = slices.Insert(t.Columns, place, c)
}

func setMySQLDefault(c *Column, expression ast.ExprNode) {
	if value, ok := expression.(ast.ValueExpr); ok && value.GetValue() == nil {
		return // DEFAULT NULL is what a nullable column has anyway.
	}
	_, c.DefaultIsComputed = expression.(*ast.FuncCallExpr)
	c.HasDefault, c.DefaultVariety = true, syntax.MySQLVariety(expression)
	if sql, err := syntax.FormatMySQL(expression); err == nil {
		c.Default, c.Constant = sql, c.constant(strings.Trim(sql, "'()"))
	}
}

var mysqlIntegerBits = map[byte]int{tidb.TypeTiny: 8, tidb.TypeShort: 16, tidb.TypeInt24: 24, tidb.TypeLong: 32, tidb.TypeLonglong: 64}

func mysqlType(field *types.FieldType) Type {
	t := Type{SQL: types.TypeToStr(field.GetType(), field.GetCharset())}
	switch field.GetType() {
	case tidb.TypeTiny, tidb.TypeShort, tidb.TypeInt24, tidb.TypeLong, tidb.TypeLonglong:
		t.Class, t.Bits, t.Unsigned = Integer, mysqlIntegerBits[field.GetType()], tidb.HasUnsignedFlag(field.GetFlag())
		if t.Bits == 8 && field.GetFlen() == 1 {
			t = Type{SQL: "boolean", Class: Bool}
		}
	case tidb.TypeNewDecimal:
		t.Class, t.Precision, t.Scale, t.Unsigned = Decimal, 10, max(field.GetDecimal(), 0), tidb.HasUnsignedFlag(field.GetFlag())
		if field.GetFlen() > 0 {
			t.Precision = field.GetFlen()
		}
	case tidb.TypeFloat, tidb.TypeDouble:
		t.Class = Float
		if field.GetDecimal() >= 0 && field.GetFlen() > 0 {
			t.Precision, t.Scale = field.GetFlen(), field.GetDecimal()
		}
	case tidb.TypeString, tidb.TypeVarchar, tidb.TypeVarString, tidb.TypeTinyBlob, tidb.TypeBlob, tidb.TypeMediumBlob, tidb.TypeLongBlob:
		if t.Class = Text; field.GetCharset() == "binary" {
			t.Class = Bytes
		}
		if slices.Contains([]string{"char", "binary", "varchar"}, t.SQL) {
			t.Size = max(field.GetFlen(), 1)
		}
	case tidb.TypeEnum, tidb.TypeSet:
		t.Class = Enum
	case tidb.TypeBit: // It is read as bytes, and compared as a number.
		t.NoEquality = true
	case tidb.TypeJSON:
		t.Class = JSON
	case tidb.TypeDate, tidb.TypeDatetime, tidb.TypeTimestamp:
		t.Class, t.Scale = Time, max(field.GetDecimal(), 0)
	case tidb.TypeDuration:
		t.Cast = fmt.Sprintf("TIME(%d)", max(field.GetDecimal(), 0))
	}
	return t
}
