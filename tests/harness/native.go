package harness

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/pgxtx"
	"github.com/sqlock/sqlock/replica"
	"github.com/sqlock/sqlock/retry"
)

// One suite serves database/sql and native pgx. On a Native target each sql.DB has a twin:
// a pgxpool to the same server, of the same size, on which its runners are made.

// twinned is the connector and the driver of such a sql.DB.
type twinned struct {
	driver.Connector
	dsn string

	mu sync.Mutex
	// pools has a twin for each size that the sql.DB has had when a runner was made.
	pools map[int]*pgxpool.Pool
}

func openTwinned(dsn string) (*sql.DB, error) {
	config, err := pgx.ParseConfig(dsn)
	if err != nil {
		return nil, err
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe // Tests use this side without a runner, also behind a pooler.
	return sql.OpenDB(&twinned{Connector: stdlib.GetConnector(*config), dsn: dsn, pools: map[int]*pgxpool.Pool{}}), nil
}

func (t *twinned) Driver() driver.Driver                { return t }
func (t *twinned) Open(dsn string) (driver.Conn, error) { return t.Connector.Driver().Open(dsn) }

// Close is called by the sql.DB's own.
func (t *twinned) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, pool := range t.pools {
		pool.Close()
	}
	return nil
}

// Twin returns the pgxpool that goes with db, or nil if db is not a Native target's.
func Twin(db *sql.DB) (*pgxpool.Pool, error) {
	t, ok := db.Driver().(*twinned)
	if !ok {
		return nil, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	size := cmp.Or(db.Stats().MaxOpenConnections, poolSize)
	if t.pools[size] != nil {
		return t.pools[size], nil
	}
	config, err := pgxpool.ParseConfig(t.dsn)
	if err != nil {
		return nil, err
	}
	config.MaxConns = int32(size)
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err == nil {
		t.pools[size] = pool
	}
	return pool, err
}

// Twin is the function of that name, for a test.
func (e *Env) Twin(db *sql.DB) *pgxpool.Pool {
	pool, err := Twin(db)
	e.Must(err)
	return pool
}

// NewRunner returns a runner on db, and its pgx side. That is nil unless db has a twin.
func NewRunner(ctx context.Context, db *sql.DB, config retry.Config) (*retry.Runner, *pgxtx.Runner, error) {
	pool, err := Twin(db)
	if err != nil {
		return nil, nil, err
	}
	if config.Partition == nil && config.Begin == nil && isTraced(db) {
		config.Partition = OneTenant // As the manual advises, since the wrapper picks no tenant.
	}
	if pool == nil {
		runner, err := retry.New(ctx, db, config)
		return runner, nil, err
	}
	native, err := pgxtx.New(ctx, pool, config)
	if err != nil {
		return nil, nil, err
	}
	return native.Runner, native, nil
}

func isTraced(db *sql.DB) bool { return strings.Contains(fmt.Sprintf("%T", db.Driver()), "otelsql") }

// Replicas returns a set of the test's runner and these pools, or their twins.
func (e *Env) Replicas(replicas ...*sql.DB) (*replica.Set, error) {
	var twins []*pgxpool.Pool
	for _, db := range replicas {
		if twin := e.Twin(db); twin != nil {
			twins = append(twins, twin)
		}
	}
	if e.PGX == nil || len(twins) != len(replicas) {
		return replica.New(e.Ctx, e.Runner, replicas...)
	}
	return pgxtx.Replicas(e.Ctx, e.PGX, twins...)
}

// Connections counts those of the pool under Runner.
func (e *Env) Connections() (inUse, idle int) {
	if twin := e.Twin(e.DB); twin != nil {
		stat := twin.Stat()
		return int(stat.AcquiredConns()), int(stat.IdleConns())
	}
	stats := e.DB.Stats()
	return stats.InUse, stats.Idle
}

// InUse counts the connections that have been taken from DB, or from its twin.
func (e *Env) InUse() int {
	inUse, _ := e.Connections()
	if e.Twin(e.DB) != nil {
		inUse += e.DB.Stats().InUse
	}
	return inUse
}

// LimitPool bounds the pool under Runner. A pgxpool cannot be resized, so on a Native target the runner and the stores are new.
func (e *Env) LimitPool(size int) {
	e.DB.SetMaxOpenConns(size)
	if e.PGX != nil {
		e.Use(e.config)
	}
}

// checkTwins is checkPool for the twins of db.
func (e *Env) checkTwins(db *sql.DB, wantSettings []string) {
	t, ok := db.Driver().(*twinned)
	if !ok {
		return
	}
	for _, pool := range t.pools {
		e.AwaitInProcess("no connection of the pgxpool is in use", func() bool { return pool.Stat().AcquiredConns() == 0 })
		idle := pool.AcquireAllIdle(e.Ctx)
		for _, conn := range idle {
			defer conn.Release() // All of them, or closing the pool would hang after a failure.
		}
		for _, conn := range idle {
			if conn.Ping(e.Ctx) != nil {
				continue // The test killed it.
			}
			rows, _ := conn.Query(e.Ctx, postgresSettings, pgx.QueryExecModeExec)
			settings, err := pgx.CollectRows(rows, pgx.RowTo[string])
			e.Must(err)
			require.ElementsMatch(e, wantSettings, settings, "a session's settings changed")
		}
	}
}
