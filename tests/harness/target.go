// Package harness runs a test on every server and driver, and checks that it
// leaves nothing behind.
package harness

import (
	"database/sql"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/XSAM/otelsql"
	_ "github.com/jackc/pgx/v5/stdlib" // The driver named pgx.
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/tests/servers"
)

// A Target is a server and a way to reach it.
type Target struct {
	Name     string
	Dialect  sqlock.Dialect
	Driver   string
	Settings []string
	// Native has runners made by pgxtx, on a pgxpool.
	Native bool
	// Wrapped puts otelsql around the driver.
	Wrapped bool
	// Pooled puts PgBouncer in front of the server.
	Pooled bool
}

// Plain is each driver on each server, with its default settings.
var Plain = unlessReplaced([]Target{
	{Name: "postgresql-pq", Dialect: sqlock.PostgreSQL, Driver: "postgres"},
	{Name: "postgresql-pgx", Dialect: sqlock.PostgreSQL, Driver: "pgx"},
	{Name: "postgresql-pgxtx", Dialect: sqlock.PostgreSQL, Driver: "pgx", Native: true},
	{Name: "mysql", Dialect: sqlock.MySQL, Driver: "mysql"},
	{Name: "mariadb", Dialect: sqlock.MariaDB, Driver: "mysql"},
})

// All adds a wrapped driver, with the settings that change how values and row counts travel.
var All = unlessReplaced(slices.Concat(Plain, []Target{
	{Name: "mysql-otelsql", Dialect: sqlock.MySQL, Driver: "mysql", Wrapped: true, Settings: mysqlOddSettings},
}, rarer()))

// WrappedPQ is one of the rarer targets. Its transactions begin in a way of their own.
var WrappedPQ = Target{Name: "postgresql-pq-otelsql", Dialect: sqlock.PostgreSQL, Driver: "postgres", Wrapped: true, Settings: []string{"binary_parameters=yes"}}

// SnapshotIsolation is MariaDB as it is by default from 11.6.
var SnapshotIsolation = Target{Name: "mariadb-snapshot", Dialect: sqlock.MariaDB, Driver: "mysql", Settings: []string{"innodb_snapshot_isolation=ON"}}

var mysqlOddSettings = []string{"clientFoundRows=true", "interpolateParams=true"}

// unlessReplaced lets the environment run any package's tests through the pooler, or under snapshot isolation.
func unlessReplaced(targets []Target) []Target {
	switch {
	case throughPooler() && rarer() == nil: // pgx under database/sql shares its paths with the other two.
		return slices.DeleteFunc(slices.Clone(PooledTargets), func(t Target) bool { return t.Driver == "pgx" && !t.Native })
	case throughPooler():
		return PooledTargets
	case underSnapshotIsolation():
		return []Target{SnapshotIsolation}
	}
	return targets
}

func underSnapshotIsolation() bool { return os.Getenv("SQLOCK_TEST_SNAPSHOT_ISOLATION") == "true" }

// rarer returns the targets that SQLOCK_TEST_RARER=true adds, as make test-matrix does.
func rarer() []Target {
	if os.Getenv("SQLOCK_TEST_RARER") != "true" {
		return nil
	}
	simple := []string{"default_query_exec_mode=simple_protocol"}
	return []Target{
		WrappedPQ,
		{Name: "postgresql-pgx-otelsql", Dialect: sqlock.PostgreSQL, Driver: "pgx", Wrapped: true, Settings: simple},
		{Name: "postgresql-pgxtx-simple", Dialect: sqlock.PostgreSQL, Driver: "pgx", Native: true, Settings: simple},
		{Name: "mariadb-otelsql", Dialect: sqlock.MariaDB, Driver: "mysql", Wrapped: true, Settings: mysqlOddSettings},
	}
}

// Only returns the targets for some dialects.
func Only(targets []Target, dialects ...sqlock.Dialect) []Target {
	return slices.DeleteFunc(slices.Clone(targets), func(t Target) bool { return !slices.Contains(dialects, t.Dialect) })
}

// OnDrivers returns the targets for some drivers.
func OnDrivers(targets []Target, drivers ...string) []Target {
	return slices.DeleteFunc(slices.Clone(targets), func(t Target) bool { return !slices.Contains(drivers, t.Driver) })
}

// NativeOnly returns the targets on native pgx.
func NativeOnly(targets []Target) []Target {
	return slices.DeleteFunc(slices.Clone(targets), func(t Target) bool { return !t.Native })
}

// Standard returns the targets on database/sql.
func Standard(targets []Target) []Target {
	return slices.DeleteFunc(slices.Clone(targets), func(t Target) bool { return t.Native })
}

// Direct returns the targets with no pooler in front.
func Direct(targets []Target) []Target {
	return slices.DeleteFunc(slices.Clone(targets), func(t Target) bool { return t.Pooled })
}

// Open returns a pool on the target's driver.
func (t Target) Open(server scratch.Server) (*sql.DB, error) {
	if t.Native {
		return openTwinned(server.With(t.Settings...).DSN)
	}
	if t.Wrapped {
		return otelsql.Open(t.Driver, server.With(t.Settings...).DSN)
	}
	return sql.Open(t.Driver, server.With(t.Settings...).DSN)
}

// Each runs test on all targets.
func Each(t *testing.T, test func(e *Env)) {
	t.Helper()
	On(t, All, test)
}

// On runs test on these targets: servers side by side, and one test at a time on each.
func On(t *testing.T, targets []Target, test func(e *Env)) {
	t.Helper()
	Across(t, withSQLite(targets), func(t *testing.T, target Target) {
		test(NewEnv(t, target, Server(t, target.Dialect)))
	})
}

// OnOwnServers is On with a new server for each target, started with extra
// arguments, which the test is free to break.
func OnOwnServers(t *testing.T, targets []Target, args []string, test func(e *Env)) {
	t.Helper()
	Across(t, targets, func(t *testing.T, target Target) {
		server := StartServer(t, target.Dialect, args...)
		e := NewBreakableEnv(t, target, server.Server)
		e.Own = server
		test(e)
	})
}

// StartServer starts a server that lasts as long as the test.
func StartServer(t *testing.T, dialect sqlock.Dialect, args ...string) *servers.Server {
	t.Helper()
	return startFrom(t, servers.Packages[dialect], dialect, args)
}

// OnRecentPostgreSQL is OnOwnServers with one server of version 18, for what older ones lack.
func OnRecentPostgreSQL(t *testing.T, targets []Target, args []string, test func(e *Env)) {
	t.Helper()
	server := startFrom(t, servers.RecentPostgreSQL, sqlock.PostgreSQL, args)
	Across(t, targets, func(t *testing.T, target Target) { test(NewBreakableEnv(t, target, server.Server)) })
}

// OnOldPostgreSQL is OnOwnServers with one server of version 14.
func OnOldPostgreSQL(t *testing.T, targets []Target, test func(e *Env)) {
	t.Helper()
	server := startFrom(t, servers.OldPostgreSQL, sqlock.PostgreSQL, nil)
	Across(t, targets, func(t *testing.T, target Target) { test(NewBreakableEnv(t, target, server.Server)) })
}

func startFrom(t *testing.T, source servers.Package, dialect sqlock.Dialect, args []string) *servers.Server {
	t.Helper()
	program, err := source.Get(t.Context())
	if err != nil {
		Missing(t, err.Error())
	}
	server, err := servers.Start(t.Context(), dialect, program, args...)
	require.NoError(t, err)
	Remember(t, server)
	return server
}

// Across runs test for each target, and then checks that no goroutine is left.
func Across(t *testing.T, targets []Target, test func(*testing.T, Target)) {
	t.Helper()
	if onSQLite.alone {
		targets = Only(targets, sqlock.SQLite)
	}
	if len(targets) == 0 && (throughPooler() || underSnapshotIsolation() || onSQLite.alone) {
		t.Skip("the test is for other targets; make test runs it")
	}
	require.NotEmpty(t, targets, "the test has no target, so it would pass for nothing")
	if len(Direct(targets)) < len(targets) {
		sharedPgBouncer(t) // It outlives the test, and so does the goroutine that waits for it.
	}
	before := goleak.IgnoreCurrent()
	var running sync.WaitGroup
	for _, dialect := range append(slices.Clone(scratch.Dialects), sqlock.SQLite) {
		running.Go(func() {
			for _, target := range Only(targets, dialect) {
				t.Run(target.Name, func(t *testing.T) { test(t, target) })
			}
		})
	}
	running.Wait()
	goleak.VerifyNone(t, before)
}

// Server returns the shared server for a dialect.
func Server(t *testing.T, dialect sqlock.Dialect) scratch.Server {
	t.Helper()
	if dialect == sqlock.SQLite {
		return sqliteServer(t)
	}
	_, err := scratch.Servers()
	require.NoError(t, err)
	dsn := os.Getenv(scratch.Variable(dialect))
	if dsn == "" {
		Missing(t, scratch.Variable(dialect)+" is not set")
	}
	return scratch.Server{Dialect: dialect, DSN: dsn}
}

// Missing skips a test for want of a server. In CI it fails the test.
func Missing(t *testing.T, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}
