package schema

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A step is a part of a DO block: one statement, or the steps of a BEGIN or an IF.
type step struct {
	text      string
	statement *pg.Node
	body      []step
	// guard is the query of IF EXISTS or, if ifAbsent is set, of IF NOT EXISTS.
	guard    []syntax.Token
	ifAbsent bool
	// caught is set if a handler ignores the body's errors, which undoes all of the body.
	caught bool
}

// A blockReader reads the little of PL/pgSQL that makes DDL idempotent.
type blockReader struct {
	file   *source.File
	tokens []syntax.Token
	depth  int
	failed bool
}

// readBlock reports false for code with anything else, such as a variable, a loop or EXECUTE.
func readBlock(code string) (_ step, ok bool) {
	file := source.New("", code)
	tokens, err := syntax.PostgreSQL.Tokens(file)
	r := &blockReader{file: file, tokens: withoutComments(tokens)}
	r.take("DECLARE")
	if err != nil || !r.sees("BEGIN") {
		return step{}, false
	}
	block := r.step()
	return block, !r.failed && len(r.tokens) == 0
}

func (r *blockReader) sees(words ...string) bool {
	return len(r.tokens) >= len(words) && slices.EqualFunc(r.tokens[:len(words)], words, syntax.Token.Is)
}

func (r *blockReader) take(words ...string) bool {
	found := r.sees(words...)
	if found {
		r.tokens = r.tokens[len(words):]
	}
	return found
}

func (r *blockReader) expect(words ...string) { r.failed = !r.take(words...) || r.failed }

// until takes the tokens up to a word outside parentheses, and that word.
func (r *blockReader) until(word string) []syntax.Token {
	n := slices.IndexFunc(r.tokens, func(t syntax.Token) bool { return t.Depth == 0 && t.Is(word) })
	if n < 0 {
		r.failed = true
		return nil
	}
	taken := r.tokens[:n]
	r.tokens = r.tokens[n+1:]
	return taken
}

// steps reads those that do something, up to the end of a list.
func (r *blockReader) steps() (steps []step) {
	r.depth++
	r.failed = r.failed || r.depth > syntax.MaxDepth
	for !r.failed && len(r.tokens) > 0 && !slices.ContainsFunc([]string{"END", "EXCEPTION", "WHEN", "ELSE"}, r.tokens[0].Is) {
		if r.sees("NULL") || r.sees("RAISE", "NOTICE") || r.sees("RAISE", "WARNING") || r.sees("RAISE", "INFO") || r.sees("RAISE", "LOG") {
			r.until(";")
		} else {
			steps = append(steps, r.step())
		}
	}
	r.depth--
	return steps
}

func (r *blockReader) expectNoSteps() { r.failed = len(r.steps()) > 0 || r.failed }

func (r *blockReader) step() (s step) {
	all := r.tokens
	switch {
	case r.take("BEGIN"):
		s = r.begin()
	case r.take("IF"):
		s = r.condition()
	default:
		s = r.statement()
	}
	if !r.failed {
		s.text = r.file.Text[all[0].Start:all[len(all)-len(r.tokens)-1].End]
	}
	return s
}

func (r *blockReader) begin() (s step) {
	s.body = r.steps()
	s.caught = r.take("EXCEPTION")
	for s.caught && !r.failed && r.take("WHEN") {
		r.until("THEN")
		r.expectNoSteps()
	}
	r.expect("END")
	r.take(";")
	return s
}

func (r *blockReader) condition() (s step) {
	s.ifAbsent = r.take("NOT")
	r.expect("EXISTS", "(")
	s.guard = r.until(")")
	r.expect("THEN")
	s.body = r.steps()
	if r.take("ELSE") {
		r.expectNoSteps()
	}
	r.expect("END", "IF", ";")
	r.failed = r.failed || len(s.guard) == 0
	return s
}

func (r *blockReader) statement() step {
	tokens := r.until(";")
	if len(tokens) > 0 && !tokens[0].Is("EXECUTE") {
		sql := source.New("", r.file.Text[tokens[0].Start:tokens[len(tokens)-1].End])
		if parsed, err := syntax.ParsePostgreSQL(sql, 0, len(sql.Text)); err == nil && len(parsed) == 1 {
			return step{statement: parsed[0].Node}
		}
	}
	r.failed = true
	return step{}
}

// quoted returns the strings in a guard, each without a schema or double quotes.
func (s step) quoted() (names []string) {
	for _, t := range s.guard {
		if strings.HasPrefix(t.Text, "'") {
			names = append(names, strings.Trim(t.Text[strings.LastIndex(t.Text, ".")+1:], `'"`))
		}
	}
	return names
}

func (s step) guardHas(words ...string) bool {
	return slices.ContainsFunc(s.guard, func(t syntax.Token) bool { return slices.ContainsFunc(words, t.Is) })
}

// ddlIn returns the DDL that is written out in a block, whatever stands around it.
func ddlIn(code string) (statements []*pg.Node) {
	file := source.New("", code)
	tokens, _ := syntax.PostgreSQL.Tokens(file) // A block in another language may have none.
	start := -1
	for _, t := range withoutComments(tokens) {
		switch {
		case t.Depth > 0:
		case start < 0 && slices.ContainsFunc([]string{"CREATE", "ALTER", "DROP"}, t.Is):
			start = t.Start
		case start >= 0 && t.Is(";"):
			sql := source.New("", code[start:t.Start])
			if parsed, err := syntax.ParsePostgreSQL(sql, 0, len(sql.Text)); err == nil && len(parsed) == 1 {
				statements = append(statements, parsed[0].Node)
			}
			start = -1
		}
	}
	return statements
}
