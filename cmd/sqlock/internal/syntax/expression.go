package syntax

import (
	"errors"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"
	"google.golang.org/protobuf/proto"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
)

// An Expression is a piece of SQL from the settings.
type Expression struct {
	// Text is the SQL around the parameters, without comments. It has one more item than Params.
	Text   []string
	Params []string
	// Columns are those that it reads, outside subqueries.
	Columns []string
	// Subquery is set if it has one, which may read any column.
	Subquery bool

	// Equal are the columns that a condition pins to one value, except on PostgreSQL.
	Equal []string
	// Order is an ordering, item by item, except on PostgreSQL.
	Order []OrderItem
}

// And returns the text and the parameters of a condition that both hold.
func (x Expression) And(y Expression) Expression {
	left, right := slices.Clone(x.Text), slices.Clone(y.Text)
	left[0] = "(" + left[0]
	right[len(right)-1] += ")"
	left[len(left)-1] += ") AND (" + right[0]
	return Expression{Text: append(left, right[1:]...), Params: slices.Concat(x.Params, y.Params)}
}

// An OrderItem has no Column if it is an expression.
type OrderItem struct {
	Column     string
	Descending bool
}

// ParseExpression reads a value or a condition.
func (e Engine) ParseExpression(sql string, at problem.Position) (Expression, error) {
	return e.parseFragment("SELECT 1 FROM t WHERE (", sql, ")", at)
}

// ParseOrdering reads what follows ORDER BY.
func (e Engine) ParseOrdering(sql string, at problem.Position) (Expression, error) {
	return e.parseFragment("SELECT 1 FROM t ORDER BY ", sql, " LIMIT 1", at)
}

func (e Engine) parseFragment(before, sql, after string, at problem.Position) (Expression, error) {
	x, err := e.splitParams(source.New(at.File, sql))
	if err == nil {
		placeholder, read := "$1", func(file *source.File) error { return x.read(e, file) }
		if e == MySQL {
			placeholder, read = "?", x.readMySQL
		}
		err = read(source.New(at.File, before+strings.Join(x.Text, placeholder)+after))
	}
	if located, ok := errors.AsType[*problem.Problem](err); ok {
		located.Position = at
	}
	return x, err
}

// splitParams also makes sure that the SQL cannot reach outside the parentheses that it will be put in.
func (e Engine) splitParams(file *source.File) (x Expression, _ error) {
	tokens, err := e.Tokens(file)
	if err != nil {
		return x, err
	}
	tokens = slices.DeleteFunc(tokens, func(t Token) bool { return t.Comment })
	x.Text = []string{""}
	for i, open := 0, 0; i < len(tokens); i++ {
		t, text := tokens[i], &x.Text[len(x.Text)-1]
		if i > 0 && tokens[i-1].End < t.Start {
			*text += " "
		}
		if name, ok := paramAt(tokens[i:]); ok {
			x.Text, x.Params, i = append(x.Text, ""), append(x.Params, name), i+5
			continue
		}
		if *text += t.Text; t.Is("(") {
			open++
		} else if t.Is(")") {
			open--
		}
		switch {
		case strings.ContainsAny(t.Text, "\x00\x01"):
			return x, problem.At(file.At(0), "%q has a control character", t.Text).Fix("write it with an escape of SQL's, not of YAML's")
		case open < 0 || t.Is(";") || IsExecutableComment(t.Text):
			return x, problem.At(file.At(0), "%q cannot stand there in a piece of SQL", t.Text).Fix("write one expression")
		case t.Is("sqlc"), e == MySQL && t.Is("?"), e == SQLite && t.IsPlaceholder() && !tokens[max(0, i-1)].Is(":"),
			e == PostgreSQL && len(t.Text) > 1 && t.Text[0] == '$' && '0' <= t.Text[1] && t.Text[1] <= '9':
			return x, problem.At(file.At(0), "%q is not how a parameter is written here", t.Text).Fix("write sqlc.arg(name), and give its type under the claim's params")
		}
	}
	return x, nil
}

func paramAt(tokens []Token) (name string, ok bool) {
	if len(tokens) < 6 || !tokens[0].Is("sqlc") || !tokens[1].Is(".") || !tokens[2].Is("arg") || !tokens[3].Is("(") || !tokens[5].Is(")") {
		return "", false
	}
	return strings.Trim(tokens[4].Text, "'\"`"), true
}

// read is for an engine other than MySQL.
func (x *Expression) read(e Engine, file *source.File) error {
	statements, err := e.Parse(file, 0, len(file.Text))
	if err != nil {
		return err
	}
	WalkPostgreSQL(statements[0].Node, func(node proto.Message) bool {
		switch node := node.(type) {
		case *pg.ColumnRef:
			_, name := Qualified(node.GetFields())
			x.Columns = append(x.Columns, name)
		case *pg.SelectStmt:
			inner := node != statements[0].Node.GetSelectStmt()
			x.Subquery = x.Subquery || inner
			return !inner
		}
		return true
	})
	if selection := statements[0].Node.GetSelectStmt(); e == SQLite {
		x.Equal = pinnedOnSQLite(selection.GetWhereClause())
		for _, item := range selection.GetSortClause() {
			by := item.GetSortBy()
			x.Order = append(x.Order, OrderItem{Column: columnName(by.GetNode()), Descending: by.GetSortbyDir() == pg.SortByDir_SORTBY_DESC})
		}
	}
	return nil
}

func columnName(node *pg.Node) (name string) {
	if column := node.GetColumnRef(); column != nil {
		_, name = Qualified(column.GetFields())
	}
	return name
}

// pinnedOnSQLite returns the columns that a condition requires to equal a constant or a parameter.
func pinnedOnSQLite(condition *pg.Node) (columns []string) {
	if all := condition.GetBoolExpr(); all.GetBoolop() == pg.BoolExprType_AND_EXPR {
		for _, part := range all.GetArgs() {
			columns = append(columns, pinnedOnSQLite(part)...)
		}
	}
	if test := condition.GetAExpr(); test.GetKind() == pg.A_Expr_Kind_AEXPR_OP {
		if _, operator := Qualified(test.GetName()); operator == "=" && (test.GetRexpr().GetAConst() != nil || test.GetRexpr().GetParamRef() != nil) {
			columns = append(columns, columnName(test.GetLexpr()))
		}
	}
	return columns
}

func (x *Expression) readMySQL(file *source.File) error {
	statements, err := ParseMySQL(file, 0, len(file.Text))
	if err != nil {
		return err
	}
	selection, ok := statements[0].Node.(*ast.SelectStmt)
	if !ok {
		return unparsable(file.At(0), MySQL, "it is more than an expression")
	}
	x.Columns, x.Subquery = mysqlColumns(selection)
	x.Equal = pinned(selection.Where)
	if selection.OrderBy != nil {
		for _, item := range selection.OrderBy.Items {
			x.Order = append(x.Order, OrderItem{Column: mysqlColumn(item.Expr), Descending: item.Desc})
		}
	}
	return nil
}

func mysqlColumns(root ast.Node) (columns []string, subquery bool) {
	WalkMySQL(root, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.ColumnName:
			columns = append(columns, node.Name.O)
		case *ast.SubqueryExpr:
			subquery = true
			return false
		}
		return true
	})
	return columns, subquery
}

func mysqlColumn(expression ast.ExprNode) string {
	if column, ok := expression.(*ast.ColumnNameExpr); ok {
		return column.Name.Name.O
	}
	return ""
}

// pinned returns the columns that a condition allows only one value.
func pinned(condition ast.ExprNode) []string {
	switch node := condition.(type) {
	case *ast.ParenthesesExpr:
		return pinned(node.Expr)
	case *ast.IsNullExpr:
		if !node.Not {
			return []string{mysqlColumn(node.Expr)}
		}
	case *ast.PatternInExpr:
		if !node.Not && len(node.List) == 1 {
			return []string{mysqlColumn(node.Expr)}
		}
	case *ast.BinaryOperationExpr:
		if node.Op == opcode.LogicAnd {
			return append(pinned(node.L), pinned(node.R)...)
		}
		if columns, _ := mysqlColumns(node); len(columns) == 1 && (node.Op == opcode.EQ || node.Op == opcode.NullEQ) {
			return []string{mysqlColumn(node.L) + mysqlColumn(node.R)}
		}
	}
	return nil
}
