package variant

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/effect"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/query"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

type mysqlStatement struct {
	annotated
	catalog *schema.Catalog
	node    ast.StmtNode
}

func parseMySQL(q annotated, catalog *schema.Catalog) (statement, error) {
	if slices.ContainsFunc(q.Code, func(t syntax.Token) bool { return syntax.IsExecutableComment(t.Text) }) {
		return nil, q.Refuse(q.Annotations[0], "it has a /*! or /*M! comment, so it differs from server to server").Fix("write that part as plain SQL")
	}
	parsed, err := syntax.ParseMySQL(q.File, q.Start(), q.End())
	if err != nil {
		return nil, err
	}
	if len(parsed) != 1 {
		return nil, q.notASelect(q.Annotations[0])
	}
	return mysqlStatement{q, catalog, parsed[0].Node}, nil
}

func (s mysqlStatement) locks() bool {
	selection, ok := s.node.(*ast.SelectStmt)
	return ok && selection.LockInfo != nil && selection.LockInfo.LockType != ast.SelectLockNone
}

func (s mysqlStatement) checkLockable(annotation string) error {
	selection, ok := s.node.(*ast.SelectStmt)
	switch {
	case !ok || selection.Kind != ast.SelectStmtKindSelect || selection.IsInBraces || selection.SelectIntoOpt != nil:
		return s.notASelect(annotation)
	case s.locks():
		return s.lockedAlready(annotation)
	case selection.From == nil:
		return s.noTable(annotation)
	}
	for _, source := range syntax.MySQLSources(selection.From) {
		name, ok := source.Source.(*ast.TableName)
		if !ok {
			return s.indirect(annotation, "subquery", source.AsName.O)
		}
		isCTE := func(cte *ast.CommonTableExpression) bool { return name.Schema.L == "" && cte.Name.L == name.Name.L }
		if selection.With != nil && slices.ContainsFunc(selection.With.CTEs, isCTE) {
			return s.indirect(annotation, "CTE", name.Name.O)
		}
		if t := s.catalog.Table(name.Schema.O, name.Name.O); t != nil && t.View {
			return s.indirect(annotation, "view", t.FullName())
		}
	}
	return nil
}

func (s mysqlStatement) write() (write, error) {
	var candidates, written []write
	var ignore bool
	switch node := s.node.(type) {
	case *ast.UpdateStmt:
		candidates, ignore = s.candidates(node.TableRefs), node.IgnoreErr
		for _, w := range candidates {
			w.update = true
			for place, set := range node.List {
				if column := w.column(set.Column); column != nil {
					w.assignments = append(w.assignments, assignment{column, effect.MySQLSum(set.Expr, w.reference), place})
				}
			}
			if len(w.assignments) > 0 {
				written = append(written, w)
			}
		}
	case *ast.DeleteStmt:
		candidates, ignore = s.candidates(node.TableRefs), node.IgnoreErr
		for _, w := range candidates {
			isW := func(name *ast.TableName) bool { return strings.EqualFold(name.Name.O, w.reference) }
			if node.Tables == nil || slices.ContainsFunc(node.Tables.Tables, isW) {
				written = append(written, w)
			}
		}
	default:
		return write{}, s.notAWrite()
	}
	switch {
	case ignore:
		return write{}, s.Refuse(query.Versioned, "IGNORE would make an error look like a moved version").Fix("remove IGNORE")
	case len(written) == 1:
		return written[0], nil
	case len(candidates) == 1 && candidates[0].table == nil:
		return candidates[0], nil
	}
	return write{}, s.Refuse(query.Versioned, "it writes to %d known tables, and a version belongs to one", len(written)).Fix("check its column names, and write one table in each query")
}

// candidates returns a write for each table that the statement names.
func (s mysqlStatement) candidates(from *ast.TableRefsClause) []write {
	var writes []write
	all := syntax.MySQLSources(from)
	for _, source := range all {
		if name, ok := source.Source.(*ast.TableName); ok {
			writes = append(writes, write{
				tableName: name.Name.O,
				table:     s.catalog.Table(name.Schema.O, name.Name.O),
				reference: cmp.Or(source.AsName.O, name.Name.O),
				joined:    len(all) > 1,
			})
		}
	}
	return writes
}

// column returns the column of w's table that name can mean, or nil.
func (w write) column(name *ast.ColumnName) *schema.Column {
	if w.table == nil || name.Table.O != "" && !strings.EqualFold(name.Table.O, w.reference) {
		return nil
	}
	return w.table.Column(name.Name.O)
}
