package engine

import (
	"cmp"
	"errors"
	"strings"
)

// Syntax has the pieces that all of sqlock's statements share.
type Syntax struct {
	// NumberedParams is set if parameters are $1, $2 and so on, and not ?.
	NumberedParams bool
	// WriteLock is the locking clause for the lock that an UPDATE takes anyway, and SkipLocked what may follow it.
	// Both are empty on an engine that locks no rows.
	WriteLock, SkipLocked string
	quoteMark, shareLock  string
	// keyShareLock is set if a foreign key takes a weaker lock than shareLock on its parent.
	keyShareLock string
	withSetting  func(setting, statement string) string
}

// Around is the SQL before and after a parameter.
type Around struct{ Before, After string }

// Quote returns an identifier as SQL.
func (s Syntax) Quote(name string) string {
	return s.quoteMark + strings.ReplaceAll(name, s.quoteMark, s.quoteMark+s.quoteMark) + s.quoteMark
}

// AllowJoin lets an UPDATE or a DELETE that finds its rows by key, through a derived table, run under
// sql_safe_updates. That setting would otherwise refuse the statement, since the derived table itself is scanned.
func (s Syntax) AllowJoin(statement string) string {
	return s.WithSetting("sql_safe_updates = OFF", statement)
}

// WithSetting has one statement run with another setting than the session's, on an engine that needs that.
func (s Syntax) WithSetting(setting, statement string) string {
	if s.withSetting == nil {
		return statement
	}
	return s.withSetting(setting, statement)
}

// QuoteTable returns a table's name as SQL. The schema may be empty.
func (s Syntax) QuoteTable(schema, name string) string {
	if schema == "" {
		return s.Quote(name)
	}
	return s.Quote(schema) + "." + s.Quote(name)
}

// A Lock says how rows are locked. The zero value is exclusive, and waits.
type Lock struct{ Shared, NoKey, NoWait, SkipLocked bool }

// ParentLock returns the end of a SELECT that locks the free rows as a foreign key would.
func (s Syntax) ParentLock() string { return cmp.Or(s.keyShareLock, s.shareLock) + s.SkipLocked }

// LockClause returns the end of a SELECT that takes the lock.
func (s Syntax) LockClause(lock Lock) (string, error) {
	clause := " FOR UPDATE"
	switch {
	case lock.Shared && lock.NoKey:
		return "", errors.New("sqlock: a lock is either Shared or NoKey, not both")
	case lock.Shared:
		clause = s.shareLock
	case lock.NoKey:
		clause = s.WriteLock
	}
	switch {
	case lock.NoWait && lock.SkipLocked:
		return "", errors.New("sqlock: a lock is either NoWait or SkipLocked, not both")
	case s.WriteLock == "":
		return "", nil
	case lock.NoWait:
		clause += " NOWAIT"
	case lock.SkipLocked:
		clause += s.SkipLocked
	}
	return clause, nil
}
