package syntax

import (
	"regexp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"google.golang.org/protobuf/proto"
)

// A Variety is how far an expression is known to give another value each time.
type Variety int

const (
	// MayRepeat is any expression of which nothing is known.
	MayRepeat Variety = iota
	// Random may be drawn from few values. That serves for a version, and not for a key.
	Random
	// Unique never comes twice.
	Unique
)

// varietyOf returns that of an expression which calls these functions. Each is in lower case, and CASE counts as one.
func varietyOf(calls []string) (variety Variety) {
	for _, name := range calls {
		switch name {
		case "case", "coalesce", "ifnull", "if", "iif": // Another branch may be chosen.
			return MayRepeat
		case "random", "rand":
			variety = max(variety, Random)
		case "randomblob", "random_bytes", "gen_random_bytes", "gen_random_uuid", "uuid", "uuid_short",
			"uuidv4", "uuidv7", "uuid_generate_v1", "uuid_generate_v1mc", "uuid_generate_v4", "uuid_generate_v7":
			variety = Unique
		}
	}
	return variety
}

// PostgreSQLVariety returns an expression's variety.
func PostgreSQLVariety(expression *pg.Node) Variety {
	var calls []string
	mayDropDigits := false
	WalkPostgreSQL(expression, func(node proto.Message) bool {
		switch node := node.(type) {
		case *pg.FuncCall:
			_, name := Qualified(node.GetFuncname())
			calls = append(calls, name)
		case *pg.CaseExpr, *pg.CoalesceExpr:
			calls = append(calls, "case")
		case *pg.A_Expr:
			_, operator := Qualified(node.GetName())
			mayDropDigits = mayDropDigits || !slices.Contains([]string{"||", "+", "-", "*"}, operator)
		}
		return true
	})
	// Any other function or operator may drop digits of a sequence's number, as lpad and % do.
	if slices.Equal(calls, []string{"nextval"}) && !mayDropDigits {
		return Unique
	}
	return varietyOf(calls)
}

// MySQLVariety returns an expression's variety.
func MySQLVariety(expression ast.ExprNode) Variety {
	var calls []string
	WalkMySQL(expression, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncCallExpr:
			calls = append(calls, node.FnName.L)
		case *ast.CaseExpr:
			calls = append(calls, "case")
		}
		return true
	})
	return varietyOf(calls)
}

var word = regexp.MustCompile(`\w+`)

// SQLiteVariety returns the variety of a computed default, which SQLite gives as text.
func SQLiteVariety(expression string) Variety {
	return varietyOf(word.FindAllString(strings.ToLower(expression), -1))
}
