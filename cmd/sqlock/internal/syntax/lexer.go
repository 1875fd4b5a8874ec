package syntax

import (
	"iter"
	"strings"
)

// lex yields the tokens of text from an offset on, and keeps none. On PostgreSQL it is exact only about where
// quotes and comments end. One that never does is the last token, and has the Text "".
func (e Engine) lex(text string, at int) iter.Seq[Token] {
	measure := postgresToken
	switch e {
	case MySQL:
		measure = mysqlToken
	case SQLite:
		measure = sqliteToken
	}
	return func(yield func(Token) bool) {
		for at := at; at < len(text); {
			if text[at] <= ' ' {
				at++
				continue
			}
			length, comment := measure(text[at:])
			if length < 0 {
				yield(Token{Start: at, End: len(text)})
				return
			}
			if !yield(Token{Text: text[at : at+length], Start: at, End: at + length, Comment: comment}) {
				return
			}
			at += length
		}
	}
}

// mysqlToken measures the token that text starts with, or returns -1.
func mysqlToken(text string) (length int, comment bool) {
	switch first := text[0]; {
	case first == '#', strings.HasPrefix(text, "--") && (len(text) == 2 || text[2] <= ' '):
		return lineLength(text), true
	case strings.HasPrefix(text, "/*"):
		end := strings.Index(text[2:], "*/")
		if end < 0 {
			return -1, false
		}
		return end + 4, !IsExecutableComment(text)
	case first == '\'', first == '"', first == '`':
		return quotedLength(text, 0, first != '`'), false
	}
	return max(wordLength(text), 1), false
}

// postgresToken is mysqlToken for PostgreSQL.
func postgresToken(text string) (length int, comment bool) {
	switch first := text[0]; {
	case strings.HasPrefix(text, "--"):
		return lineLength(text), true
	case strings.HasPrefix(text, "/*"):
		return nestedCommentLength(text), true
	case first == '\'', first == '"':
		return quotedLength(text, 0, false), false
	case strings.HasPrefix(text, "E'"), strings.HasPrefix(text, "e'"):
		return quotedLength(text, 1, true), false
	case first == '$':
		return dollarLength(text), false
	}
	return max(wordLength(text), 1), false
}

func lineLength(text string) int {
	line, _, _ := strings.Cut(text, "\n")
	return len(line)
}

func wordLength(text string) (length int) {
	for length < len(text) && isWordByte(text[length]) {
		length++
	}
	return length
}

// quotedLength measures text up to the end of the quote that opens at an offset.
func quotedLength(text string, opening int, backslashEscapes bool) int {
	mark := text[opening]
	for i := opening + 1; i < len(text); i++ {
		switch {
		case text[i] == '\\' && backslashEscapes, text[i] == mark && i+1 < len(text) && text[i+1] == mark:
			i++
		case text[i] == mark:
			return i + 1
		}
	}
	return -1
}

func nestedCommentLength(text string) int {
	depth := 0
	for i := 0; i+1 < len(text); i++ {
		switch text[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			depth, i = depth-1, i+1
		}
		if depth == 0 {
			return i + 1
		}
	}
	return -1
}

// dollarLength measures a string in dollar quotes, or a parameter.
func dollarLength(text string) int {
	closing := 1
	for closing < len(text) && text[closing] != '$' && isWordByte(text[closing]) {
		closing++
	}
	if closing == len(text) || text[closing] != '$' || '0' <= text[1] && text[1] <= '9' {
		return closing
	}
	quote := text[:closing+1]
	inside := strings.Index(text[len(quote):], quote)
	if inside < 0 {
		return -1
	}
	return inside + 2*len(quote)
}

// IsExecutableComment reports whether text starts with a comment that a server runs.
func IsExecutableComment(text string) bool {
	return strings.HasPrefix(text, "/*!") || strings.HasPrefix(text, "/*M!")
}

func isWordByte(b byte) bool {
	return b >= 0x80 || b == '_' || b == '$' || b == '@' || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
}
