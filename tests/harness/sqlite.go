package harness

import (
	"errors"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/scratch"
)

// onSQLite is empty unless the package's tests run on SQLite too.
var onSQLite struct {
	targets []Target
	reasons map[string]string
	// alone is set on a driver other than the usual one, with which the servers would show nothing new.
	alone bool
}

// AddSQLite has each of a package's tests that runs on all three servers run on SQLite as well, on the driver that
// the package imports. reasons has the tests that do not apply there, by the reason why, which go test -v shows.
func AddSQLite(maker string, reasons map[string][]string) {
	if throughPooler() || underSnapshotIsolation() || rowsOnly() {
		return
	}
	onSQLite.targets = []Target{{Name: "sqlite-" + maker, Dialect: sqlock.SQLite, Driver: scratch.SQLite().Driver()}}
	onSQLite.reasons, onSQLite.alone = map[string]string{}, maker != "modernc"
	for reason, tests := range reasons {
		for _, name := range tests {
			onSQLite.reasons[name] = reason
		}
	}
}

func withSQLite(targets []Target) []Target {
	if slices.ContainsFunc(scratch.Dialects, func(d sqlock.Dialect) bool { return len(Only(targets, d)) == 0 }) {
		return targets
	}
	return slices.Concat(targets, onSQLite.targets)
}

func sqliteServer(t *testing.T) scratch.Server {
	test, _, _ := strings.Cut(t.Name(), "/")
	if reason := onSQLite.reasons[test]; reason != "" {
		t.Skip("not on SQLite: " + reason)
	}
	return scratch.SQLite().With("_pragma=synchronous(off)", "_synchronous=off")
}

// SQLite reports whether the server is SQLite.
func (e *Env) SQLite() bool { return e.Dialect == sqlock.SQLite }

// NotOnSQLite ends a test there, which from this point on needs something that SQLite lacks.
func (e *Env) NotOnSQLite(reason string) {
	if e.SQLite() {
		e.altered = true
		e.Skip("not on SQLite: " + reason)
	}
}

// sqliteWaiters counts the goroutines that wait for their turn or for the file. SQLite itself has no list of them.
func sqliteWaiters() (n int64) {
	stacks := make([]byte, 4<<20)
	for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
		polls := strings.Contains(stack, "sqlite.wait.whileBusy") && strings.Contains(stack, "time.Sleep")
		if polls || strings.Contains(stack, "sqlite.(*turns).take") || strings.Contains(stack, "sqlite.(*adopted).lock") {
			n++
		}
	}
	return n
}

// fileIsLocked reports whether some transaction has the write lock.
func (e *Env) fileIsLocked() bool {
	conn, err := e.Other.Conn(e.Ctx)
	e.Must(err)
	defer conn.Close()
	e.Exec(conn, "PRAGMA busy_timeout = 0")
	defer e.Exec(conn, "PRAGMA busy_timeout = 60000")
	if _, err = conn.ExecContext(e.Ctx, "BEGIN IMMEDIATE; ROLLBACK"); errors.Is(sqlock.Classify(err), sqlock.ErrLocked) {
		return true
	}
	e.Must(err)
	return false
}

var lockingClause = regexp.MustCompile(` (FOR UPDATE|FOR SHARE|LOCK IN SHARE MODE)( NOWAIT| SKIP LOCKED)?`)

const sqliteSettings = `SELECT foreign_keys || ' ' || timeout || ' ' || query_only FROM pragma_foreign_keys, pragma_busy_timeout, pragma_query_only`

func (e *Env) emptyFile() {
	script := "PRAGMA foreign_keys = OFF;"
	for _, table := range Column[string](e, e.Other, "SELECT name FROM sqlite_schema WHERE type = 'table'") {
		script += `DELETE FROM "` + table + `";`
	}
	e.Must(e.Database.Run(e.Ctx, script))
}
