package effect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"
	driver "github.com/pingcap/tidb/pkg/parser/test_driver"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

func mysqlRead(statement ast.StmtNode, text string) (r Read) {
	numberPlaceholders(statement)
	// The parser skips the comments in which a for_share variant has its clause.
	r.Locks = strings.Contains(text, "LOCK IN SHARE MODE") || strings.Contains(text, "FOR SHARE")
	syntax.WalkMySQL(statement, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.TableSource:
			if name, ok := node.Source.(*ast.TableName); ok {
				r.Sources = append(r.Sources, Source{name.Schema.O, name.Name.O, node.AsName.O})
			}
		case *ast.SelectStmt:
			if node.LockInfo != nil && node.LockInfo.LockType != ast.SelectLockNone {
				r.Locks, r.LocksInside = true, true
				for _, alias := range node.LockInfo.Tables {
					r.LockedOnly = append(r.LockedOnly, alias.Name.O)
				}
			}
		case *ast.DeleteStmt:
			if !node.IsMultiTable {
				r.Deletes = append(r.Deletes, Scan{mysqlSources(node.TableRefs), mysqlFilter(node.Where)})
			}
		case *ast.FuncCallExpr:
			r.LocksSession = r.LocksSession || node.FnName.L == "get_lock"
		}
		return true
	})
	selection, ok := statement.(*ast.SelectStmt)
	if r.Scans = mysqlScans(statement); !ok || selection.Fields == nil {
		_, locksTables := statement.(*ast.LockTablesStmt)
		r.Locks, r.LocksSession = false, r.LocksSession || locksTables
		return r
	}
	r.Tallies = map[int]Tally{}
	for i, field := range selection.Fields.Fields {
		var mentions Mentions
		if field.WildCard != nil {
			mentions.Columns = []Name{{field.WildCard.Table.O, "*"}}
		} else if tally, isOne := mysqlTally(field.Expr, r.Scans); isOne {
			r.Tallies[i] = tally
		} else {
			mentions = mysqlMentions(field.Expr)
		}
		r.Results = append(r.Results, mentions)
	}
	r.Where = mysqlFilter(selection.Where)
	return r
}

// numberPlaceholders numbers the placeholders in the order of the text, which the parser does not do.
func numberPlaceholders(statement ast.StmtNode) {
	var all []*driver.ParamMarkerExpr
	syntax.WalkMySQL(statement, func(node ast.Node) bool {
		if marker, ok := node.(*driver.ParamMarkerExpr); ok {
			all = append(all, marker)
		}
		return true
	})
	slices.SortFunc(all, func(a, b *driver.ParamMarkerExpr) int { return cmp.Compare(a.Offset, b.Offset) })
	for i, marker := range all {
		marker.Order = i
	}
}

func mysqlSources(from *ast.TableRefsClause) (sources []Source) {
	if from == nil {
		return nil
	}
	for _, source := range syntax.MySQLSources(from) {
		if name, ok := source.Source.(*ast.TableName); ok {
			sources = append(sources, Source{name.Schema.O, name.Name.O, source.AsName.O})
		}
	}
	return sources
}

func mysqlScans(within ast.Node) (scans []Scan) {
	syntax.WalkMySQL(within, func(node ast.Node) bool {
		if selection, ok := node.(*ast.SelectStmt); ok {
			scans = append(scans, Scan{mysqlSources(selection.From), mysqlFilter(selection.Where)})
		}
		return true
	})
	return scans
}

// mysqlTally takes an item of a SELECT's list, and the scans of its statement.
func mysqlTally(item ast.ExprNode, all []Scan) (tally Tally, isOne bool) {
	syntax.WalkMySQL(item, func(node ast.Node) bool {
		if call, ok := node.(*ast.AggregateFuncExpr); ok {
			isOne, tally.Of = true, append(tally.Of, mysqlMentions(call).Columns...)
		}
		return true
	})
	if tally.Scans = mysqlScans(item); tally.Scans != nil {
		return tally, true
	}
	tally.Scans = all
	return tally, isOne
}

func mysqlMentions(expression ast.ExprNode) (m Mentions) {
	if expression == nil {
		return m
	}
	syntax.WalkMySQL(expression, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.ValuesExpr:
			m.Columns = append(m.Columns, Name{Excluded, node.Column.Name.Name.O})
			return false
		case *ast.ColumnName:
			m.Columns = append(m.Columns, Name{node.Table.O, node.Name.O})
		case *driver.ParamMarkerExpr:
			m.Placeholders = append(m.Placeholders, node.Order)
		case ast.ValueExpr:
			if text, ok := node.GetValue().(string); ok {
				m.Texts = append(m.Texts, text)
			}
		case *ast.FuncCallExpr: // In COALESCE(?, name), the column counts for nothing once there is a value.
			if (node.FnName.L == "coalesce" || node.FnName.L == "ifnull") && len(node.Args) > 0 && isParam(node.Args[0]) {
				m.Placeholders = append(m.Placeholders, mysqlMentions(node.Args[0]).Placeholders...)
				return false
			}
		}
		return true
	})
	return m
}

func mysqlFilter(where ast.ExprNode) Filter {
	f := newFilter(mysqlMentions(where))
	for pending := []ast.ExprNode{where}; len(pending) > 0 && where != nil; pending = pending[1:] {
		equates := false
		switch node := pending[0].(type) {
		case *ast.ParenthesesExpr:
			pending = append(pending, node.Expr)
			continue
		case *ast.BinaryOperationExpr:
			if node.Op == opcode.LogicAnd {
				pending = append(pending, node.L, node.R)
				continue
			}
			equates = node.Op == opcode.EQ
		case *ast.PatternInExpr:
			equates = !node.Not && len(mysqlMentions(node).Placeholders) == 0
		}
		f.add(mysqlMentions(pending[0]), equates, mysqlScans(pending[0]) != nil)
	}
	return f
}

func mysqlDeletions(statement ast.Node) (deletions []Write) {
	deletion, ok := statement.(*ast.DeleteStmt)
	if !ok {
		return nil
	}
	for _, from := range mysqlSources(deletion.TableRefs) {
		reference := cmp.Or(from.Alias, from.Table)
		isFrom := func(target *ast.TableName) bool { return strings.EqualFold(target.Name.O, reference) }
		if !deletion.IsMultiTable || slices.ContainsFunc(deletion.Tables.Tables, isFrom) {
			deletions = append(deletions, Write{Schema: from.Schema, Table: from.Table, Pinned: mysqlPinned(deletion.Where, reference)})
		}
	}
	return deletions
}
