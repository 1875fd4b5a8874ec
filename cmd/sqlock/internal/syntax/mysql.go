package syntax

import (
	"fmt"
	"strings"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/format"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // The parser needs it for literals.

	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
)

// ParseMySQL parses the part of file from start to end.
func ParseMySQL(file *source.File, start, end int) (statements []Statement[ast.StmtNode], err error) {
	defer func() {
		// Its literals panic on what they do not implement, such as very long decimals.
		if cause := recover(); cause != nil {
			statements, err = nil, unparsable(file.At(start), MySQL, fmt.Sprint(cause))
		}
	}()
	nodes, _, err := parser.New().Parse(file.Text[start:end], "", "")
	if err != nil {
		at := file.At(start)
		detail, _, _ := strings.Cut(err.Error(), "\n")
		var line, column int
		if _, err := fmt.Sscanf(detail, "line %d column %d", &line, &column); err == nil {
			_, near, _ := strings.Cut(detail, `near "`)
			at.Line += line - 1
			detail = fmt.Sprintf("syntax error near %.40q", strings.TrimRight(near, `" `))
		}
		return nil, syntaxError(file, at, MySQL, detail)
	}
	for _, node := range nodes {
		text := node.OriginalText()
		start += max(0, strings.Index(file.Text[start:], text))
		statements = append(statements, Statement[ast.StmtNode]{node, file.At(skipBlanks(file.Text, start))})
		start = min(start+len(text), end)
	}
	return statements, nil
}

// FormatMySQL turns a node back into SQL.
func FormatMySQL(node ast.Node) (string, error) {
	var sql strings.Builder
	flags := format.DefaultRestoreFlags | format.RestoreStringWithoutCharset | format.RestoreStringEscapeBackslash
	err := node.Restore(format.NewRestoreCtx(flags, &sql))
	return sql.String(), err
}

// WalkMySQL calls visit for node and, while visit returns true, for the nodes under it.
func WalkMySQL(node ast.Node, visit func(ast.Node) bool) { node.Accept(visitor(visit)) }

// MySQLSources returns the tables and subqueries in a FROM clause.
func MySQLSources(from *ast.TableRefsClause) (all []*ast.TableSource) {
	WalkMySQL(from, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.TableSource:
			all = append(all, node)
			return false
		case *ast.OnCondition:
			return false
		}
		return true
	})
	return all
}

type visitor func(ast.Node) bool

func (v visitor) Enter(node ast.Node) (ast.Node, bool) { return node, !v(node) }
func (v visitor) Leave(node ast.Node) (ast.Node, bool) { return node, true }
