// Package syntax runs the two parsers that sqlc uses, and splits SQL into tokens.
// The parsers say what a statement means; tokens say where to add to it.
package syntax

import (
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
)

// An Engine is one of sqlc's engines.
type Engine string

// The engines that sqlock generates for. MySQL serves MariaDB too.
const (
	PostgreSQL Engine = "postgresql"
	MySQL      Engine = "mysql"
	SQLite     Engine = "sqlite"
)

// Engines lists them in the order in which the runtime looks for a table's first layout.
var Engines = []Engine{PostgreSQL, MySQL, SQLite}

// GoName returns the name of the engine's field in generated code.
func (e Engine) GoName() string {
	return map[Engine]string{PostgreSQL: "PostgreSQL", MySQL: "MySQL", SQLite: "SQLite"}[e]
}

// Supported reports whether sqlock generates for e.
func (e Engine) Supported() bool { return slices.Contains(Engines, e) }

// Quote returns name as a quoted identifier.
func (e Engine) Quote(name string) string {
	mark := `"`
	if e == MySQL {
		mark = "`"
	}
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

// A Token is a word, a literal, a mark or a comment.
type Token struct {
	Text       string
	Start, End int
	Comment    bool
	// Depth is how many parentheses are open around the token.
	Depth int
}

// Is reports whether the token is this keyword or mark.
func (t Token) Is(word string) bool { return strings.EqualFold(t.Text, word) }

// Tokens splits a file into tokens.
func (e Engine) Tokens(file *source.File) ([]Token, error) {
	if err := e.CheckSize(file); err != nil {
		return nil, err
	}
	scan := e.scan
	if e == PostgreSQL {
		scan = scanPostgreSQL
	}
	tokens, err := scan(file)
	if err != nil {
		return nil, err
	}
	for i, t := range tokens {
		tokens[i].Text = file.Text[t.Start:t.End]
	}
	return tokens, e.measureNesting(file, tokens)
}

// syntaxError is unparsable for a parser's own complaint, which seldom shows a no-break space.
func syntaxError(file *source.File, at problem.Position, engine Engine, detail string) error {
	if strings.Contains(file.Line(at.Line), source.NoBreakSpace) {
		return problem.At(at, "the SQL does not parse, and the line has a no-break space (U+00A0): %s", detail).
			Fix("replace it with a plain space")
	}
	return unparsable(at, engine, detail)
}

func unparsable(at problem.Position, engine Engine, detail string) error {
	if engine == SQLite {
		return problem.At(at, "the SQL does not parse: %s", detail).Fix("correct it; if SQLite accepts it, put names that are keywords in double quotes, or write it as standard SQL")
	}
	return problem.At(at, "the SQL does not parse: %s", detail).
		Fix("correct it; if the server accepts it, the limit is that of sqlc's parser for %s: write it another way or, for DDL, point `schema` at a copy without this part", engine)
}

// scan is for MySQL and SQLite, whose parsers keep their tokens' positions to themselves.
func (e Engine) scan(file *source.File) ([]Token, error) {
	var tokens []Token
	for t := range e.lex(file.Text, 0) {
		if t.Text == "" {
			return nil, unparsable(file.At(t.Start), e, "a quote or comment that starts here never ends")
		}
		tokens = append(tokens, t)
	}
	return tokens, nil
}
