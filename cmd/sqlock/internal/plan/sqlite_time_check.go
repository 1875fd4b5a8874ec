package plan

import (
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
)

// A Moment becomes a text of sqlock's choosing. So it can be compared only with another, and not with a number or a text of the user's.

// A term is a time, an operator or any other token of an expression.
type term struct {
	// text is in upper case, and is empty for a time.
	text  string
	place int
}

func (t term) isTime() bool { return t.text == "" }

func (t term) compares() bool {
	return t.text == "IS" || t.text != "" && strings.Trim(t.text, "<>=!") == ""
}

func (t term) computes() bool {
	return slices.Contains([]string{"+", "-", "*", "/", "%", "|", "||", "IN", "LIKE", "GLOB"}, t.text)
}

// terms reads the expression. Each call that gives a time in that same form is one term.
func (e *sqliteEdit) terms() (terms []term) {
	for i := 0; i < len(e.code); i++ {
		t := term{strings.ToUpper(e.code[i].Text), i}
		_, taken := e.momentAt(i)
		switch last := len(terms) - 1; {
		case taken > 0:
			terms, i = append(terms, term{place: i}), i+taken-1
		case e.is(i+1, "."):
			i++
		case t.text == "NOT", last >= 0 && t.compares() && terms[last].compares(): // The second part of an operator.
		case t.text == ")":
			terms = closeCall(terms, t)
		default:
			terms = append(terms, t)
		}
	}
	return terms
}

func closeCall(terms []term, closing term) []term {
	open := len(terms) - 1
	for depth := 0; open >= 0 && (terms[open].text != "(" || depth > 0); open-- {
		depth += strings.Count(terms[open].text, ")") - strings.Count(terms[open].text, "(")
	}
	if open < 0 {
		return append(terms, closing)
	}
	function, arguments := "(", terms[open+1:]
	if open > 0 && !terms[open-1].isTime() {
		function = terms[open-1].text
	}
	allTimes := len(arguments) > 0 && !slices.ContainsFunc(arguments, func(t term) bool { return !t.isTime() && t.text != "," })
	switch {
	case function == "DATETIME", function == "DATE", allTimes && slices.Contains([]string{"COALESCE", "IFNULL", "MIN", "MAX"}, function):
		return append(terms[:open-1], term{place: closing.place})
	case allTimes && len(arguments) == 1 && (function == "(" || function == "AND" || function == "OR" || term{text: function}.compares()):
		return append(terms[:open], arguments[0])
	}
	return append(terms, closing)
}

// checkTimes refuses a time beside anything else. A plain column there is taken for a time, since a STRICT table has no DATETIME.
func (e *sqliteEdit) checkTimes(target *schema.Column) error {
	terms := e.terms()
	fits := len(terms) != 1 || !terms[0].isTime() || target == nil || target.Class == schema.Time || target.Class == schema.Text
	for i, t := range terms {
		operands := []int{i - 1, i + 1}
		if t.text == "BETWEEN" {
			operands = append(operands, i+3)
		} else if !t.compares() && !t.computes() {
			continue
		}
		operands = slices.DeleteFunc(operands, func(j int) bool { return j < 0 || j >= len(terms) })
		if !slices.ContainsFunc(operands, func(j int) bool { return terms[j].isTime() }) {
			continue
		}
		for _, j := range operands {
			fits = fits && !t.computes() && (terms[j].isTime() || terms[j].text == "NULL" || e.takeForTime(terms, j))
		}
	}
	if fits {
		return nil
	}
	name := e.claim.Settings.Name
	return problem.At(name.Position, "on SQLite, the claim %s mixes a time with a number or a text, whose form sqlock cannot know", name.Text).
		Fix("compare a time with a column, a time.Time or CURRENT_TIMESTAMP + sqlc.arg(a time.Duration); to work in seconds, put unixepoch() around it")
}

// takeForTime marks a column that is a whole operand.
func (e *sqliteEdit) takeForTime(terms []term, i int) bool {
	c := e.columnAt(terms[i].place)
	inSum := i > 0 && terms[i-1].computes() || i+1 < len(terms) && terms[i+1].computes()
	e.standsForTime[terms[i].place] = c != nil && !inSum && slices.Contains([]schema.Class{schema.Text, schema.Integer, schema.Float}, c.Class)
	return e.standsForTime[terms[i].place]
}
