package support

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/pessimistic"
)

// A dialect has the pieces of SQL that differ between servers.
type dialect struct {
	// postgres also means that UPDATE can return rows.
	postgres      bool
	insertReturns bool
	// catalogFixesSnapshot is set if reading the catalog counts as a transaction's first read.
	catalogFixesSnapshot bool
	quoteMark            string
	shareLock            string
	// writeLock is the lock that an UPDATE takes anyway.
	writeLock string
}

func dialectOf(server sqlock.Dialect) dialect {
	if server == sqlock.PostgreSQL {
		return dialect{postgres: true, insertReturns: true, quoteMark: `"`, shareLock: " FOR SHARE", writeLock: " FOR NO KEY UPDATE"}
	}
	d := dialect{quoteMark: "`", shareLock: " FOR SHARE", writeLock: " FOR UPDATE", catalogFixesSnapshot: server == sqlock.MySQL}
	if server == sqlock.MariaDB {
		d.shareLock, d.insertReturns = " LOCK IN SHARE MODE", true
	}
	return d
}

func (d dialect) quote(name string) string {
	return d.quoteMark + strings.ReplaceAll(name, d.quoteMark, d.quoteMark+d.quoteMark) + d.quoteMark
}

func (d dialect) lockClause(options []pessimistic.Option) (string, error) {
	has := func(option pessimistic.Option) bool { return slices.Contains(options, option) }
	clause := " FOR UPDATE"
	switch {
	case has(pessimistic.Shared) && has(pessimistic.NoKey):
		return "", errors.New("sqlock: a lock is either Shared or NoKey, not both")
	case has(pessimistic.Shared):
		clause = d.shareLock
	case has(pessimistic.NoKey):
		clause = d.writeLock
	}
	switch {
	case has(pessimistic.NoWait) && has(pessimistic.SkipLocked):
		return "", errors.New("sqlock: a lock is either NoWait or SkipLocked, not both")
	case has(pessimistic.NoWait):
		clause += " NOWAIT"
	case has(pessimistic.SkipLocked):
		clause += " SKIP LOCKED"
	}
	return clause, nil
}

// operand returns value as something to compare with c.
func (d dialect) operand(c *column, value any) expr {
	if c.Type == Decimal && !d.postgres {
		// MySQL would compare a decimal with a string as two floats.
		return bound("CAST(", value, fmt.Sprintf(" AS DECIMAL(65, %d))", min(30, 65-c.Digits)))
	}
	if c.isInteger() && d.postgres {
		return bound("", value, "::bigint") // A value too wide for the column is no error, just not equal.
	}
	return bound("", value, "")
}

// stored returns value as something to store in c. PostgreSQL would otherwise give an integer
// the type that the column had when the statement was prepared, which a migration can widen.
func (d dialect) stored(c *column, value any) expr {
	if c.isInteger() && d.postgres {
		return d.operand(c, value)
	}
	return bound("", value, "")
}

// equals tests c for a value that is not NULL, exactly whatever its collation.
func (d dialect) equals(c *column, value any) expr {
	switch {
	case d.postgres && c.Type == Text:
		return bound(c.quoted+`::text COLLATE "C" = `, value, "")
	case d.postgres && c.Type == Char:
		return bound(c.quoted+` COLLATE "C" = `, value, "")
	case c.Type == Text:
		const before, after = "CAST(CONVERT(", " USING utf8mb4) AS BINARY)"
		return bound(before+c.quoted+after+" = "+before, value, after)
	}
	return d.operand(c, value).following(c.quoted + " = ")
}

// plus adds delta to an integer column.
func (d dialect) plus(c *column, delta int64) expr {
	if d.postgres {
		return bound(c.orZero()+" + ", delta, "::bigint")
	}
	return bound(c.orZero()+" + CAST(", delta, " AS SIGNED)")
}

// through names the index that a locking read must use. InnoDB locks each row
// that it passes, in the order that it passes them.
func (d dialect) through(index string) string {
	if index == "" {
		return ""
	}
	return " FORCE INDEX (" + d.quote(index) + ")"
}
