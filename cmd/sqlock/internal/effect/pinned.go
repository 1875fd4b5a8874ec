package effect

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"
	"google.golang.org/protobuf/proto"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// Pins reports whether a column must equal a value that the caller gives, and not one that is read from a row.
func (w Write) Pins(column string) bool {
	return slices.ContainsFunc(w.Pinned, func(name string) bool { return strings.EqualFold(name, column) })
}

// postgresPinned returns a Write's Pinned. reference is the name or alias by which the statement refers to the written table.
func postgresPinned(condition *pg.Node, reference string) (columns []string) {
	if and := condition.GetBoolExpr(); and.GetBoolop() == pg.BoolExprType_AND_EXPR {
		for _, part := range and.GetArgs() {
			columns = append(columns, postgresPinned(part, reference)...)
		}
		return columns
	}
	test := condition.GetAExpr()
	equalities := []pg.A_Expr_Kind{pg.A_Expr_Kind_AEXPR_OP, pg.A_Expr_Kind_AEXPR_IN, pg.A_Expr_Kind_AEXPR_NOT_DISTINCT}
	if _, operator := syntax.Qualified(test.GetName()); operator != "=" || !slices.Contains(equalities, test.GetKind()) {
		return nil
	}
	for _, sides := range [][2]*pg.Node{{test.GetLexpr(), test.GetRexpr()}, {test.GetRexpr(), test.GetLexpr()}} {
		if postgresReadsRows(sides[1]) {
			continue
		}
		for _, item := range append([]*pg.Node{sides[0]}, sides[0].GetRowExpr().GetArgs()...) {
			if qualifier, name := syntax.Qualified(item.GetColumnRef().GetFields()); name != "" && isOwn(qualifier, reference) {
				columns = append(columns, name)
			}
		}
	}
	return columns
}

func postgresReadsRows(expression *pg.Node) (reads bool) {
	syntax.WalkPostgreSQL(expression, func(node proto.Message) bool {
		switch node := node.(type) {
		case *pg.ColumnRef, *pg.SubLink:
			reads = true
		case *pg.FuncCall: // The name in sqlc.arg(name) or @name is no column.
			schema, _ := syntax.Qualified(node.GetFuncname())
			return schema != "sqlc"
		case *pg.A_Expr:
			_, operator := syntax.Qualified(node.GetName())
			return operator != "@"
		}
		return true
	})
	return reads
}

// mysqlPinned is postgresPinned for MySQL.
func mysqlPinned(condition ast.ExprNode, reference string) []string {
	switch x := condition.(type) {
	case *ast.ParenthesesExpr:
		return mysqlPinned(x.Expr, reference)
	case *ast.PatternInExpr:
		if !x.Not && x.Sel == nil && !slices.ContainsFunc(x.List, mysqlReadsRows) {
			return mysqlOwnColumns(x.Expr, reference)
		}
	case *ast.BinaryOperationExpr:
		switch equates := x.Op == opcode.EQ || x.Op == opcode.NullEQ; {
		case x.Op == opcode.LogicAnd:
			return append(mysqlPinned(x.L, reference), mysqlPinned(x.R, reference)...)
		case equates && !mysqlReadsRows(x.R):
			return mysqlOwnColumns(x.L, reference)
		case equates && !mysqlReadsRows(x.L):
			return mysqlOwnColumns(x.R, reference)
		}
	}
	return nil
}

// mysqlOwnColumns takes a column, or a row of them.
func mysqlOwnColumns(expression ast.ExprNode, reference string) (columns []string) {
	switch x := expression.(type) {
	case *ast.RowExpr:
		for _, item := range x.Values {
			columns = append(columns, mysqlOwnColumns(item, reference)...)
		}
	case *ast.ColumnNameExpr:
		if isOwn(x.Name.Table.O, reference) {
			columns = append(columns, x.Name.Name.O)
		}
	}
	return columns
}

func mysqlReadsRows(expression ast.ExprNode) (reads bool) {
	syntax.WalkMySQL(expression, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.ColumnName, *ast.SubqueryExpr:
			reads = true
		case *ast.FuncCallExpr:
			return node.Schema.L != "sqlc"
		}
		return true
	})
	return reads
}
