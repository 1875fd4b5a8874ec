// Package sqltext tells what a statement may do, from its text. It splits the text into
// tokens as the server would, with that server's comments and quotes. It does not parse.
package sqltext

import "strings"

// A Family is a kind of server that has lexical rules of its own.
type Family int

// The families.
const (
	PostgreSQL Family = iota
	MySQL
	MariaDB
	SQLite
)

// A Dialect is the way in which one server reads text.
type Dialect struct {
	Family Family
	// Version is the server's version as a comment such as /*!80400 ... */ spells it. The server runs
	// what is in that comment only from that version on. Zero stands for the newest server.
	Version int
	// Quoting is what a new session has.
	Quoting Quoting
}

type kind int

const (
	// end follows the last token of a text.
	end kind = iota
	// word is a keyword, a bare name or a number.
	word
	// quoted is a string or a quoted name, with its marks.
	quoted
	// symbol is any other single byte.
	symbol
)

type token struct {
	kind kind
	text string
}

// is reports whether t is one of these keywords or symbols, which are given in lower case.
func (t token) is(wanted ...string) bool {
	for _, text := range wanted {
		if len(text) == len(t.text) && strings.EqualFold(text, t.text) {
			return true
		}
	}
	return false
}

// names reports whether t is one of these names, bare or quoted.
func (t token) names(wanted ...string) bool { return token{word, t.inner()}.is(wanted...) }

// inner returns t without its quotation marks. It leaves escapes as they are.
func (t token) inner() string {
	if t.kind != quoted || len(t.text) < 2 {
		return t.text
	}
	return t.text[1 : len(t.text)-1]
}

// A Quoting says between which marks a backslash escapes the next byte. A session's settings decide that.
type Quoting string

// The quotings.
const (
	// NoEscapes is PostgreSQL's default, and MySQL's NO_BACKSLASH_ESCAPES.
	NoEscapes Quoting = ``
	// EscapesInSingleQuotes is standard_conforming_strings = off, and MySQL's ANSI_QUOTES.
	EscapesInSingleQuotes Quoting = `'`
	// EscapesInBothQuotes is MySQL's default.
	EscapesInBothQuotes Quoting = `'"`
)

// quotings returns each Quoting that a session can have.
func (d Dialect) quotings() []Quoting {
	switch d.Family {
	case SQLite:
		return []Quoting{NoEscapes}
	case PostgreSQL:
		return []Quoting{NoEscapes, EscapesInSingleQuotes}
	}
	return []Quoting{NoEscapes, EscapesInSingleQuotes, EscapesInBothQuotes}
}

type lexer struct {
	Dialect
	rest string
	// inCode is set inside a comment whose text the server runs.
	inCode bool
	// malformed is set once the text has shown that it was not written for this Quoting.
	malformed bool
}

func (l *lexer) next() token {
	for skipped := true; skipped; {
		skipped = l.skipSpace() || l.skipComment()
	}
	if l.rest == "" {
		return token{}
	}
	postgres := l.Family == PostgreSQL
	switch first := l.rest[0]; {
	case first == '\'' || first == '"' || first == '`' && !postgres:
		return l.quoted(0, strings.IndexByte(string(l.Quoting), first) >= 0)
	case postgres && (first == 'e' || first == 'E') && strings.HasPrefix(l.rest[1:], "'"):
		return l.quoted(1, true)
	case l.Family == SQLite && first == '[':
		return l.bracketed()
	case postgres && first == '$':
		return l.dollarQuoted()
	case isNameByte(first):
		return l.take(word, span(l.rest, isNameByte))
	case first == '\\' && !strings.HasPrefix(l.rest, `\N`): // MariaDB reads \N as NULL.
		l.malformed = true
	}
	return l.take(symbol, 1)
}

func (l *lexer) take(k kind, length int) token {
	t := token{k, l.rest[:length]}
	l.rest = l.rest[length:]
	return t
}

// quoted takes a string or a name whose opening mark comes after a prefix of this length.
func (l *lexer) quoted(prefix int, escapes bool) token {
	mark := l.rest[prefix]
	for i := prefix + 1; i < len(l.rest); i++ {
		switch {
		case l.rest[i] == '\\' && escapes:
			i++
		case l.rest[i] != mark:
		case i+1 < len(l.rest) && l.rest[i+1] == mark:
			i++
		default:
			gap := l.continuation(mark, l.rest[i+1:])
			if gap == 0 {
				return l.take(quoted, i+1)
			}
			i += gap
		}
	}
	l.malformed = true
	return l.take(quoted, len(l.rest))
}

// continuation returns the length of what joins a PostgreSQL string to its next part, which keeps the string's
// escapes. That is white space with a line break in it, and an opening mark. It returns 0 if no part follows.
func (l *lexer) continuation(mark byte, after string) int {
	if l.Family != PostgreSQL || mark != '\'' {
		return 0
	}
	ahead := lexer{Dialect: l.Dialect, rest: after}
	for skipped := true; skipped; {
		skipped = ahead.skipSpace() || strings.HasPrefix(ahead.rest, "--") && ahead.skipComment()
	}
	gap := after[:len(after)-len(ahead.rest)]
	if !strings.HasPrefix(ahead.rest, "'") || !strings.ContainsAny(gap, "\r\n") {
		return 0
	}
	return len(gap) + 1
}

// dollarQuoted takes $tag$...$tag$, or else the dollar sign of a parameter.
func (l *lexer) dollarQuoted() token {
	tagEnd := 1 + span(l.rest[1:], func(b byte) bool { return isNameByte(b) && b != '$' })
	if !strings.HasPrefix(l.rest[tagEnd:], "$") || isDigit(l.rest[1]) {
		return l.take(symbol, 1)
	}
	mark := l.rest[:tagEnd+1]
	length := strings.Index(l.rest[len(mark):], mark)
	if length < 0 {
		l.malformed = true
		return l.take(quoted, len(l.rest))
	}
	return l.take(quoted, length+2*len(mark))
}

func (l *lexer) skipSpace() bool {
	length := span(l.rest, func(b byte) bool { return b == ' ' || b >= '\t' && b <= '\r' })
	l.rest = l.rest[length:]
	return length > 0
}

// span counts the bytes at the start of text that pass a test.
func span(text string, passes func(byte) bool) (n int) {
	for n < len(text) && passes(text[n]) {
		n++
	}
	return n
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

func isNameByte(b byte) bool {
	return b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z' || isDigit(b) || b == '_' || b == '$' || b >= 0x80
}
