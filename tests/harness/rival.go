package harness

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/sqlock/sqlock"
)

// Accounts inserts accounts 1 to n.
func (e *Env) Accounts(n int) {
	rows := make([]string, n)
	for i := range rows {
		rows[i] = fmt.Sprintf("(%d)", i+1)
	}
	e.Exec(e.Other, "INSERT INTO accounts (id) VALUES "+strings.Join(rows, ", "))
}

// Audit inserts an audit row.
func (e *Env) Audit(ctx context.Context, db sqlock.DBTX, note string) error {
	_, err := db.ExecContext(ctx, e.SQL("INSERT INTO audits (note) VALUES (?)"), note)
	return err
}

// Audits returns the committed audit rows, in order.
func (e *Env) Audits() []string {
	return Column[string](e, e.Other, "SELECT note FROM audits ORDER BY note")
}

// Touch returns a statement that locks an account by writing to it.
func Touch(id int) string {
	return fmt.Sprintf("UPDATE accounts SET balance = balance + 1 WHERE id = %d", id)
}

// Hold runs statements in a transaction of another client, which keeps its locks
// until it is ended.
func (e *Env) Hold(statements ...string) *sql.Tx {
	e.Helper()
	tx, err := e.Other.BeginTx(e.Ctx, nil)
	e.Must(err)
	e.Cleanup(func() { _ = tx.Rollback() })
	if e.SQLite() {
		e.Exec(tx, "DELETE FROM accounts WHERE FALSE") // A transaction that only reads would hold nothing.
	}
	for _, statement := range statements {
		e.Exec(tx, statement)
	}
	return tx
}

// IsLocked reports whether some transaction holds a row that the query selects.
func (e *Env) IsLocked(query string, args ...any) bool {
	e.Helper()
	if e.SQLite() {
		return e.fileIsLocked()
	}
	tx, err := e.Other.BeginTx(e.Ctx, nil)
	e.Must(err)
	defer func() { e.Must(tx.Rollback()) }()
	if _, err = tx.ExecContext(e.Ctx, e.SQL(query)+" FOR UPDATE NOWAIT", args...); errors.Is(sqlock.Classify(err), sqlock.ErrLocked) {
		return true
	}
	e.Must(err)
	return false
}

// AccountIsLocked is IsLocked for an account.
func (e *Env) AccountIsLocked(id int) bool {
	e.Helper()
	return e.IsLocked("SELECT * FROM accounts WHERE id = ?", id)
}

// Deadlock makes the caller lose a real deadlock, and returns the error of lose.
// The caller's transaction must hold account ours, and lose must lock account theirs.
func (e *Env) Deadlock(ours, theirs int, lose func() error) error {
	e.Helper()
	e.NotOnSQLite("one writer cannot deadlock")
	// PostgreSQL's victim is whoever looks for the deadlock first, and InnoDB's
	// whoever has written least.
	rival := e.Hold(Touch(theirs), e.Pick("SET LOCAL deadlock_timeout = '1h'",
		"INSERT INTO tallies (id) WITH RECURSIVE n (i) AS (SELECT 9000 UNION ALL SELECT i + 1 FROM n WHERE i < 9100) SELECT i FROM n"))
	wait := Go(func() error {
		_, err := rival.ExecContext(e.Ctx, Touch(ours))
		return errors.Join(err, rival.Rollback())
	})
	e.AwaitWaiters(1)
	e.Cleanup(func() { e.Must(wait()) })
	return lose()
}

// KillSession ends the session that runs tx's statements, from outside.
func (e *Env) KillSession(tx Querier) {
	e.Helper()
	e.NotOnSQLite("there are no sessions to end")
	id := Column[int64](e, tx, e.Pick("SELECT pg_backend_pid()", "SELECT CONNECTION_ID()"))[0]
	e.Exec(e.Other, fmt.Sprintf(e.Pick("SELECT pg_terminate_backend(%d)", "KILL %d"), id))
	e.Await("the session is gone", func() bool {
		return e.Int(e.Pick("SELECT count(*) FROM pg_stat_activity WHERE pid = ?", "SELECT count(*) FROM information_schema.PROCESSLIST WHERE ID = ?"), id) == 0
	})
}
