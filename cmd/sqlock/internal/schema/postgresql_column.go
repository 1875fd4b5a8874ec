package schema

import (
	"cmp"
	"math/big"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

var (
	postgresIntegerBits = map[string]int{"int2": 16, "int4": 32, "int8": 64}
	postgresSerialBits  = map[string]int{"smallserial": 16, "serial2": 16, "serial": 32, "serial4": 32, "bigserial": 64, "serial8": 64}
	postgresClasses     = map[string]Class{
		"numeric": Decimal, "float4": Float, "float8": Float, "bool": Bool,
		"text": Text, "varchar": Text, "citext": Text, "name": Text, "bpchar": Char,
		"uuid": UUID, "bytea": Bytes, "json": JSON, "jsonb": JSON,
		"date": Time, "timestamp": Time, "timestamptz": Time,
	}
	postgresNoEquality = []string{"point", "line", "lseg", "box", "path", "polygon", "circle", "xml", "jsonpath", "json", "jsonb", "float4", "float8"}
)

// exactColumn is Table.Column for DDL, where "a" and "A" are two columns.
func exactColumn(t *Table, name string) *Column {
	if c := t.Column(name); c != nil && c.Name == name {
		return c
	}
	return nil
}

func (p postgres) newColumn(name string, typeName *pg.TypeName) *Column {
	schema, base := syntax.Qualified(typeName.GetNames())
	c := &Column{Name: name, Type: Type{SQL: base, Class: postgresClasses[base]}}
	own := p.types[p.nameOf(schema, base)]
	c.NoEquality = slices.Contains(postgresNoEquality, base) || own != nil && own.NoEquality
	switch {
	case len(typeName.GetArrayBounds()) > 0:
		c.Type = Type{SQL: base + "[]", Class: Array, NoEquality: c.NoEquality}
		if cast := roundingCast(base, typeName.GetTypmods()); cast != "" {
			c.Cast = cast + "[]"
		}
	case own != nil:
		c.Type, c.NotNull = own.Type, own.NotNull
		c.HasDefault, c.DefaultIsComputed, c.Constant = own.HasDefault, own.DefaultIsComputed, own.Constant
		c.DefaultVariety, c.sequences = own.DefaultVariety, own.sequences
	case postgresIntegerBits[base] > 0:
		c.Class, c.Bits = Integer, postgresIntegerBits[base]
	case postgresSerialBits[base] > 0:
		c.Class, c.Bits, c.NotNull, c.HasDefault, c.AutoIncrement = Integer, postgresSerialBits[base], true, true, true
	default:
		c.modify(typeName.GetTypmods())
	}
	c.definition = own
	return c
}

// finestSeconds is how many decimals PostgreSQL's times have, unless their type says fewer.
const finestSeconds = 6

// modify takes the numbers in parentheses after a built-in type's name.
func (t *Type) modify(modifiers []*pg.Node) {
	numbers := []int{0, 0}
	for i, modifier := range modifiers[:min(len(modifiers), len(numbers))] {
		numbers[i] = int(modifier.GetAConst().GetIval().GetIval())
	}
	switch t.SQL {
	case "numeric":
		t.Precision, t.Scale = numbers[0], numbers[1]
	case "varchar", "bpchar":
		t.Size = numbers[0]
	case "timestamp", "timestamptz":
		t.Scale = finestSeconds
		if len(modifiers) > 0 {
			t.Scale = min(numbers[0], finestSeconds)
		}
	case "time", "timetz", "interval":
		t.Cast = roundingCast(t.SQL, modifiers)
	}
}

// roundingCast returns a built-in type as SQL, if its modifiers make it round. Otherwise it returns "".
func roundingCast(name string, modifiers []*pg.Node) string {
	if len(modifiers) == 0 || !slices.Contains([]string{"numeric", "timestamp", "timestamptz", "time", "timetz", "interval"}, name) {
		return ""
	}
	numbers := make([]string, len(modifiers))
	for i, modifier := range modifiers {
		numbers[i] = strconv.Itoa(int(modifier.GetAConst().GetIval().GetIval()))
	}
	return "pg_catalog." + name + "(" + strings.Join(numbers, ", ") + ")"
}

// defineColumn adds a column, or adds to one that t has inherited.
func (p postgres) defineColumn(t *Table, definition *pg.ColumnDef) *Column {
	c := exactColumn(t, definition.GetColname())
	if c == nil {
		c = p.newColumn(definition.GetColname(), definition.GetTypeName())
		t.Columns = append(t.Columns, c)
		if c.AutoIncrement {
			p.giveSequence(t, c, nil)
		}
	}
	for _, node := range definition.GetConstraints() {
		p.constrainColumn(t, c, node.GetConstraint())
	}
	return c
}

func (p postgres) constrainColumn(t *Table, c *Column, constraint *pg.Constraint) {
	switch constraint.GetContype() {
	case pg.ConstrType_CONSTR_NOTNULL:
		c.NotNull, c.notNullName = true, constraint.GetConname()
	case pg.ConstrType_CONSTR_DEFAULT:
		p.setDefault(c, constraint.GetRawExpr())
	case pg.ConstrType_CONSTR_IDENTITY:
		c.identity, c.NotNull, c.HasDefault, c.AutoIncrement = true, true, true, true
		c.Generated = constraint.GetGeneratedWhen() == "a"
		p.giveSequence(t, c, constraint.GetOptions())
	case pg.ConstrType_CONSTR_GENERATED:
		c.Generated = true
	}
}

func (p postgres) setDefault(c *Column, expression *pg.Node) {
	c.DefaultVariety, c.sequences = syntax.PostgreSQLVariety(expression), p.sequencesIn(expression)
	expression = withoutCasts(expression)
	// DEFAULT NULL is what a nullable column has anyway.
	literal := expression.GetAConst()
	c.HasDefault = expression != nil && !literal.GetIsnull()
	_, function := syntax.Qualified(expression.GetFuncCall().GetFuncname())
	c.AutoIncrement, c.DefaultIsComputed = function == "nextval", c.HasDefault && literal == nil
	switch {
	case literal.GetIval() != nil:
		c.Constant = big.NewRat(int64(literal.GetIval().GetIval()), 1)
	case literal.GetBoolval() != nil:
		c.Constant = c.constant(strconv.FormatBool(literal.GetBoolval().GetBoolval()))
	default:
		c.Constant = c.constant(literal.GetFval().GetFval() + literal.GetSval().GetSval())
	}
}

func (p postgres) alterColumn(t *Table, c *Column, command *pg.AlterTableCmd) {
	switch definition := command.GetDef(); command.GetSubtype() {
	case pg.AlterTableType_AT_ColumnDefault:
		p.setDefault(c, definition)
	case pg.AlterTableType_AT_SetNotNull:
		c.NotNull = true
	case pg.AlterTableType_AT_DropNotNull:
		c.NotNull, c.LostNotNull = false, false
	case pg.AlterTableType_AT_AlterColumnType:
		c.Type = p.newColumn(c.Name, definition.GetColumnDef().GetTypeName()).Type
	case pg.AlterTableType_AT_AddIdentity:
		p.constrainColumn(t, c, definition.GetConstraint())
	case pg.AlterTableType_AT_SetIdentity:
		options := definition.GetList().GetItems()
		if when := option(options, "generated"); when != nil {
			c.Generated = when.GetInteger().GetIval() == 'a'
		}
		for _, s := range c.sequences {
			s.take(options)
		}
	case pg.AlterTableType_AT_DropIdentity:
		if c.identity {
			c.forgetDefault()
		}
	case pg.AlterTableType_AT_DropExpression:
		c.Generated = c.Generated && c.identity
	case pg.AlterTableType_AT_DropColumn:
		dropPostgresColumn(t, c)
	}
}

// dropPostgresColumn drops all that depends on a column too. Where that needs CASCADE, the statement had it, or failed.
func dropPostgresColumn(t *Table, c *Column) {
	t.Columns = slices.DeleteFunc(t.Columns, func(other *Column) bool { return other == c })
	t.Indexes = slices.DeleteFunc(t.Indexes, func(index *Index) bool { return slices.Contains(index.Columns, c) || slices.Contains(index.uses, c) })
	t.checks = slices.DeleteFunc(t.checks, func(other check) bool { return slices.Contains(other.columns, c) })
	for _, other := range slices.Clone(t.Columns) {
		if other.Generated && slices.Contains(other.sources, c) {
			dropPostgresColumn(t, other)
		}
	}
}

// findSources notes what a column is generated from, which may be defined after it.
func findSources(t *Table, definition *pg.ColumnDef) {
	for _, node := range definition.GetConstraints() {
		if node.GetConstraint().GetContype() == pg.ConstrType_CONSTR_GENERATED {
			exactColumn(t, definition.GetColname()).sources = columnsIn(t, node.GetConstraint().GetRawExpr())
		}
	}
}

// columnsIn returns the columns that an expression reads.
func columnsIn(t *Table, expression *pg.Node) (columns []*Column) {
	syntax.WalkPostgreSQL(expression, func(node proto.Message) bool {
		if reference, ok := node.(*pg.ColumnRef); ok {
			_, name := syntax.Qualified(reference.GetFields())
			columns = append(columns, exactColumn(t, name))
		}
		return true
	})
	return columns
}

func (p postgres) moveType(from, to objectName) {
	definition := p.types[from]
	delete(p.types, from)
	p.types[to] = definition
}

// dropType drops the columns of a type, and of the domains over it, as CASCADE does.
func (p postgres) dropType(name objectName) {
	dropped := p.types[name]
	if dropped == nil {
		return
	}
	delete(p.types, name)
	for _, t := range p.tables {
		for _, c := range slices.Clone(t.Columns) {
			for definition := c.definition; definition != nil; definition = definition.definition {
				if definition == dropped {
					dropPostgresColumn(t, c)
				}
			}
		}
	}
}

func (c *Column) forgetDefault() { *c = Column{Name: c.Name, Type: c.Type, NotNull: c.NotNull} }

// dropNotNull is DROP CONSTRAINT for a NOT NULL, which has a name from PostgreSQL 18.
func dropNotNull(t *Table, name string) {
	for _, c := range t.Columns {
		if c.NotNull && name == cmp.Or(c.notNullName, t.Name+"_"+c.Name+"_not_null") {
			c.NotNull, c.LostNotNull = false, true
		}
	}
}
