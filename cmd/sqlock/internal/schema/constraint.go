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

	// name is the first that the server would try, if the DDL has none.
	name string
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
		// A table that is being created may refer to itself. The letters stand for NO ACTION and RESTRICT.
		noted.Parent, noted.Restricts, ending = cmp.Or(p.table(c.GetPktable()), t), strings.Contains("ar", c.GetFkDelAction()), "fkey"
	default:
		return
	}
	noted.Columns = slices.DeleteFunc(noted.Columns, func(column *Column) bool { return column == nil })
	words := []string{t.Name}
	if noted.Parent != nil || len(noted.Columns) == 1 {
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
		action := c.Refer.OnDelete.ReferOpt
		noted.Parent, noted.Restricts, stem = cmp.Or(m.table(c.Refer.Table), t), action != ast.ReferOptionCascade && action != ast.ReferOptionSetNull, t.Name+"_ibfk_"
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
