package suite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/XSAM/otelsql"

	"github.com/sqlock/sqlock/pgxtx"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/hostile"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
)

// hookedConnector's connections switch to the tenant in the context whenever they are taken.
type hookedConnector struct{ driver.Connector }

type hookedConn struct{ mysqlConn }

type mysqlConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
}

func (c hookedConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	hooked := &hookedConn{conn.(mysqlConn)}
	return hooked, hooked.ResetSession(ctx)
}

func (c *hookedConn) ResetSession(ctx context.Context) error {
	err := c.mysqlConn.ResetSession(ctx)
	if tenant := harness.TenantOf(ctx); err == nil && tenant != "" {
		_, err = c.ExecContext(ctx, "USE "+tenant, nil)
	}
	return err
}

// useHookedPool gives the test a pool that picks the tenant outside sqlock's sight.
func useHookedPool(e *env, runnerConfig retry.Config) {
	if e.Postgres() {
		config := must(pgxpool.ParseConfig(e.Database.DSN))(e)
		config.MaxConns = 2
		config.PrepareConn = func(ctx context.Context, conn *pgx.Conn) (bool, error) {
			tenant := harness.TenantOf(ctx)
			return tenant == "" || errorOf(conn.Exec(ctx, e.SwitchTo(tenant))) == nil, nil
		}
		pool := must(pgxpool.NewWithConfig(e.Ctx, config))(e)
		e.Cleanup(pool.Close)
		if e.Native {
			e.PGX = must(pgxtx.New(e.Ctx, pool, runnerConfig))(e)
			e.Runner, e.Lab = e.PGX.Runner, lab.New(e.PGX.Runner)
			return
		}
		e.DB = stdlib.OpenDBFromPool(pool)
	} else {
		e.DB = sql.OpenDB(hookedConnector{must(mysql.NewConnector(must(mysql.ParseDSN(e.Database.DSN))(e)))(e)})
		e.DB.SetMaxOpenConns(2)
	}
	db := e.DB
	e.Cleanup(func() { _ = db.Close() })
	e.Use(runnerConfig)
}

var hookTargets = harness.Direct(harness.OnDrivers(harness.Plain, "pgx", "mysql"))

func TestTenantsThatAPoolsHookPicksStayApartWithPartition(t *testing.T) {
	harness.On(t, hookTargets, func(e *env) {
		tenants := twoTenants(e)
		useHookedPool(e, retry.Config{Partition: harness.TenantOf})
		requireTenantsApart(e, tenants)
	})
}

func TestTenantsThatAPoolsHookPicksStayApartWithNoPartition(t *testing.T) {
	harness.On(t, hookTargets, func(e *env) {
		tenants, batches := twoTenants(e), new(batchCounter)
		useHookedPool(e, retry.Config{Observer: batches})
		requireTenantsApart(e, tenants)
		require.Zero(e, batches.calls.Load())
	})
}

type silentTracer struct{}

func (silentTracer) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

func (silentTracer) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}

func TestCallsShareNoTransactionIfAnyHookGetsEachCallsContext(t *testing.T) {
	harness.On(t, harness.Direct(nativeTargets), func(e *env) {
		e.AddHostileTables()
		e.Exec(e.Other, "INSERT INTO wallets (id, units) VALUES (1, 0)")
		combines := func(newRunner func(retry.Config) *retry.Runner) bool {
			batches := new(batchCounter)
			e.Runner = newRunner(retry.Config{Observer: batches})
			wallets := hostile.New(e.Runner).Wallets
			release := harness.Occupy(e, wallets, 1)
			add := modifying(wallets, 1, func(w *hostile.Wallet) error { w.Units++; return nil })
			first, second := harness.Enqueue(e.Ctx, e, add), harness.Enqueue(e.Ctx, e, add)
			release()
			e.Must(errors.Join(errorOf(first()), errorOf(second())))
			return batches.calls.Load() > 0
		}
		onSQL := func(db *sql.DB) func(retry.Config) *retry.Runner {
			e.Cleanup(func() { _ = db.Close() })
			return func(config retry.Config) *retry.Runner { return must(retry.New(e.Ctx, db, config))(e) }
		}
		onConn := func(context.Context, *pgx.Conn) error { return nil }

		for name, hook := range map[string]func(*pgxpool.Config){
			"AfterConnect": func(c *pgxpool.Config) { c.AfterConnect = onConn }, // It serves a connection, not a call.
			"PrepareConn": func(c *pgxpool.Config) {
				c.PrepareConn = func(context.Context, *pgx.Conn) (bool, error) { return true, nil }
			},
			"Tracer": func(c *pgxpool.Config) { c.ConnConfig.Tracer = silentTracer{} },
			"AfterConnect for each call": func(c *pgxpool.Config) {
				c.AfterConnect, c.AfterRelease = onConn, func(*pgx.Conn) bool { return false }
			},
		} {
			config := must(pgxpool.ParseConfig(e.Database.DSN))(e)
			hook(config)
			pool := must(pgxpool.NewWithConfig(e.Ctx, config))(e)
			e.Cleanup(pool.Close)
			native := func(config retry.Config) *retry.Runner { return must(pgxtx.New(e.Ctx, pool, config))(e).Runner }
			require.Equal(e, name == "AfterConnect", combines(native), name)
			require.Equal(e, name == "AfterConnect", combines(onSQL(stdlib.OpenDBFromPool(pool))), name)
		}
		config := *must(pgx.ParseConfig(e.Database.DSN))(e)
		require.True(e, combines(onSQL(stdlib.OpenDB(config))))
		require.False(e, combines(onSQL(stdlib.OpenDB(config, stdlib.OptionResetSession(onConn)))))
		require.False(e, combines(onSQL(must(otelsql.Open("postgres", e.Database.DSN))(e))))
	})
}

func TestWithoutCombiningTenantsNeedNoPartition(t *testing.T) {
	harness.On(t, hookTargets, func(e *env) {
		tenants, balances := []harness.Tenant{e.NewTenant("a"), e.NewTenant("b")}, []int64{1000, 5}
		for i, tenant := range tenants {
			tenant.Run(fmt.Sprintf("CREATE TABLE accounts (id bigint PRIMARY KEY, owner text, balance bigint, version bigint); INSERT INTO accounts VALUES (1, '', %d, 1)", balances[i]))
		}
		useHookedPool(e, retry.Config{})
		// The tenants' versions move in step, so one's row would pass the other's version check.
		release := harness.OccupyAs(tenants[0].Ctx, e, e.Lab.Accounts, 1)
		var waits []func() (lab.Account, error)
		for _, i := range []int{1, 0, 1, 0, 1, 0} {
			waits = append(waits, harness.Enqueue(tenants[i].Ctx, e, modifying(e.Lab.Accounts, 1, deposit(1))))
		}
		release()
		var got []int64
		for _, wait := range waits {
			got = append(got, must(wait())(e).Balance)
		}
		require.Equal(e, []int64{6, 1001, 7, 1002, 8, 1003}, got)
	})
}

// A lateValuer ends the context when pgx asks for its value, after sqlock has. Nothing has been sent by then.
type lateValuer struct {
	asked  int
	cancel context.CancelFunc
}

func (v *lateValuer) Value() (driver.Value, error) {
	if v.asked++; v.asked == 2 {
		v.cancel()
	}
	return int64(1), nil
}

func TestAConnectionThatPgxGaveBackIsLeftToItsNextUser(t *testing.T) {
	harness.On(t, harness.Standard(harness.Direct(pgxTargets)), func(e *env) {
		useHookedPool(e, retry.Config{})
		ctx, cancel := context.WithCancel(e.Ctx)
		defer cancel()
		const query = "SELECT $1::bigint"
		e.Exec(e.Runner, query, 1)
		before := harness.Column[int64](e, e.DB, "SELECT pg_backend_pid()")
		require.Error(e, errorOf(e.Runner.ExecContext(ctx, query, &lateValuer{cancel: cancel})))
		// A session is ended a second after it was abandoned.
		require.Equal(e, before, harness.Column[int64](e, e.DB, "SELECT pg_backend_pid() FROM pg_sleep(1.5)"))
	})
}
