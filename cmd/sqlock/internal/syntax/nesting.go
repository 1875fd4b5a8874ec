package syntax

import (
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
)

// The parsers recurse, on parentheses and on chains such as 1+1+1, and
// PostgreSQL's crashes when its stack is full.
const (
	MaxDepth = 200
	MaxChain = 10_000
	// MaxPostgreSQLChain leaves out AND and OR, which do not nest there. sqlc gets the
	// tree as a protocol buffer of at most 10,000 levels, and any other operator takes two.
	MaxPostgreSQLChain = 4_900
)

// A chain counts operators: all of them, and those that nest on PostgreSQL.
type chain struct{ all, nesting int }

func (c chain) plus(other chain) chain { return chain{c.all + other.all, c.nesting + other.nesting} }

// A level is the inside of one pair of parentheses, or a statement.
type level struct {
	// run is the current item of a list, and longest the longest.
	run, longest chain
	// links is what chains a statement across its lists.
	links chain
}

// measureNesting sets each token's Depth, and refuses what is past the limits.
func (e Engine) measureNesting(file *source.File, tokens []Token) error {
	levels := []level{{}}
	previous := ""
	for i, t := range tokens {
		word := strings.ToUpper(t.Text[:min(len(t.Text), len("INTERSECT")+1)])
		if last := len(levels) - 1; last > 0 && (word == ")" || word == "]") {
			levels[last-1].run = levels[last-1].run.plus(levels[last].longest).plus(levels[last].links)
			levels = levels[:last]
		}
		tokens[i].Depth = len(levels) - 1
		if t.Comment {
			continue
		}
		l := &levels[len(levels)-1]
		switch word {
		case ";":
			*l = level{}
		case ",", "WHEN":
			l.run = chain{}
		case "UNION", "INTERSECT", "EXCEPT", "JOIN", "CASE":
			l.run, l.links = chain{}, l.links.plus(chain{1, 1})
		case "(", "[":
			levels = append(levels, level{})
		default:
			l.run = l.run.plus(operatorIn(previous, word))
			l.longest = chain{max(l.longest.all, l.run.all), max(l.longest.nesting, l.run.nesting)}
		}
		previous = word
		const remedy = "split the statement, or use a list such as IN (...)"
		switch total := l.run.plus(l.links); {
		case len(levels) > MaxDepth+1:
			return problem.At(file.At(t.Start), "parentheses nest deeper than %d", MaxDepth).Fix("simplify the statement")
		case total.all > MaxChain:
			return problem.At(file.At(t.Start), "a chain has more than %d operators, joins or unions", MaxChain).Fix(remedy)
		case e != MySQL && total.nesting > MaxPostgreSQLChain:
			return problem.At(file.At(t.Start), "a chain has more than %d operators other than AND and OR, which is the limit of sqlc's parser for %s", MaxPostgreSQLChain, e).Fix(remedy)
		}
	}
	return nil
}

// operatorIn counts a token if it starts an operator.
func operatorIn(previous, word string) chain {
	switch word {
	case "AND", "OR":
		return chain{all: 1}
	case "NOT":
		if previous == "IS" {
			return chain{}
		}
	case "IN", "LIKE", "ILIKE", "SIMILAR", "REGEXP", "RLIKE", "BETWEEN":
		if previous == "NOT" {
			return chain{}
		}
	case "IS", "ISNULL", "NOTNULL", "COLLATE", "AT", "OPERATOR", "XOR", "DIV", "MOD", "BINARY":
	case "=", ">", "<", "|", "&": // MySQL's tokens have one mark each.
		if len(previous) == 1 && strings.Contains("<>=!|&:-", previous) {
			return chain{}
		}
	default:
		if word == "" || !strings.Contains("+-*/<>=~!@#%^&|?:", word[:1]) || word[0] == '@' && len(word) > 1 && isWordByte(word[1]) {
			return chain{}
		}
	}
	return chain{1, 1}
}
