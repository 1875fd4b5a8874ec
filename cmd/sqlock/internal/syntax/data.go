package syntax

import (
	"iter"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
)

// A Span is a part of a file's text.
type Span struct{ Start, End int }

// Data returns the parts of a schema file that only write rows. A parser needs hundreds of bytes for each value in them.
func (e Engine) Data(file *source.File) (spans []Span) {
	for at := 0; at < len(file.Text); {
		statement, isData := e.nextStatement(file.Text, at)
		switch last := len(spans) - 1; {
		case !isData:
		case last >= 0 && spans[last].End == at:
			spans[last].End = statement.End
		default:
			spans = append(spans, statement)
		}
		at = statement.End
	}
	return spans
}

// Statements yields those of a schema file.
func (e Engine) Statements(file *source.File) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for at := 0; at < len(file.Text); {
			statement, _ := e.nextStatement(file.Text, at)
			if statement.Start < at || !yield(statement) { // Only comments are left.
				return
			}
			at = statement.End
		}
	}
}

// WithoutData returns a schema file with only the line ends of its Data.
func (e Engine) WithoutData(file *source.File) *source.File {
	spans := e.Data(file)
	if len(spans) == 0 {
		return file
	}
	var kept strings.Builder
	at := 0
	for _, span := range spans {
		kept.WriteString(file.Text[at:span.Start])
		kept.WriteString(strings.Repeat("\n", strings.Count(file.Text[span.Start:span.End], "\n")))
		at = span.End
	}
	kept.WriteString(file.Text[at:])
	return source.New(file.Path, kept.String())
}

var (
	dataWords = []string{"INSERT", "REPLACE", "UPDATE", "DELETE", "COPY"}
	// dataCalls start the statements with which pg_dump fills a large object.
	dataCalls = []string{"SELECT pg_catalog.lowrite(", "SELECT pg_catalog.lo_"}
	ddlWords  = []string{"CREATE", "ALTER", "DROP"}
)

// nextStatement finds the statement after an offset. What is malformed is not data, so that the parser reports it.
func (e Engine) nextStatement(text string, at int) (_ Span, isData bool) {
	var first, previous Token
	depth, hasRows, inTrigger := 0, false, false
	var beforePrevious Token
	for t := range e.lex(text, at) {
		if t.Comment {
			continue
		}
		if first.Text == "" {
			first = t
			isData = slices.ContainsFunc(dataWords, t.Is) || slices.ContainsFunc(dataCalls, func(call string) bool { return strings.HasPrefix(text[t.Start:], call) })
		}
		switch {
		case t.Text == "(":
			depth++
		case t.Text == ")":
			depth--
		case t.Text == "":
			isData = false
		case depth > 0:
		case e == SQLite && t.Is("TRIGGER") && first.Is("CREATE") && (previous == first || beforePrevious == first && strings.HasPrefix(strings.ToUpper(previous.Text), "TEMP")):
			inTrigger = true
		case t.Text == ";" && inTrigger && (!previous.Is("END") || !beforePrevious.Is(";")): // It ends a statement of the trigger's.
		case t.Text == ";" && hasRows:
			return Span{first.Start, endOfRows(text, t.End)}, isData
		case t.Text == ";":
			return Span{first.Start, t.End}, isData && depth == 0
		case t.Is("STDIN") && previous.Is("FROM") && first.Is("COPY"):
			hasRows = true
		case t.Start > 0 && text[t.Start-1] == '\n' && slices.ContainsFunc(ddlWords, t.Is): // A semicolon is missing.
			isData = false
		}
		beforePrevious, previous = previous, t
	}
	return Span{first.Start, len(text)}, isData && depth == 0
}

// endOfRows returns the end of the rows that follow COPY FROM STDIN.
func endOfRows(text string, at int) int {
	for line := range strings.Lines(text[at:]) {
		at += len(line)
		if strings.TrimSuffix(line, "\n") == `\.` {
			break
		}
	}
	return at
}
