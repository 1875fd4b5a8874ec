package syntax

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
)

// A Statement is a syntax tree and where its text starts.
type Statement[Node any] struct {
	Node     Node
	Position problem.Position
}

// ParsePostgreSQL parses the part of file from start to end.
func ParsePostgreSQL(file *source.File, start, end int) ([]Statement[*pg.Node], error) {
	return parseAs(PostgreSQL, file, start, end)
}

// parseAs takes the engine that the SQL was written for.
func parseAs(written Engine, file *source.File, start, end int) ([]Statement[*pg.Node], error) {
	tree, err := pgParse(file.Text[start:end])
	if err != nil {
		return nil, pgProblem(written, file, start, err)
	}
	var statements []Statement[*pg.Node]
	for _, raw := range tree.GetStmts() {
		at := skipBlanks(file.Text, start+int(raw.GetStmtLocation()))
		statements = append(statements, Statement[*pg.Node]{raw.GetStmt(), file.At(at)})
	}
	return statements, nil
}

// skipBlanks passes the spaces and comment lines that the parsers count as the
// start of a statement.
func skipBlanks(text string, at int) int {
	for line := range strings.Lines(text[at:]) {
		if trimmed := strings.TrimSpace(line); trimmed != "" && !strings.HasPrefix(trimmed, "--") {
			break
		}
		at += len(line)
	}
	return at
}

func pgProblem(written Engine, file *source.File, start int, err error) error {
	at, characters := start, pgCursor(err)
	for offset := range file.Text[start:] {
		if characters--; characters < 0 {
			break
		}
		at = start + offset
	}
	detail, _, _ := strings.Cut(err.Error(), "\n")
	return syntaxError(file, file.At(at), written, detail)
}

func scanPostgreSQL(file *source.File) ([]Token, error) {
	scanned, err := pgScan(file.Text)
	if err != nil {
		return nil, pgProblem(PostgreSQL, file, 0, err)
	}
	var tokens []Token
	for _, t := range scanned.GetTokens() {
		comment := t.GetToken() == pg.Token_SQL_COMMENT || t.GetToken() == pg.Token_C_COMMENT
		tokens = append(tokens, Token{Start: int(t.GetStart()), End: int(max(t.GetStart(), t.GetEnd())), Comment: comment})
	}
	return tokens, nil
}

// WalkPostgreSQL calls visit for node and, while visit returns true, for the nodes under it.
func WalkPostgreSQL(node proto.Message, visit func(proto.Message) bool) {
	if !node.ProtoReflect().IsValid() || !visit(node) {
		return
	}
	node.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
		case field.IsList():
			for i := range value.List().Len() {
				WalkPostgreSQL(value.List().Get(i).Message().Interface(), visit)
			}
		default:
			WalkPostgreSQL(value.Message().Interface(), visit)
		}
		return true
	})
}

// Names returns the strings in a list of nodes, such as a qualified name.
func Names(nodes []*pg.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.GetString_().GetSval()
	}
	return names
}

// Qualified splits a name that may have a schema in front.
func Qualified(nodes []*pg.Node) (schema, name string) {
	names := append([]string{"", ""}, Names(nodes)...)
	return names[len(names)-2], names[len(names)-1]
}
