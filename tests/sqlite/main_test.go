// Package sqlite tests what only SQLite does. The suite has all that it shares with the servers.
package sqlite

import (
	"os"
	"strings"
	"testing"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	_ "github.com/sqlock/sqlock/tests/sqlitedriver"
)

func TestMain(m *testing.M) {
	if file := os.Getenv(fileVariable); file != "" {
		os.Exit(runClient(file))
	}
	harness.Main(m)
}

type env = harness.Env

var driver = scratch.SQLite().Driver()

// inBothJournals runs a test with WAL and without it. The runner's DSN is only the name of the file.
func inBothJournals(t *testing.T, test func(e *env)) {
	t.Helper()
	for _, journal := range []string{"wal", "delete"} {
		inJournal(t, journal, test)
	}
}

func inJournal(t *testing.T, journal string, test func(e *env)) {
	t.Helper()
	harness.Across(t, []harness.Target{{Name: journal, Dialect: sqlock.SQLite, Driver: driver}}, func(t *testing.T, target harness.Target) {
		e := harness.NewBreakableEnv(t, target, scratch.SQLite())
		e.DB.SetMaxIdleConns(0) // The journal changes only while nobody else has the file open.
		e.Alter("PRAGMA journal_mode = " + journal)
		e.DB = e.Pool(plain(e))
		e.Use(retry.Config{})
		test(e)
	})
}

// plain returns the test's file with no settings.
func plain(e *env) scratch.Server {
	server := e.Database.Server
	server.DSN, _, _ = strings.Cut(server.DSN, "?")
	return server
}

// must returns a function that unpacks a result, and ends the test on an error.
func must[T any](value T, err error) func(*env) T {
	return func(e *env) T {
		e.Helper()
		e.Must(err)
		return value
	}
}

func errorOf[T any](_ T, err error) error { return err }
