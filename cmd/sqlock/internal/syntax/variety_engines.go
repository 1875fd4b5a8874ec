package syntax

import (
	"fmt"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"google.golang.org/protobuf/proto"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
)

// PostgreSQLVariety returns the variety of an expression, which may be SQLite's.
func PostgreSQLVariety(expression *pg.Node) Variety {
	var r recipe
	WalkPostgreSQL(expression, func(node proto.Message) bool {
		switch node := node.(type) {
		case *pg.FuncCall:
			_, name := Qualified(node.GetFuncname())
			var size int64
			if len(node.GetArgs()) > 0 {
				size = int64(node.GetArgs()[0].GetAConst().GetIval().GetIval())
			}
			r.add(name, size)
		case *pg.A_Expr:
			_, operator := Qualified(node.GetName())
			r.add(operator, 0)
		case *pg.CaseExpr, *pg.CoalesceExpr:
			r.add("case", 0)
		case *pg.TypeName:
			if len(node.GetTypmods()) > 0 {
				r.add("cast to a length", 0)
			}
		case *pg.A_Const: // A dump writes a large number as a string.
			r.addNumber(strconv.Itoa(int(node.GetIval().GetIval())))
			r.addNumber(node.GetFval().GetFval() + node.GetSval().GetSval())
		}
		return true
	})
	return r.variety()
}

// MySQLVariety returns an expression's variety.
func MySQLVariety(expression ast.ExprNode) Variety {
	var r recipe
	WalkMySQL(expression, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncCallExpr:
			var size int64
			if len(node.Args) > 0 {
				if first, isLiteral := node.Args[0].(ast.ValueExpr); isLiteral {
					size, _ = first.GetValue().(int64)
				}
			}
			r.add(node.FnName.L, size)
		case *ast.CaseExpr:
			r.add("case", 0)
		case ast.ValueExpr:
			r.addNumber(fmt.Sprint(node.GetValue()))
		}
		return true
	})
	return r.variety()
}

// SQLiteVariety returns the variety of a computed default, which SQLite gives as text.
func SQLiteVariety(expression string) Variety {
	text := "SELECT " + expression
	statements, _ := SQLite.Parse(source.New("", text), 0, len(text))
	if len(statements) == 0 {
		return MayRepeat
	}
	return PostgreSQLVariety(statements[0].Node)
}
