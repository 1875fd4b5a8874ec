package syntax

import (
	"slices"
	"strings"
)

// endsNoBlock are the words after an END that closes something other than BEGIN.
var endsNoBlock = []string{"IF", "LOOP", "WHILE", "REPEAT", "CASE"}

// RoutineText returns the first routine of a name in a text, from that name to its end. Its body may be a BEGIN ... END block.
func (e Engine) RoutineText(text, name string) string {
	start, blocks := -1, 0
	var previous, beforePrevious Token
	for t := range e.lex(text, 0) {
		if t.Comment || t.Text == "" {
			continue
		}
		// The END of a CASE expression follows a value.
		followsEnd := previous.Is("END") && (beforePrevious.Is(";") || beforePrevious.Is("BEGIN") || beforePrevious.Is("ATOMIC"))
		switch {
		case start < 0 && strings.EqualFold(t.Name(), name):
			start = t.Start
		case start < 0:
		case t.Is("BEGIN"), t.Is("("): // A rule has its statements in parentheses.
			blocks++
		case t.Is(")"), followsEnd && !slices.ContainsFunc(endsNoBlock, t.Is):
			blocks--
		}
		if start >= 0 && t.Is(";") && blocks <= 0 {
			return text[start:t.End]
		}
		beforePrevious, previous = previous, t
	}
	if start < 0 {
		return ""
	}
	return text[start:]
}
