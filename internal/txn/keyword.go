package txn

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/servererr"
)

// firstWord returns a statement's first word, and what follows it.
func firstWord(query string) (word, rest string) {
	for {
		switch query = strings.TrimLeft(query, " \t\r\n("); {
		case strings.HasPrefix(query, "--"), strings.HasPrefix(query, "#"):
			_, query, _ = strings.Cut(query, "\n")
		case strings.HasPrefix(query, "/*!"), strings.HasPrefix(query, "/*M!"): // MySQL runs what is in these.
			query = strings.TrimLeft(query[strings.Index(query, "!")+1:], "0123456789")
		case strings.HasPrefix(query, "/*"):
			_, query, _ = strings.Cut(query, "*/")
		default:
			rest = strings.TrimLeftFunc(query, unicode.IsLetter)
			return query[:len(query)-len(rest)], rest
		}
	}
}

// startsWith reports whether a statement's first word is one of these.
func startsWith(query string, keywords ...string) bool {
	word, _ := firstWord(query)
	return slices.ContainsFunc(keywords, func(keyword string) bool { return strings.EqualFold(word, keyword) })
}

// endsByHand reports whether a statement is a COMMIT or a ROLLBACK of the whole transaction,
// after which the runner's own would succeed and mean nothing.
func endsByHand(query string, dialect sqlock.Dialect) bool {
	if startsWith(query, "ROLLBACK") {
		return !slices.Contains(strings.Fields(strings.ToUpper(query)), "TO")
	}
	return startsWith(query, "COMMIT") || dialect == sqlock.PostgreSQL && startsWith(query, "END", "ABORT")
}

var quotedOrComment = regexp.MustCompile(`(?s)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-- [^\n]*|/\*[^!].*?\*/`)

// commitsInParts reports whether, outside a transaction, a statement can fail after a part of it has committed.
func commitsInParts(query string, dialect sqlock.Dialect) bool {
	if startsWith(query, "CALL") {
		return true
	}
	several := strings.Contains(strings.TrimRight(quotedOrComment.ReplaceAllString(query, ""), "; \t\r\n"), ";")
	if dialect == sqlock.PostgreSQL { // It runs a script as one transaction.
		return (several || startsWith(query, "DO")) && containsAny(query, "commit")
	}
	return several
}

var errEndedByStatement = &sqlock.CommitUnknownError{Cause: errors.New(
	"a statement ended the transaction, as DDL does on MySQL and MariaDB, and may have committed what came before it")}

func mayCommit(query string) bool {
	if startsWith(query, "SET") {
		return strings.Contains(strings.ToUpper(query), "STATEMENT")
	}
	return startsWith(query, "ALTER", "ANALYZE", "BEGIN", "CACHE", "CALL", "CHECK", "COMMIT", "CREATE", "DROP", "EXECUTE",
		"FLUSH", "GRANT", "LOAD", "LOCK", "OPTIMIZE", "RENAME", "REPAIR", "REVOKE", "START", "TRUNCATE")
}

// watchForImplicitCommit sets a savepoint before a statement that may end an InnoDB
// transaction without an error. The function that it returns tells whether it did.
func (a *Attempt) watchForImplicitCommit(ctx context.Context, query string) (ended func() bool) {
	if a.pool.Dialect == sqlock.PostgreSQL || !mayCommit(query) {
		return nil
	}
	if _, err := a.tx.ExecContext(ctx, "SAVEPOINT sqlock_watch"); err != nil {
		return nil // The statement will fail too.
	}
	return func() bool {
		_, err := a.tx.ExecContext(a.ctx, "RELEASE SAVEPOINT sqlock_watch")
		return servererr.Has(err, "1305")
	}
}
