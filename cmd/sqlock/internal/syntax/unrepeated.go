package syntax

import (
	"regexp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"google.golang.org/protobuf/proto"
)

// unrepeated has the functions that give another value each time. Other calls, such as one for the current tenant, may not.
var unrepeated = []string{
	"nextval", "random", "rand", "randomblob", "random_bytes", "gen_random_bytes",
	"gen_random_uuid", "uuid", "uuid_short", "uuidv4", "uuidv7", "uuid_generate_v1", "uuid_generate_v1mc", "uuid_generate_v4", "uuid_generate_v7",
}

// UnrepeatedOnPostgreSQL reports whether an expression calls a function that gives another value each time.
func UnrepeatedOnPostgreSQL(expression *pg.Node) (found bool) {
	WalkPostgreSQL(expression, func(node proto.Message) bool {
		if call, ok := node.(*pg.FuncCall); ok {
			_, name := Qualified(call.GetFuncname())
			found = found || slices.Contains(unrepeated, name)
		}
		return !found
	})
	return found
}

// UnrepeatedOnMySQL is UnrepeatedOnPostgreSQL for MySQL.
func UnrepeatedOnMySQL(expression ast.ExprNode) (found bool) {
	WalkMySQL(expression, func(node ast.Node) bool {
		if call, ok := node.(*ast.FuncCallExpr); ok {
			found = found || slices.Contains(unrepeated, call.FnName.L)
		}
		return !found
	})
	return found
}

// UnrepeatedOnSQLite is UnrepeatedOnPostgreSQL for the text of a default.
var UnrepeatedOnSQLite = regexp.MustCompile(`(?i)\b(` + strings.Join(unrepeated, "|") + `)\s*\(`).MatchString
