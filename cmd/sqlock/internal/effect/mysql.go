package effect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

func mysqlWrites(statement ast.StmtNode) (writes []Write) {
	switch s := statement.(type) {
	case *ast.UpdateStmt:
		return mysqlUpdates(s.TableRefs, s.List, s.Where)
	case *ast.InsertStmt:
		rows := s.Lists
		if s.Select != nil {
			rows = [][]ast.ExprNode{mysqlSelected(s.Select)}
		}
		for _, row := range rows {
			writes = append(writes, mysqlInsert(s, row))
		}
		return append(writes, mysqlUpdates(s.Table, s.OnDuplicate, nil)...)
	}
	return nil
}

// mysqlSelected returns the list of a plain SELECT. It returns nil for a UNION, or if the list has a star.
func mysqlSelected(from ast.ResultSetNode) (values []ast.ExprNode) {
	selection, isPlain := from.(*ast.SelectStmt)
	if !isPlain || selection.Fields == nil {
		return nil
	}
	for _, field := range selection.Fields.Fields {
		if field.WildCard != nil {
			return nil
		}
		values = append(values, field.Expr)
	}
	return values
}

func mysqlInsert(s *ast.InsertStmt, values []ast.ExprNode) Write {
	w := Write{Inserts: true, Updates: s.IsReplace, CopiesRows: s.Select != nil && len(s.Columns) == 0}
	if name, ok := syntax.MySQLSources(s.Table)[0].Source.(*ast.TableName); ok {
		w.Schema, w.Table = name.Schema.O, name.Name.O
	}
	for i := range max(len(s.Columns), len(values)) {
		set := Assignment{Index: i, To: unknown(s)}
		if i < len(s.Columns) {
			set.Column = s.Columns[i].Name.O
		}
		if i < len(values) {
			if _, isDefault := values[i].(*ast.DefaultExpr); isDefault {
				continue
			}
			set.To, set.From = MySQLSum(values[i], ""), mysqlMentions(values[i])
			set.Variety = syntax.MySQLVariety(values[i])
		}
		w.Set = append(w.Set, set)
	}
	return w
}

// mysqlUpdates returns a write for each table of an UPDATE. An assignment with no
// qualifier goes to every table, although only one of them has that column.
func mysqlUpdates(tables *ast.TableRefsClause, list []*ast.Assignment, where ast.ExprNode) (writes []Write) {
	for _, source := range syntax.MySQLSources(tables) {
		name, ok := source.Source.(*ast.TableName)
		if !ok {
			continue
		}
		reference := cmp.Or(source.AsName.O, name.Name.O)
		w := Write{Schema: name.Schema.O, Table: name.Name.O, Updates: true, Guards: mysqlGuards(where, reference), Where: mysqlFilter(where)}
		w.Pinned = mysqlPinned(where, reference)
		for _, set := range list {
			if set.Column.Table.O == "" || strings.EqualFold(set.Column.Table.O, reference) {
				w.Set = append(w.Set, Assignment{
					Column: set.Column.Name.O, To: MySQLSum(set.Expr, reference), From: mysqlMentions(set.Expr), UsesBareParam: usesBareParam(set.Expr),
				})
			}
		}
		writes = append(writes, w)
	}
	return writes
}

var arithmetic = []opcode.Op{opcode.Plus, opcode.Minus, opcode.Mul, opcode.Div}

func usesBareParam(expression ast.ExprNode) (found bool) {
	syntax.WalkMySQL(expression, func(node ast.Node) bool {
		if x, ok := node.(*ast.BinaryOperationExpr); ok && slices.Contains(arithmetic, x.Op) {
			found = found || isParam(x.L) || isParam(x.R)
		}
		return true
	})
	return found
}

func isParam(node ast.ExprNode) bool {
	switch x := node.(type) {
	case ast.ParamMarkerExpr:
		return true
	case *ast.ParenthesesExpr:
		return isParam(x.Expr)
	case *ast.UnaryOperationExpr:
		return isParam(x.V)
	case *ast.FuncCallExpr:
		return x.Schema.L == "sqlc" || (x.FnName.L == "coalesce" || x.FnName.L == "ifnull") && slices.ContainsFunc(x.Args, isParam)
	}
	return false
}

var (
	mysqlComparisons = map[opcode.Op]string{opcode.GE: ">=", opcode.GT: ">", opcode.LE: "<=", opcode.LT: "<", opcode.EQ: "="}
	mysqlSigns       = map[opcode.Op]int64{opcode.Plus: 1, opcode.Minus: -1}
)

func mysqlGuards(condition ast.ExprNode, reference string) []Sum {
	sum := func(node ast.ExprNode) Sum { return MySQLSum(node, reference) }
	switch x := condition.(type) {
	case *ast.ParenthesesExpr:
		return mysqlGuards(x.Expr, reference)
	case *ast.BetweenExpr:
		if value := sum(x.Expr); !x.Not {
			return []Sum{value.Minus(sum(x.Left)), sum(x.Right).Minus(value)}
		}
	case *ast.BinaryOperationExpr:
		if x.Op == opcode.LogicAnd {
			return append(mysqlGuards(x.L, reference), mysqlGuards(x.R, reference)...)
		}
		return compare(sum(x.L), mysqlComparisons[x.Op], sum(x.R))
	}
	return nil
}

func mysqlWhen(test, result ast.ExprNode, reference string) when {
	comparison, ok := test.(*ast.BinaryOperationExpr)
	return when{branch{MySQLSum(result, reference), mysqlGuards(test, reference)}, ok && mysqlComparisons[comparison.Op] != ""}
}

// MySQLSum turns an expression into a Sum. reference is the name or alias by which the statement refers to the written table.
func MySQLSum(node ast.ExprNode, reference string) Sum {
	switch x := node.(type) {
	case ast.ParamMarkerExpr:
		return param("") // Nothing shows which markers get the same value, so all are taken to.
	case ast.ValueExpr:
		if n, ok := x.GetValue().(int64); ok || x.GetValue() == nil { // A NULL counter counts as 0.
			return Constant(n)
		}
	case *ast.ColumnNameExpr:
		return column(x.Name.Table.O, x.Name.Name.O, reference)
	case *ast.ParenthesesExpr:
		return MySQLSum(x.Expr, reference)
	case *ast.FuncCastExpr:
		return MySQLSum(x.Expr, reference)
	case *ast.UnaryOperationExpr:
		if sign := mysqlSigns[x.Op]; sign != 0 {
			return Sum{}.plus(MySQLSum(x.V, reference), sign)
		}
	case *ast.BinaryOperationExpr:
		if sign := mysqlSigns[x.Op]; sign != 0 {
			return MySQLSum(x.L, reference).plus(MySQLSum(x.R, reference), sign)
		}
	case *ast.CaseExpr:
		var whens []when
		for _, clause := range x.WhenClauses {
			whens = append(whens, mysqlWhen(clause.Expr, clause.Result, reference))
		}
		if x.Value == nil && x.ElseClause != nil {
			return choose(whens, MySQLSum(x.ElseClause, reference), unknown(x))
		}
	case *ast.FuncCallExpr:
		if x.FnName.L == "if" && len(x.Args) == 3 {
			return choose([]when{mysqlWhen(x.Args[0], x.Args[1], reference)}, MySQLSum(x.Args[2], reference), unknown(x))
		}
		if x.Schema.L == "sqlc" && len(x.Args) == 1 {
			name, _ := syntax.FormatMySQL(x.Args[0])
			return param(strings.Trim(name, "`'"))
		}
		args := make([]Sum, len(x.Args))
		for i, arg := range x.Args {
			args[i] = MySQLSum(arg, reference)
		}
		if x.FnName.L == "last_insert_id" && len(args) == 1 {
			return args[0]
		}
		return call(x.FnName.L, args, unknown(x))
	}
	return unknown(node)
}
