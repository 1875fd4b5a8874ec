package suite

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/hostile"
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
				e.LimitPool(2) // So that each connection serves both.
				e.Use(retry.Config{Begin: e.BeginAsTenant, Partition: partition, Observer: batches})
				requireTenantsApart(e, twoTenants(e))
				require.Equal(e, partition != nil, batches.calls.Load() > 0, "whether calls combined")
			})
		})
	}
}

func TestACallbackThatSwitchesDatabaseIsFollowed(t *testing.T) {
	harness.On(t, innoDBTargets, func(e *env) {
		e.LimitPool(1)
		tenants, wallets := twoTenants(e), hostile.New(e.Runner).Wallets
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
		e.LimitPool(1)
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
