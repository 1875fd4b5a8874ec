package syntax

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
)

// sqlc's parser for SQLite is not exported. SQLite took most of its grammar from
// PostgreSQL, so a statement is respelled, token by token, for PostgreSQL's parser.

// Parse parses the part of file from start to end, on an engine other than MySQL.
func (e Engine) Parse(file *source.File, start, end int) ([]Statement[*pg.Node], error) {
	if e != SQLite {
		return ParsePostgreSQL(file, start, end)
	}
	text := respell(file.Text[start:end])
	statements, err := parseAs(SQLite, source.New(file.Path, text), 0, len(text))
	above := file.At(start).Line - 1
	for i := range statements {
		statements[i].Position.Line += above
	}
	if located, ok := errors.AsType[*problem.Problem](err); ok {
		located.Line += above
	}
	return statements, err
}

// sqliteToken is mysqlToken for SQLite.
func sqliteToken(text string) (length int, comment bool) {
	switch first := text[0]; {
	case strings.HasPrefix(text, "--"):
		return lineLength(text), true
	case strings.HasPrefix(text, "/*"):
		inside, _, _ := strings.Cut(text[2:], "*/")
		return min(len(inside)+4, len(text)), true
	case first == '\'', first == '"', first == '`':
		return quotedLength(text, 0, false), false
	case first == '[':
		if closing := strings.IndexByte(text, ']'); closing > 0 {
			return closing + 1, false
		}
		return -1, false
	case first == '?', first == ':':
		return 1 + wordLength(text[1:]), false
	}
	return max(wordLength(text), 1), false
}

// Name returns the name that one of SQLite's tokens stands for.
func (t Token) Name() string {
	switch mark := t.Text[:1]; mark {
	case "[":
		return t.Text[1 : len(t.Text)-1]
	case `"`, "`":
		return strings.ReplaceAll(t.Text[1:len(t.Text)-1], mark+mark, mark)
	}
	return t.Text
}

// IsPlaceholder reports whether one of SQLite's tokens is a parameter.
func (t Token) IsPlaceholder() bool {
	return strings.HasPrefix(t.Text, "?") || len(t.Text) > 1 && strings.Contains(":@$", t.Text[:1])
}

// A Numbering gives parameters the numbers that SQLite does.
type Numbering struct {
	highest int
	named   map[string]int
}

// Of takes a statement's placeholders in order.
func (n *Numbering) Of(placeholder Token) int {
	number, err := strconv.Atoi(placeholder.Text[1:])
	if err != nil || placeholder.Text[0] != '?' {
		number = n.named[placeholder.Text]
	}
	if number == 0 {
		number = n.highest + 1
	}
	if n.named == nil {
		n.named = map[string]int{}
	}
	if n.highest = max(n.highest, number); placeholder.Text != "?" {
		n.named[placeholder.Text] = number
	}
	return number
}

// reservedElsewhere has the words that PostgreSQL reserves, and that are plain names on SQLite.
var reservedElsewhere = strings.Fields(`analyse analyze any array asymmetric authorization binary both collation column concurrently
	current_catalog current_role current_schema current_user fetch freeze grant ilike initially lateral leading localtime localtimestamp
	only overlaps placing session_user similar some symmetric system_user tablesample trailing user variadic verbose`)

var respellings = map[string]string{"ifnull": "coalesce", "glob": "LIKE", "regexp": "LIKE", "match": "LIKE"}

// respell keeps each token on its line. Names become lower case, since SQLite ignores their case even in quotes.
func respell(text string) string {
	var tokens []Token
	for t := range SQLite.lex(text, 0) {
		if t.Text == "" {
			return text // The parser will say what never ends.
		}
		if !t.Comment {
			tokens = append(tokens, t)
		}
	}
	var out strings.Builder
	var numbering Numbering
	for i, at := 0, 0; i < len(tokens); {
		var before Token
		if i > 0 {
			before = tokens[i-1]
		}
		spelled, taken := respellNext(before, tokens[i:])
		if tokens[i].IsPlaceholder() {
			spelled = "$" + strconv.Itoa(numbering.Of(tokens[i]))
		}
		if at < tokens[i].Start {
			out.WriteString(" " + strings.Repeat("\n", strings.Count(text[at:tokens[i].Start], "\n")))
		}
		out.WriteString(spelled)
		at, i = tokens[i].End, i+taken
	}
	return out.String()
}

// respellNext returns PostgreSQL's spelling of the first few tokens, and how many those are.
func respellNext(before Token, rest []Token) (spelled string, taken int) {
	ahead := func(n int, words ...string) bool { return n < len(rest) && slices.ContainsFunc(words, rest[n].Is) }
	t, lower := rest[0], strings.ToLower(rest[0].Text)
	switch {
	case t.Name() != t.Text, before.Is(".") && isWordByte(t.Text[0]) && t.Text[0] > '9':
		return PostgreSQL.Quote(strings.ToLower(t.Name())), 1
	case slices.Contains(reservedElsewhere, lower):
		return PostgreSQL.Quote(lower), 1
	case ahead(0, "insert", "update") && ahead(1, "or") && len(rest) > 2:
		return t.Text, 3
	case t.Is("replace") && ahead(1, "into"):
		return "INSERT", 1
	case t.Is("indexed") && ahead(1, "by") && len(rest) > 2:
		return "", 3
	case t.Is("not") && ahead(1, "indexed"):
		return "", 2
	case t.Is("=") && ahead(1, "="):
		return "=", 2
	case t.Is("is") && ahead(1, "not") && !ahead(2, "null", "true", "false", "distinct"):
		return " <> ", 2
	case t.Is("is") && !ahead(1, "not", "null", "true", "false", "distinct"):
		return " = ", 1
	case t.Is("limit") && ahead(2, ","):
		return "LIMIT", 3
	case ahead(0, "max", "min") && ahead(1, "(") && hasSeveralArguments(rest[1:]):
		return map[string]string{"max": "greatest", "min": "least"}[lower], 1
	case respellings[lower] != "" && ahead(1, "(") == t.Is("ifnull") && len(rest) > 1 && !ahead(1, ",", "=", ")", "from"):
		return respellings[lower], 1
	}
	return t.Text, 1
}

func hasSeveralArguments(call []Token) bool {
	open := 0
	for _, t := range call {
		switch {
		case t.Is("("):
			open++
		case t.Is(")"):
			if open--; open == 0 {
				return false
			}
		case t.Is(",") && open == 1:
			return true
		}
	}
	return false
}

// Code returns the tokens of a text that has been checked, without its comments.
func (e Engine) Code(text string) (code []Token) {
	for t := range e.lex(text, 0) {
		if !t.Comment && t.Text != "" {
			code = append(code, t)
		}
	}
	return code
}

// HasWords reports whether a text has two keywords in a row.
func (e Engine) HasWords(text, first, second string) bool {
	code := e.Code(text)
	for i := 1; i < len(code); i++ {
		if code[i-1].Is(first) && code[i].Is(second) {
			return true
		}
	}
	return false
}
