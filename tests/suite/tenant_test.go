package suite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/hostile"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/proxy"
)

// twoTenants each have wallet 1, with 1,000 units and with 5.
func twoTenants(e *env) []harness.Tenant {
	a, b := e.NewTenant("a"), e.NewTenant("b")
	a.Run("INSERT INTO wallets (id, units) VALUES (1, 1000)")
	b.Run("INSERT INTO wallets (id, units) VALUES (1, 5)")
	return []harness.Tenant{a, b}
}

// requireTenantsApart has both tenants add 50 to their wallets at once.
func requireTenantsApart(e *env, tenants []harness.Tenant) {
	e.Helper()
	wallets := hostile.New(e.Runner).Wallets
	e.Must(errors.Join(harness.Together(100, func(i int) error {
		if i%4 < 2 {
			return errorOf(wallets.AddUnits(tenants[i%2].Ctx, 1, 1))
		}
		return errorOf(wallets.Modify(tenants[i%2].Ctx, 1, func(w *hostile.Wallet) error { w.Units++; return nil }))
	})...))
	for i, want := range []int64{1050, 55} {
		require.Equal(e, want, e.Int("SELECT units FROM "+tenants[i].Name+".wallets"))
		require.EqualValues(e, want, must(wallets.Get(tenants[i].Ctx, 1))(e).Units)
	}
}

func TestTenantsThatBeginPicksStayApart(t *testing.T) {
	for name, partition := range map[string]func(context.Context) string{"with Partition": harness.TenantOf, "without": nil} {
		t.Run(name, func(t *testing.T) {
			harness.On(t, harness.Plain, func(e *env) {
				batches := new(batchCounter)
				e.DB.SetMaxOpenConns(2) // So that each connection serves both.
				e.Use(retry.Config{Begin: e.BeginAsTenant, Partition: partition, Observer: batches})
				requireTenantsApart(e, twoTenants(e))
				require.Equal(e, partition != nil, batches.calls.Load() > 0, "whether calls combined")
			})
		})
	}
}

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

// hookedPool picks the tenant outside sqlock's sight.
func hookedPool(e *env) (db *sql.DB) {
	if e.Postgres() {
		config := must(pgxpool.ParseConfig(e.Database.DSN))(e)
		config.MaxConns = 2
		config.BeforeAcquire = func(ctx context.Context, conn *pgx.Conn) bool { //nolint:staticcheck // The oldest pgx has no other hook.
			tenant := harness.TenantOf(ctx)
			return tenant == "" || errorOf(conn.Exec(ctx, e.SwitchTo(tenant))) == nil
		}
		pool := must(pgxpool.NewWithConfig(e.Ctx, config))(e)
		e.Cleanup(pool.Close)
		db = stdlib.OpenDBFromPool(pool)
	} else {
		db = sql.OpenDB(hookedConnector{must(mysql.NewConnector(must(mysql.ParseDSN(e.Database.DSN))(e)))(e)})
		db.SetMaxOpenConns(2)
	}
	e.Cleanup(func() { _ = db.Close() })
	return db
}

var hookTargets = harness.Direct(harness.OnDrivers(harness.Plain, "pgx", "mysql"))

func TestTenantsThatAPoolsHookPicksStayApartWithPartition(t *testing.T) {
	harness.On(t, hookTargets, func(e *env) {
		tenants := twoTenants(e)
		e.DB = hookedPool(e)
		e.Use(retry.Config{Partition: harness.TenantOf})
		requireTenantsApart(e, tenants)
	})
}

func TestWithoutCombiningTenantsNeedNoPartition(t *testing.T) {
	harness.On(t, hookTargets, func(e *env) {
		tenants, balances := []harness.Tenant{e.NewTenant("a"), e.NewTenant("b")}, []int64{1000, 5}
		for i, tenant := range tenants {
			tenant.Run(fmt.Sprintf("CREATE TABLE accounts (id bigint PRIMARY KEY, owner text, balance bigint, version bigint); INSERT INTO accounts VALUES (1, '', %d, 1)", balances[i]))
		}
		e.DB = hookedPool(e)
		e.Use(retry.Config{})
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

func TestACallbackThatSwitchesDatabaseIsFollowed(t *testing.T) {
	harness.On(t, innoDBTargets, func(e *env) {
		tenants, wallets := twoTenants(e), hostile.New(e.Runner).Wallets
		e.DB.SetMaxOpenConns(1)
		for i := range 10 {
			e.Must(e.Runner.Do(tenants[i%2].Ctx, func(ctx context.Context, tx *retry.Tx) error {
				return errors.Join(e.BeginAsTenant(ctx, tx), errorOf(wallets.AddUnits(ctx, 1, 1)))
			}))
		}
		require.EqualValues(e, 10, e.Int("SELECT units FROM "+tenants[1].Name+".wallets"))
	})
}

func TestNoStatementIsPreparedWhereItsTablesAreNotVisible(t *testing.T) {
	harness.On(t, harness.Direct(pqTargets), func(e *env) {
		tenant, p := twoTenants(e)[0], e.ThroughProxy(retry.Config{Begin: e.BeginAsTenant})
		e.DB.SetMaxOpenConns(1)
		add := func() { must(hostile.New(e.Runner).Wallets.AddUnits(tenant.Ctx, 1, 1))(e) }
		add()
		add()
		var prepares atomic.Int64
		p.Set(&proxy.Rule{Choose: func(sent []byte) proxy.Fault {
			if proxy.Has(`"wallets"`)(sent) {
				prepares.Add(1)
			}
			return proxy.None
		}})
		add()
		require.Zero(e, prepares.Load())
	})
}
