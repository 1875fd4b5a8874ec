package harness

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/pgxtx"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/servers"
)

const (
	poolSize = 24
	// testLimit turns a hang into a failure. No test should come near it.
	testLimit = 4 * time.Minute
)

// An Env is one test on one target, with empty tables.
type Env struct {
	*testing.T
	Target
	Ctx      context.Context
	Database *scratch.Database
	// Front is the database as DB reaches it: through the pooler, if there is one.
	Front scratch.Server

	// DB is the pool under Runner, Shop and Lab. On a Native target, its twin is.
	DB     *sql.DB
	Runner *retry.Runner
	// PGX is nil unless Runner is on native pgx.
	PGX  *pgxtx.Runner
	Shop *shop.Store
	Lab  *lab.Store
	// Other is a pool that sqlock knows nothing of.
	Other *sql.DB
	// Own is the server, if it is the test's own.
	Own *servers.Server

	config  retry.Config
	altered bool
	// hasTenant is set while a SQLite file has its one tenant.
	hasTenant bool
}

// NewEnv prepares a test on a server.
func NewEnv(t *testing.T, target Target, server scratch.Server) *Env {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), testLimit)
	t.Cleanup(cancel)
	e := &Env{T: t, Target: target, Ctx: ctx}
	var err error
	e.Database, err = takeDatabase(server)
	e.Must(err)
	e.Other, err = e.Database.Open()
	e.Must(err)
	t.Cleanup(func() {
		defer e.Other.Close()
		if e.altered || t.Failed() {
			e.Must(dropDatabase(e.Database))
			return
		}
		e.checkNoTransaction()
		e.empty()
		keepDatabase(server, e.Database)
	})
	if e.Front = e.Database.Server; target.Pooled {
		e.Front = e.throughPgBouncer(server)
	} else if rowsOnly() {
		e.Front = e.RowsOnlyAccount()
	}
	e.DB = e.Pool(e.Front)
	e.Use(retry.Config{})
	return e
}

// NewBreakableEnv is NewEnv with a database that no other test will get.
func NewBreakableEnv(t *testing.T, target Target, server scratch.Server) *Env {
	t.Helper()
	e := NewEnv(t, target, server)
	e.altered = true
	return e
}

// Use replaces the runner and the stores with ones that have this configuration.
func (e *Env) Use(config retry.Config) {
	var err error
	e.config = config
	e.Runner, e.PGX, err = NewRunner(e.Ctx, e.DB, config)
	e.Must(err)
	e.Shop, e.Lab = shop.New(e.Runner), lab.New(e.Runner)
}

// Pool opens another pool on the target's driver, which is checked when the test ends.
func (e *Env) Pool(server scratch.Server) *sql.DB {
	db, err := e.Open(server)
	e.Must(err)
	db.SetMaxOpenConns(poolSize)
	db.SetMaxIdleConns(poolSize)
	e.Cleanup(func() {
		defer db.Close()
		if !e.Failed() {
			e.checkPool(db, server)
		}
	})
	return db
}

// RunnerOn returns a runner on db.
func (e *Env) RunnerOn(db *sql.DB, config retry.Config) *retry.Runner {
	runner, _, err := NewRunner(e.Ctx, db, config)
	e.Must(err)
	return runner
}

// Install creates the ledger and the table of leases, which stay for later tests.
func (e *Env) Install() {
	e.Helper()
	if e.Postgres() || e.SQLite() {
		e.InstallAll()
		return
	}
	// InstallAll would also fill the table of named locks, which takes seconds.
	root, err := scratch.Root()
	e.Must(err)
	for _, file := range []string{"mysql_ledger.sql", "mysql_leases.sql"} {
		script, err := os.ReadFile(filepath.Join(root, "internal/engine/owntables", file))
		e.Must(err)
		e.Must(e.Database.Run(e.Ctx, string(script)))
	}
}

// InstallAll creates all of sqlock's own tables.
func (e *Env) InstallAll() {
	if rowsOnly() {
		e.Must(e.RunnerOn(e.Pool(e.Database.Server), retry.Config{}).Install(e.Ctx))
	}
	e.Must(e.Runner.Install(e.Ctx))
}

// Postgres reports whether the server is PostgreSQL.
func (e *Env) Postgres() bool { return e.Dialect == sqlock.PostgreSQL }

// Pick returns the SQL for the server's engine. SQLite takes MySQL's, unless it is given its own.
func (e *Env) Pick(postgres, mysql string, sqlite ...string) string {
	if e.SQLite() && len(sqlite) > 0 {
		return sqlite[0]
	}
	if e.Postgres() {
		return postgres
	}
	return mysql
}

// SQL gives a query with ? the server's placeholders. On SQLite it drops a locking clause.
func (e *Env) SQL(query string) string {
	if e.SQLite() {
		return lockingClause.ReplaceAllString(query, "")
	}
	for n := 1; e.Postgres() && strings.Contains(query, "?"); n++ {
		query = strings.Replace(query, "?", "$"+strconv.Itoa(n), 1)
	}
	return query
}

// Must ends the test on an error.
func (e *Env) Must(err error) {
	e.Helper()
	require.NoError(e, err)
}

// Exec runs a statement that must succeed.
func (e *Env) Exec(db sqlock.DBTX, query string, args ...any) {
	e.Helper()
	_, err := db.ExecContext(e.Ctx, e.SQL(query), args...)
	e.Must(err)
}

// Alter changes the schema, so the database is not used again.
func (e *Env) Alter(script string) {
	e.Helper()
	e.altered = true
	e.Must(e.Database.Run(e.Ctx, script))
}

// A Querier is a pool, a connection or a transaction.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Column returns a query's only column.
func Column[T any](e *Env, db Querier, query string, args ...any) []T {
	e.Helper()
	rows, err := db.QueryContext(e.Ctx, e.SQL(query), args...)
	e.Must(err)
	defer rows.Close()
	var values []T
	for rows.Next() {
		var value T
		e.Must(rows.Scan(&value))
		values = append(values, value)
	}
	e.Must(rows.Err())
	return values
}

// Int returns a query's only value, as others see it.
func (e *Env) Int(query string, args ...any) int64 {
	e.Helper()
	values := Column[int64](e, e.Other, query, args...)
	require.Len(e, values, 1)
	return values[0]
}

// Together runs n workers, released at once, and returns their errors.
func Together(n int, work func(i int) error) []error {
	errs := make([]error, n)
	start := NewBarrier(n)
	var workers sync.WaitGroup
	for i := range n {
		workers.Go(func() {
			start.Wait()
			errs[i] = work(i)
		})
	}
	workers.Wait()
	return errs
}

// Go runs work in the background, and returns a function that waits for its error.
func Go(work func() error) (wait func() error) {
	done := make(chan error, 1)
	go func() { done <- work() }()
	return sync.OnceValue(func() error { return <-done })
}

// A Barrier holds goroutines until all have come.
type Barrier struct{ missing sync.WaitGroup }

// NewBarrier returns a barrier for n goroutines, to be used once.
func NewBarrier(n int) *Barrier {
	b := &Barrier{}
	b.missing.Add(n)
	return b
}

// Wait returns when all have called it.
func (b *Barrier) Wait() {
	b.missing.Done()
	b.missing.Wait()
}
