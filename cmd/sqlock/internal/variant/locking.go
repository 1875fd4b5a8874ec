package variant

import (
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/query"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// mysqlShare is one text for both servers. Only MariaDB runs the first comment,
// and only MySQL the second; no plain form takes NOWAIT on both.
const mysqlShare = "/*M! LOCK IN SHARE MODE */ /*!80001 FOR SHARE */"

func (d Deriver) locking(q annotated, parsed statement, annotation string) ([]Variant, error) {
	if err := parsed.checkLockable(annotation); err != nil {
		return nil, err
	}
	sql := q.Rewrite()
	name, clause := q.Name+"ForUpdate", "\nFOR UPDATE"
	if annotation == query.ForShare {
		name, clause = q.Name+"ForShare", "\nFOR SHARE"
	}
	if annotation == query.ForShare && d.Catalog.Engine == syntax.MySQL {
		// sqlc drops a line that starts with /* and ends with */, and the lock with it.
		if last := strings.LastIndexByte(sql, '\n') + 1; strings.HasPrefix(sql[last:], "/*") {
			sql = sql[:last] + " " + sql[last:]
		}
		clause = " " + mysqlShare
	}
	noWait, skipLocked := " NOWAIT", " SKIP LOCKED"
	if d.Catalog.Engine == syntax.SQLite { // A transaction that can write has the only lock already.
		clause, noWait, skipLocked = "", "", ""
	}
	return []Variant{
		{Name: name, Command: q.Command, Locks: true, sql: sql + clause},
		{Name: name + "NoWait", Command: q.Command, Locks: true, sql: sql + clause + noWait},
		{Name: name + "SkipLocked", Command: q.Command, Locks: true, sql: sql + clause + skipLocked},
	}, nil
}

// The refusals that both engines share.

func (q annotated) notASelect(annotation string) error {
	return q.Refuse(annotation, "it is not a plain SELECT").Fix("annotate a single SELECT, with no UNION and no parentheses around it")
}

func (q annotated) lockedAlready(annotation string) error {
	return q.Refuse(annotation, "it has a locking clause already").Fix("remove the clause or the annotation")
}

func (q annotated) noTable(annotation string) error {
	return q.Refuse(annotation, "it reads no table").Fix("annotate a query that selects from the table to lock")
}

func (q annotated) indirect(annotation, kind, name string) error {
	return q.Refuse(annotation, "it reads from the %s %s, whose rows the lock may not reach", kind, name).
		Fix("select from the table itself, and use the %s only in WHERE", kind)
}
