package schema

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A Constraint is a CHECK or a foreign key.
type Constraint struct {
	Columns []*Column
	// Parent is nil for a CHECK. Restricts is set if a parent's row cannot be deleted while a row refers to it.
	Parent    *Table
	Restricts bool
	// cascades is set by ON UPDATE CASCADE.
	cascades bool
	// Referenced has the parent's columns as the DDL names them. It is empty if that names none.
	Referenced []string

	// name is the first that the server would try, if the DDL has none.
	name string
	// parentSchema and parentName name a foreign key's parent, which may not have been created yet.
	parentSchema, parentName string
}

// CascadesFrom returns the parent's column whose changes the foreign key copies to a column, or nil.
func (key Constraint) CascadesFrom(column *Column) *Column {
	switch i := slices.Index(key.Columns, column); {
	case i < 0 || !key.cascades:
	case i < len(key.Referenced):
		return key.Parent.Column(key.Referenced[i])
	case i < len(key.Parent.Key()):
		return key.Parent.Key()[i]
	}
	return nil
}

// findParents comes after the last statement. It drops the foreign keys to tables that the schema lacks.
func (c *Catalog) findParents() {
	for _, t := range c.Tables() {
		for i, key := range t.Constraints {
			if key.Parent == nil && key.parentName != "" {
				t.Constraints[i].Parent = c.Table(key.parentSchema, key.parentName)
			}
		}
		t.Constraints = slices.DeleteFunc(t.Constraints, func(key Constraint) bool { return key.Parent == nil && key.parentName != "" })
	}
}

func (t *Table) dropConstraint(name string) {
	t.Constraints = slices.DeleteFunc(t.Constraints, func(c Constraint) bool { return strings.EqualFold(c.name, name) })
}

func (p postgres) noteConstraint(t *Table, c *pg.Constraint) {
	noted, ending := Constraint{Columns: slices.Compact(columnsIn(t, c.GetRawExpr()))}, "check"
	switch c.GetContype() {
	case pg.ConstrType_CONSTR_CHECK:
	case pg.ConstrType_CONSTR_FOREIGN:
		for _, name := range syntax.Names(slices.Concat(c.GetFkAttrs(), c.GetKeys())) {
			noted.Columns = append(noted.Columns, exactColumn(t, name))
		}
		noted.parentSchema, noted.parentName = c.GetPktable().GetSchemaname(), c.GetPktable().GetRelname()
		noted.Referenced = syntax.Names(c.GetPkAttrs())
		noted.cascades = c.GetFkUpdAction() == "c"
		// The letters stand for NO ACTION and RESTRICT.
		noted.Parent, noted.Restricts, ending = p.table(c.GetPktable()), strings.Contains("ar", c.GetFkDelAction()), "fkey"
	default:
		return
	}
	noted.Columns = slices.DeleteFunc(noted.Columns, func(column *Column) bool { return column == nil })
	words := []string{t.Name}
	if noted.parentName != "" || len(noted.Columns) == 1 {
		words = append(words, Names(noted.Columns)...)
	}
	noted.name = cmp.Or(c.GetConname(), strings.Join(append(words, ending), "_"))
	t.Constraints = append(t.Constraints, noted)
}

func (m mysql) noteConstraint(t *Table, c *ast.Constraint) {
	var noted Constraint
	note := func(name *ast.ColumnName) {
		if column := t.Column(name.Name.O); column != nil {
			noted.Columns = append(noted.Columns, column)
		}
	}
	stem := t.Name + "_chk_"
	switch c.Tp {
	case ast.ConstraintCheck:
		syntax.WalkMySQL(c.Expr, func(node ast.Node) bool {
			if name, ok := node.(*ast.ColumnName); ok {
				note(name)
			}
			return true
		})
	case ast.ConstraintForeignKey:
		for _, part := range c.Keys {
			if part.Column != nil {
				note(part.Column)
			}
		}
		noted.parentSchema, noted.parentName = c.Refer.Table.Schema.O, c.Refer.Table.Name.O
		for _, part := range c.Refer.IndexPartSpecifications {
			if part.Column != nil {
				noted.Referenced = append(noted.Referenced, part.Column.Name.O)
			}
		}
		noted.cascades = c.Refer.OnUpdate.ReferOpt == ast.ReferOptionCascade
		action := c.Refer.OnDelete.ReferOpt
		noted.Parent, noted.Restricts, stem = m.table(c.Refer.Table), action != ast.ReferOptionCascade && action != ast.ReferOptionSetNull, t.Name+"_ibfk_"
	default:
		return
	}
	noted.name = c.Name
	for n := 1; noted.name == ""; n++ {
		if name := stem + strconv.Itoa(n); !slices.ContainsFunc(t.Constraints, func(other Constraint) bool { return other.name == name }) {
			noted.name = name
		}
	}
	t.Constraints = append(t.Constraints, noted)
}

// Refers reports whether a column is in a foreign key.
func (t *Table) Refers(c *Column) bool {
	return slices.ContainsFunc(t.Constraints, func(key Constraint) bool { return key.Parent != nil && slices.Contains(key.Columns, c) })
}
