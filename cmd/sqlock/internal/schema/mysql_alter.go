package schema

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A clause is one of an ALTER TABLE, with what its names meant before the statement, so that two can swap.
type clause struct {
	*ast.AlterTableSpec
	column *Column
	index  *Index
}

// alterTable drops first and adds keys last, whatever order the clauses are in,
// as the server does.
func (m mysql) alterTable(t *Table, specs []*ast.AlterTableSpec) {
	var clauses []clause
	var keys []*ast.Constraint
	for _, spec := range specs {
		clauses, keys = append(clauses, newClause(t, spec)), append(keys, m.keysAddedBy(t, spec)...)
	}
	var dropped []*Column
	for _, c := range clauses {
		switch c.Tp {
		case ast.AlterTableDropColumn:
			dropped = append(dropped, c.column)
			t.Columns = slices.DeleteFunc(t.Columns, func(other *Column) bool { return other == c.column })
		case ast.AlterTableDropPrimaryKey, ast.AlterTableDropIndex:
			t.dropIndex(c.index)
		case ast.AlterTableDropCheck:
			t.dropIndex(c.index)
			t.dropConstraint(c.Constraint.Name)
		case ast.AlterTableDropForeignKey:
			t.dropConstraint(c.Name)
		}
	}
	for _, c := range clauses {
		m.alter(t, c, dropped)
	}
	for _, column := range dropped {
		if column != nil && !slices.Contains(t.Columns, column) {
			dropMySQLColumn(t, column)
		}
	}
	// A server would refuse to add a column twice. A schema does so for sqlc's sake, if sqlc has missed the first time.
	t.Columns = slices.DeleteFunc(slices.Clone(t.Columns), func(c *Column) bool { return t.Column(c.Name) != c })
	forgetPrefixes(t)
	m.addIndexes(t, keys)
	t.keepKeyNotNull()
}

func newClause(t *Table, spec *ast.AlterTableSpec) clause {
	c := clause{AlterTableSpec: spec}
	switch spec.Tp {
	case ast.AlterTableDropColumn, ast.AlterTableChangeColumn, ast.AlterTableRenameColumn:
		c.column = t.Column(spec.OldColumnName.Name.O)
	case ast.AlterTableModifyColumn:
		c.column = t.Column(spec.NewColumns[0].Name.Name.O)
	case ast.AlterTableDropPrimaryKey:
		c.index = mysqlIndex(t, "PRIMARY")
	case ast.AlterTableDropIndex:
		c.index = namedIndex(t, spec.Name, spec.IfExists)
	case ast.AlterTableRenameIndex:
		c.index = namedIndex(t, spec.FromKey.O, false)
	case ast.AlterTableIndexInvisible:
		c.index = namedIndex(t, spec.IndexName.O, false)
	case ast.AlterTableDropCheck: // DROP CONSTRAINT parses as this.
		if index := mysqlIndex(t, spec.Constraint.Name); index != nil && index.Unique {
			c.index = index
		}
	}
	return c
}

func (m mysql) keysAddedBy(t *Table, spec *ast.AlterTableSpec) (keys []*ast.Constraint) {
	if spec.Tp == ast.AlterTableAddConstraint {
		return []*ast.Constraint{spec.Constraint}
	}
	for _, definition := range spec.NewColumns {
		if !spec.IfNotExists || t.Column(definition.Name.Name.O) == nil {
			keys = append(keys, m.columnKeys(definition)...)
		}
	}
	return append(keys, spec.NewConstraints...)
}

func (m mysql) alter(t *Table, c clause, dropped []*Column) {
	switch c.Tp {
	case ast.AlterTableAddColumns:
		for _, definition := range c.NewColumns {
			if !c.IfNotExists || t.Column(definition.Name.Name.O) == nil {
				defineMySQLColumn(t, revive(t, dropped, definition.Name.Name.O), definition, c.Position)
			}
		}
	case ast.AlterTableModifyColumn, ast.AlterTableChangeColumn:
		if c.column == nil && !c.IfExists { // An earlier clause may have added it.
			c.column = t.Column(c.NewColumns[0].Name.Name.O)
		}
		if c.column != nil || !c.IfExists {
			defineMySQLColumn(t, c.column, c.NewColumns[0], c.Position)
		}
	case ast.AlterTableRenameColumn:
		if c.column != nil {
			c.column.Name = c.NewColumnName.Name.O
		}
	case ast.AlterTableAlterColumn:
		if column := t.Column(c.NewColumns[0].Name.Name.O); column != nil {
			column.HasDefault, column.Default, column.Constant, column.DefaultVariety = column.AutoIncrement, "", nil, syntax.MayRepeat
			for _, option := range c.NewColumns[0].Options {
				setMySQLDefault(column, option.Expr)
			}
		}
	case ast.AlterTableRenameIndex:
		if c.index != nil {
			c.index.Name, c.index.implicit = c.ToKey.O, false
		}
	case ast.AlterTableIndexInvisible:
		if c.index != nil {
			c.index.invisible = c.Visibility == ast.IndexVisibilityInvisible
		}
	case ast.AlterTableRenameTable:
		m.move(t, c.NewTable.Schema.O, c.NewTable.Name.O)
	case ast.AlterTableOption:
		setMySQLOptions(t, c.Options)
	}
}

// revive returns a column that one statement drops and adds again, or nil. Indexes go by its name, and so keep it.
func revive(t *Table, dropped []*Column, name string) *Column {
	for _, c := range dropped {
		if c != nil && strings.EqualFold(c.Name, name) {
			t.Columns = append(t.Columns, c)
			return c
		}
	}
	return nil
}
