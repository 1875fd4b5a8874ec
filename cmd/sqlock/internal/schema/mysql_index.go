package schema

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
)

// columnKeys returns the indexes and CHECKs that a column's definition asks for, as the constraints that would do the same.
func (m mysql) columnKeys(definition *ast.ColumnDef) (keys []*ast.Constraint) {
	has := func(kind ast.ColumnOptionType) bool {
		return slices.ContainsFunc(definition.Options, func(option *ast.ColumnOption) bool { return option.Tp == kind })
	}
	add := func(kind ast.ConstraintType) {
		keys = append(keys, &ast.Constraint{Tp: kind, Keys: []*ast.IndexPartSpecification{{Column: definition.Name}}})
	}
	primary := has(ast.ColumnOptionPrimaryKey)
	if primary {
		add(ast.ConstraintPrimaryKey)
	}
	if has(ast.ColumnOptionUniqKey) && (!primary || !m.mariaDB) {
		add(ast.ConstraintUniq)
	}
	for _, option := range definition.Options {
		switch {
		case option.Tp == ast.ColumnOptionReference && m.mariaDB:
			add(ast.ConstraintForeignKey)
			keys[len(keys)-1].Refer = option.Refer
		case option.Tp == ast.ColumnOptionCheck:
			keys = append(keys, &ast.Constraint{Tp: ast.ConstraintCheck, Name: option.ConstraintName, Expr: option.Expr})
		}
	}
	return keys
}

// asConstraint returns what ALTER TABLE would add to make the same index.
func asConstraint(s *ast.CreateIndexStmt) *ast.Constraint {
	kind := ast.ConstraintFulltext
	switch s.KeyType {
	case ast.IndexKeyTypeNone:
		kind = ast.ConstraintIndex
	case ast.IndexKeyTypeUnique:
		kind = ast.ConstraintUniq
	}
	return &ast.Constraint{Tp: kind, Name: s.IndexName, Keys: s.IndexPartSpecifications, Option: s.IndexOption, IfNotExists: s.IfNotExists}
}

// newMySQLIndex returns nil for a constraint that has no index.
func newMySQLIndex(t *Table, constraint *ast.Constraint) *Index {
	index := &Index{Name: constraint.Name, Columns: make([]*Column, len(constraint.Keys))}
	switch constraint.Tp {
	case ast.ConstraintPrimaryKey:
		index.Name, index.Primary, index.Unique = "PRIMARY", true, true
	case ast.ConstraintUniq, ast.ConstraintUniqKey, ast.ConstraintUniqIndex:
		index.Unique = true
	case ast.ConstraintForeignKey:
		index.implicit = true
	case ast.ConstraintFulltext:
		index.unordered = true
	case ast.ConstraintKey, ast.ConstraintIndex:
	default:
		return nil
	}
	index.invisible = constraint.Option != nil && constraint.Option.Visibility == ast.IndexVisibilityInvisible
	for i, part := range constraint.Keys {
		if part.Column != nil {
			index.Columns[i] = t.Column(part.Column.Name.O)
		}
		if part.Length > 0 {
			index.Prefix, index.prefixed = true, append(index.prefixed, index.Columns[i])
		}
		if part.Desc {
			index.Descending = append(index.Descending, i)
		}
	}
	return index
}

// addIndexes adds those of one statement. As on the server, the needless ones go before any is named.
func (m mysql) addIndexes(t *Table, constraints []*ast.Constraint) {
	for _, constraint := range constraints {
		m.noteConstraint(t, constraint)
		index := newMySQLIndex(t, constraint)
		if index == nil {
			continue
		}
		// IF NOT EXISTS, or a history that is written for the other server.
		if taken := mysqlIndex(t, index.Name); taken == nil || taken.implicit && !constraint.IfNotExists || index.implicit {
			t.addIndex(index)
		}
	}
	m.dropNeedless(t)
	for _, index := range t.Indexes {
		if index.Name == "" {
			index.Name = freeName(t, index)
		}
	}
}

// dropNeedless drops each index that was made for a foreign key which another can serve. Of two that are alike, the later stays.
func (m mysql) dropNeedless(t *Table) {
	var kept []*Index
	for _, index := range t.Indexes {
		rival := slices.IndexFunc(kept, func(earlier *Index) bool { return m.serves(index, earlier) || m.serves(earlier, index) })
		switch {
		case rival < 0:
			kept = append(kept, index)
		case m.serves(index, kept[rival]):
			kept = append(slices.Delete(kept, rival, rival+1), index)
		}
	}
	t.Indexes = kept
}

// serves reports whether needless is only there for a foreign key, and index starts with its columns.
func (m mysql) serves(index, needless *Index) bool {
	n := len(needless.Columns)
	if !needless.implicit || index.unordered || n > len(index.Columns) || !slices.Equal(index.Columns[:n], needless.Columns) {
		return false
	}
	cut := slices.ContainsFunc(needless.Columns, func(c *Column) bool { return slices.Contains(index.prefixed, c) })
	reversed := slices.ContainsFunc(index.Descending, func(place int) bool { return place < n })
	return !cut && (m.mariaDB || !reversed)
}

// forgetPrefixes gives the indexes the whole of each column that is dropped, or is no longer a string.
func forgetPrefixes(t *Table) {
	for _, index := range t.Indexes {
		index.prefixed = slices.DeleteFunc(index.prefixed, func(c *Column) bool {
			return !slices.Contains(t.Columns, c) || c.Class != Text && c.Class != Bytes
		})
		index.Prefix = len(index.prefixed) > 0
	}
}

// freeName names an index as the server would: after its first column.
func freeName(t *Table, index *Index) string {
	base := "functional_index"
	if len(index.Columns) > 0 && index.Columns[0] != nil {
		base = index.Columns[0].Name
	}
	name := base
	for n := 2; mysqlIndex(t, name) != nil || strings.EqualFold(name, "PRIMARY"); n++ {
		name = base + "_" + strconv.Itoa(n)
	}
	return name
}

func mysqlIndex(t *Table, name string) *Index {
	for _, index := range t.Indexes {
		if name != "" && strings.EqualFold(index.Name, name) {
			return index
		}
	}
	return nil
}

// namedIndex is mysqlIndex for a statement that fails without the index.
func namedIndex(t *Table, name string, optional bool) *Index {
	index := mysqlIndex(t, name)
	t.refuted = t.refuted || index == nil && !optional
	return index
}

// dropMySQLColumn shrinks the indexes that had the column.
func dropMySQLColumn(t *Table, dropped *Column) {
	isDropped := func(c *Column) bool { return c == dropped }
	t.Columns = slices.DeleteFunc(t.Columns, isDropped)
	t.Indexes = slices.DeleteFunc(t.Indexes, func(index *Index) bool {
		var columns []*Column
		var descending []int
		for i, c := range index.Columns {
			if isDropped(c) {
				continue
			}
			if slices.Contains(index.Descending, i) {
				descending = append(descending, len(columns))
			}
			columns = append(columns, c)
		}
		index.Columns, index.Descending = columns, descending
		return len(columns) == 0
	})
}
