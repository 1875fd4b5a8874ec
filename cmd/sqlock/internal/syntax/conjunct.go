package syntax

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
)

// A Conjunct is one of the tests that a condition joins with AND.
type Conjunct struct {
	SQL string
	// Constants has the values that it allows its one column, if it is as simple as a = 1, a IN (1, 2), a IS NULL or NOT a.
	Constants []string
}

// Null is what Constant gives for NULL.
const Null = "null"

// Conjuncts splits a condition that ParseExpression has accepted.
func (e Engine) Conjuncts(sql string) ([]Conjunct, error) {
	tokens, err := e.Tokens(source.New("", sql))
	if err != nil {
		return nil, err
	}
	var all []Conjunct
	for _, part := range e.splitAtAnd(slices.DeleteFunc(tokens, func(t Token) bool { return t.Comment })) {
		var text strings.Builder
		for i, t := range part {
			if i > 0 && part[i-1].End < t.Start {
				text.WriteString(" ")
			}
			text.WriteString(t.Text)
		}
		all = append(all, Conjunct{text.String(), constantsOf(part)})
	}
	return all, nil
}

func (e Engine) splitAtAnd(tokens []Token) (parts [][]Token) {
	var ands []int
	open, betweens, wrapped := 0, 0, len(tokens) > 2 && tokens[0].Is("(") && !tokens[1].Is("SELECT") && !tokens[1].Is("WITH")
	for i, t := range tokens {
		switch {
		case t.Is("("), t.Is("["), t.Is("CASE"):
			open++
		case t.Is(")"), t.Is("]"), t.Is("END") && open > 0:
			open--
			wrapped = wrapped && (open > 0 || i == len(tokens)-1)
		case open > 0:
		case t.Is("OR"), e == MySQL && (t.Is("XOR") || t.Is("|") || t.Is("||")):
			return [][]Token{tokens}
		case t.Is("BETWEEN"):
			betweens++
		case t.Is("AND") && betweens > 0:
			betweens--
		case t.Is("AND"):
			ands = append(ands, i)
		}
	}
	if wrapped {
		return e.splitAtAnd(tokens[1 : len(tokens)-1])
	}
	if ands == nil {
		return [][]Token{tokens}
	}
	start := 0
	for _, end := range append(ands, len(tokens)) {
		parts, start = append(parts, e.splitAtAnd(tokens[start:end])...), end+1
	}
	return parts
}

func constantsOf(test []Token) (constants []string) {
	var values []Token
	switch n := len(test); {
	case n == 1:
		return []string{"1"}
	case n == 2 && test[0].Is("NOT"):
		return []string{"0"}
	case n == 3 && (test[1].Is("=") || test[1].Is("IS")):
		values = test[2:]
	case n > 4 && test[1].Is("IN") && test[2].Is("(") && test[n-1].Is(")"):
		values = slices.DeleteFunc(slices.Clone(test[3:n-1]), func(t Token) bool { return t.Is(",") })
	}
	for _, t := range values {
		constant, ok := Constant(t.Text)
		if !ok {
			return nil
		}
		constants = append(constants, constant)
	}
	return constants
}

var (
	plainText   = regexp.MustCompile(`^'[\w .-]*'$`)
	plainNumber = regexp.MustCompile(`^(0|[1-9]\d*)$`)
)

// Constant returns a plain literal in a form that is the same for two which a server could take to be equal.
func Constant(sql string) (_ string, ok bool) {
	switch sql = strings.ToLower(sql); {
	case sql == Null, plainNumber.MatchString(sql):
		return sql, true
	case sql == "true":
		return "1", true
	case sql == "false":
		return "0", true
	case plainText.MatchString(sql):
		if text := strings.TrimSpace(strings.Trim(sql, "'")); plainNumber.MatchString(text) {
			return text, true
		}
		return strings.TrimRight(sql, "' ") + "'", true
	}
	return "", false
}
