package schema

import (
	"errors"
	"regexp"
	"slices"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// This file recovers from tokens what MySQL's parser loses.

// withoutSymbols blanks `CONSTRAINT a` before `UNIQUE KEY b`. The servers call that index b, and the parser a.
func withoutSymbols(file *source.File, tokens []syntax.Token) *source.File {
	text := []byte(file.Text)
	tokens = withoutComments(tokens)
	for i := 0; i+4 < len(tokens); i++ {
		if !tokens[i].Is("CONSTRAINT") || !tokens[i+2].Is("UNIQUE") {
			continue
		}
		name := tokens[i+3]
		if name.Is("KEY") || name.Is("INDEX") {
			name = tokens[i+4]
		}
		if name.Is("(") || name.Is("USING") {
			continue
		}
		for at := tokens[i].Start; at < tokens[i+1].End; at++ {
			if text[at] != '\n' {
				text[at] = ' '
			}
		}
	}
	return source.New(file.Path, string(text))
}

// triggerDDL also matches a dump's, which is split over executable comments.
var triggerDDL = regexp.MustCompile(`(?i)\b(CREATE|DROP)\b[^;(]*\bTRIGGER\s`)

// explainTrigger changes the remedy of a syntax error in a trigger. Once that has left the schema, nothing holds no_triggers to it.
func explainTrigger(file *source.File, err error) error {
	if p, ok := errors.AsType[*problem.Problem](err); ok && triggerDDL.MatchString(file.Line(p.Line)+"\n") {
		return problem.At(p.Position, "the SQL does not parse: sqlc cannot read MySQL's triggers").
			Fix("keep them out of the files that `schema` names, and do not set no_triggers on a table that has one, other than sqlock's version trigger")
	}
	return err
}

func withoutComments(tokens []syntax.Token) []syntax.Token {
	return slices.DeleteFunc(tokens, func(t syntax.Token) bool { return t.Comment })
}

// constraintWords are reserved, so no column's definition starts with one.
var constraintWords = []string{"CONSTRAINT", "PRIMARY", "UNIQUE", "KEY", "INDEX", "FULLTEXT", "SPATIAL", "FOREIGN", "CHECK"}

// columnsBefore returns how many columns are written before each of a table's constraints. The order decides which index gets a name.
func columnsBefore(s *ast.CreateTableStmt) (counts []int) {
	tokens, _ := syntax.MySQL.Tokens(source.New("", s.OriginalText())) // It has been parsed.
	tokens = withoutComments(tokens)
	columns := 0
	for i := 1; i < len(tokens) && (tokens[i].Depth > 0 || !tokens[i].Is(")")); i++ {
		switch starts := tokens[i].Depth == 1 && (tokens[i-1].Is("(") || tokens[i-1].Is(",")); {
		case starts && slices.ContainsFunc(constraintWords, tokens[i].Is):
			counts = append(counts, columns)
		case starts:
			columns++
		}
	}
	if columns != len(s.Cols) || len(counts) != len(s.Constraints) { // Some are in executable comments.
		return slices.Repeat([]int{len(s.Cols)}, len(s.Constraints))
	}
	return counts
}
