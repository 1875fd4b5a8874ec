package sqltext

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// skipComment passes over a comment, or over the marks around text that MySQL or MariaDB runs.
func (l *lexer) skipComment() bool {
	if l.Family == SQLite {
		return l.skipSQLiteComment()
	}
	if l.rest == "" || isNameByte(l.rest[0]) {
		return false
	}
	if l.Family == PostgreSQL {
		return l.skipPostgresComment()
	}
	return l.skipMySQLComment()
}

func (l *lexer) skipPostgresComment() bool {
	switch {
	case strings.HasPrefix(l.rest, "--"):
		l.skipLine("\r\n")
	case strings.HasPrefix(l.rest, "/*"):
		l.skipBlock(math.MaxInt)
	default:
		return false
	}
	return true
}

func (l *lexer) skipMySQLComment() bool {
	afterDashes, dashes := strings.CutPrefix(l.rest, "--")
	switch {
	// Without white space or a control character after them, two dashes are two minus signs.
	case l.rest[0] == '#', dashes && (afterDashes == "" || afterDashes[0] <= ' ' || afterDashes[0] == 0x7f):
		l.skipLine("\n")
	case strings.HasPrefix(l.rest, "/*!"):
		l.enterCode("/*!")
	case strings.HasPrefix(l.rest, "/*M!") && l.Family == MariaDB:
		l.enterCode("/*M!")
	case strings.HasPrefix(l.rest, "/*"):
		l.skipBlock(1)
	case strings.HasPrefix(l.rest, "*/") && l.inCode:
		l.rest, l.inCode = l.rest[len("*/"):], false
	default:
		return false
	}
	return true
}

func (l *lexer) skipLine(breaks string) {
	length := strings.IndexAny(l.rest, breaks)
	if length < 0 {
		length = len(l.rest)
	}
	l.rest = l.rest[length:]
}

// skipBlock passes over /* ... */, inside which comments nest down to maxDepth.
func (l *lexer) skipBlock(maxDepth int) {
	for depth := 0; l.rest != ""; {
		switch {
		case depth < maxDepth && strings.HasPrefix(l.rest, "/*"):
			depth, l.rest = depth+1, l.rest[2:]
		case strings.HasPrefix(l.rest, "*/"):
			if depth, l.rest = depth-1, l.rest[2:]; depth == 0 {
				return
			}
		default:
			l.rest = l.rest[1:]
		}
	}
	l.malformed = true
}

// enterCode passes over the opening of a comment that the server runs. If the comment
// names a version that this server does not answer to, it passes over the whole comment.
func (l *lexer) enterCode(opening string) {
	code := l.rest[len(opening):]
	digits := l.versionLength(code)
	version, _ := strconv.Atoi(code[:digits])
	tooNew := l.Version != 0 && version > l.Version
	onlyForMySQL := l.Family == MariaDB && opening == "/*!" && version >= 50700 && version <= 99999
	if tooNew || onlyForMySQL {
		l.skipBlock(2)
		return
	}
	l.rest, l.inCode = code[digits:], true
}

// versionLength counts the digits of the version at the start of a comment's text.
func (l *lexer) versionLength(code string) int {
	digits := span(code, isDigit)
	switch {
	case digits < 5:
		return 0
	case digits > 5 && l.Family == MariaDB:
		return 6
	case digits == 6 && (&lexer{rest: code[6:]}).skipSpace():
		return 6
	}
	return 5
}

// VersionNumber turns what MySQL's or MariaDB's version() returns into a Dialect's Version.
func VersionNumber(version string) int {
	var major, minor, patch int
	_, _ = fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch) // Parts that are missing count as 0.
	return major*10000 + minor*100 + patch
}
