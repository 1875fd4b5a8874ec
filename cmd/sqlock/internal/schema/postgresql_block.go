package schema

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A run is statements of a DO block with no BEGIN, IF or END between them.
type run struct {
	// guard is the text of the IF that it follows, if any.
	guard      string
	statements []blockStatement
	// inner is how many of the next runs are inside the BEGIN or IF that it follows.
	inner int
}

type blockStatement struct {
	text string
	node *pg.Node
}

// runsIn returns the SQL that is written out in a block. The block is plain if all else in it only makes DDL idempotent.
func runsIn(code string) (runs []run, plain bool) {
	tokens, err := syntax.PostgreSQL.Tokens(source.New("", code))
	tokens, runs, plain = withoutComments(tokens), []run{{}}, err == nil
	// through takes the tokens up to a word outside parentheses, and that word.
	through := func(word string) string {
		last := slices.IndexFunc(tokens, func(t syntax.Token) bool { return t.Depth == 0 && t.Is(word) })
		if last < 0 {
			last = len(tokens) - 1
		}
		text := code[tokens[0].Start:tokens[last].End]
		tokens = tokens[last+1:]
		return text
	}
	sees := func(at int, words ...string) bool {
		return at < len(tokens) && slices.ContainsFunc(words, tokens[at].Is)
	}
	var open []int
	for alternative := false; len(tokens) > 0; {
		if sees(0, "BEGIN", "IF") {
			open = append(open, len(runs))
			plain = plain && len(open) <= syntax.MaxDepth
		}
		switch {
		case sees(0, "DECLARE", "BEGIN", "EXCEPTION", "ELSE"):
			alternative = alternative || sees(0, "EXCEPTION", "ELSE")
			tokens, runs = tokens[1:], append(runs, run{})
		case sees(0, "IF", "ELSIF", "WHEN"):
			plain = plain && (sees(0, "WHEN") || sees(0, "IF") && sees(1, "NOT", "EXISTS"))
			runs = append(runs, run{guard: through("THEN")})
		case sees(0, "FOR", "FOREACH", "WHILE", "LOOP"):
			plain = false
			through("LOOP")
		case sees(0, "END"):
			if last := len(open) - 1; last >= 0 {
				runs[open[last]].inner, open = len(runs)-1-open[last], open[:last]
			}
			alternative, runs = false, append(runs, run{})
			through(";")
		case sees(0, "NULL"), sees(0, "RAISE") && sees(1, "NOTICE", "WARNING", "INFO", "LOG"):
			through(";")
		default:
			sql := source.New("", through(";"))
			parsed, err := syntax.ParsePostgreSQL(sql, 0, len(sql.Text))
			if err != nil || len(parsed) != 1 {
				plain = false
				continue
			}
			plain = plain && !alternative && parsed[0].Node.GetExecuteStmt() == nil
			last := &runs[len(runs)-1]
			last.statements = append(last.statements, blockStatement{sql.Text, parsed[0].Node})
		}
	}
	return runs, plain
}
