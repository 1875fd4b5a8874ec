package sqltext

import (
	"maps"
	"slices"
	"strings"
	"unicode"
)

// Names are the words and quoted names of a PostgreSQL text, as the catalog would have them. Keywords are among them.
type Names struct {
	All []string
	// Called stand before a parenthesis.
	Called []string
	// Fields stand after a dot, where a function of a row can be written as its column.
	Fields []string
}

// Names returns the names in a text of PostgreSQL. Each list has a name once.
func (d Dialect) Names(text string) Names {
	all, called, fields := map[string]bool{}, map[string]bool{}, map[string]bool{}
	l := lexer{Dialect: d, rest: text}
	var previous token
	for t := l.next(); t.kind != end; previous, t = t, l.next() {
		if t.is("(") && previous.isName() {
			called[previous.folded()] = true
		}
		if t.isName() {
			all[t.folded()] = true
		}
		if t.isName() && previous.is(".") {
			fields[t.folded()] = true
		}
	}
	return Names{slices.Collect(maps.Keys(all)), slices.Collect(maps.Keys(called)), slices.Collect(maps.Keys(fields))}
}

func (t token) isName() bool {
	return t.kind == word && !isDigit(t.text[0]) || t.kind == quoted && t.text[0] == '"'
}

// folded returns a name as PostgreSQL stores it, which lowers only the ASCII letters of a bare one.
func (t token) folded() string {
	if t.kind == quoted {
		return t.unquoted()
	}
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII {
			return r
		}
		return unicode.ToLower(r)
	}, t.text)
}
