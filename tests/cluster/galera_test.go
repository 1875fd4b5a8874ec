//go:build cluster

package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/flashsale/sale"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/load"
	"github.com/sqlock/sqlock/tests/proxy"
	"github.com/sqlock/sqlock/tests/servers"
)

// A galera has a runner on each node. Other is on the first, and waits for it to catch up.
type galera struct {
	*env
	nodes     []*servers.Server
	addresses []*proxy.Proxy
	runners   []*retry.Runner
}

func newGalera(t *testing.T, nodes []*servers.Server) *galera {
	target := harness.Only(harness.Plain, sqlock.MariaDB)[0]
	g := &galera{env: harness.NewBreakableEnv(t, target, nodes[0].With("wsrep_sync_wait=7")), nodes: nodes}
	g.InstallAll()
	g.Accounts(load.Accounts)
	for _, node := range nodes {
		address := front(t, node.Address())
		// The runners do without the setting, so their reads can be old.
		server := g.At(address.Address())
		server.DSN = strings.Replace(server.DSN, "wsrep_sync_wait=7", "wsrep_sync_wait=0", 1)
		g.addresses, g.runners = append(g.addresses, address), append(g.runners, g.RunnerOn(openServer(g.env, server), patient))
	}
	g.awaitNodes()
	return g
}

func (g *galera) awaitNodes() {
	for _, node := range g.nodes {
		g.Exec(open(g.env, node.Address()), "SELECT count(*) FROM accounts")
	}
}

func (g *galera) runner(n int64) *retry.Runner { return g.runners[n%int64(len(g.runners))] }

// overlap runs a transaction on each node, and holds their first attempts until all have done their work.
func (g *galera) overlap(work func(ctx context.Context, tx *lab.Tx) error, opts ...retry.Option) (errs []error, attempts int64) {
	var calls atomic.Int64
	allHaveWorked := harness.NewBarrier(len(g.runners))
	errs = harness.Together(len(g.runners), func(i int) error {
		hold := sync.OnceFunc(allHaveWorked.Wait)
		return lab.New(g.runners[i]).Tx(g.Ctx, func(ctx context.Context, tx *lab.Tx) error {
			defer hold()
			calls.Add(1)
			return work(ctx, tx)
		}, opts...)
	})
	return errs, calls.Load()
}

func TestOnGalera(t *testing.T) {
	program, err := servers.Packages[sqlock.MariaDB].Get(t.Context())
	library, libraryErr := servers.GaleraLibrary(t.Context())
	if err := errors.Join(err, libraryErr); err != nil {
		harness.Missing(t, err.Error())
	}
	nodes, err := servers.StartGalera(t.Context(), program, library, 3)
	require.NoError(t, err)
	for _, node := range nodes {
		harness.Remember(t, node)
	}
	run := func(name string, test func(*galera)) { t.Run(name, func(t *testing.T) { test(newGalera(t, nodes)) }) }
	run("a failed certification is retried", aFailedCertificationIsRetried)
	run("one holder of a name commits", oneHolderOfANameCommits)
	run("a key applies once", aKeyAppliesOnce)
	run("settling on another node shuts out a late commit", settlingShutsOutALateCommit)
	run("an abort during a prepare is noticed", anAbortDuringAPrepareIsNoticed)
	run("the totals hold when a node is killed", theTotalsHoldWhenANodeIsKilled) // Last, for that reason.
}

func aFailedCertificationIsRetried(g *galera) {
	errs, attempts := g.overlap(func(ctx context.Context, tx *lab.Tx) error {
		account, err := tx.Accounts.Lock(ctx, 1) // All three get it.
		if account.Balance++; err == nil {
			_, err = tx.Accounts.Update(ctx, account)
		}
		return err
	})
	g.Must(errors.Join(errs...))
	require.GreaterOrEqual(g, attempts, int64(5))
	require.EqualValues(g, 3, g.Int("SELECT balance FROM accounts WHERE id = 1"))
}

func oneHolderOfANameCommits(g *galera) {
	var next atomic.Int64
	errs, _ := g.overlap(func(ctx context.Context, tx *lab.Tx) error {
		var rows int
		if err := pessimistic.LockName(ctx, tx, "at most one"); err != nil {
			return err
		}
		if err := tx.QueryRowContext(ctx, "SELECT count(*) FROM audits").Scan(&rows); err != nil || rows > 0 {
			return err
		}
		return g.Audit(ctx, tx, fmt.Sprint(next.Add(1)))
	})
	g.Must(errors.Join(errs...))
	require.Len(g, g.Audits(), 1)
}

func aKeyAppliesOnce(g *galera) {
	var next atomic.Int64
	errs, _ := g.overlap(func(ctx context.Context, tx *lab.Tx) error {
		note := fmt.Sprint(next.Add(1))
		return errors.Join(g.Audit(ctx, tx, note), tx.SetReceipt([]byte(note)))
	}, retry.IdempotencyKey("charge"))
	require.Len(g, g.Audits(), 1)
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	require.Len(g, errs, 2)
	for _, err := range errs {
		var applied *sqlock.AlreadyAppliedError
		require.ErrorAs(g, err, &applied)
		require.Equal(g, g.Audits()[0], string(applied.Receipt))
	}
}

func settlingShutsOutALateCommit(g *galera) {
	var struck atomic.Bool
	retried, address := make(chan struct{}), g.addresses[0]
	address.Set(&proxy.Rule{Hold: func() { <-retried }, Choose: func(sent []byte) proxy.Fault {
		if !proxy.IsCommit(sent) || struck.Swap(true) {
			return proxy.None
		}
		address.Point(g.nodes[1].Address())
		return proxy.DeliverLate
	}})
	// Each attempt writes a row of its own, so only the token can make them collide.
	attempt := 0
	err := g.runners[0].Do(g.Ctx, func(ctx context.Context, tx *retry.Tx) error {
		attempt++
		return g.Audit(ctx, tx, fmt.Sprint(attempt))
	})
	close(retried)
	g.Must(err)
	g.Await("the late COMMIT has been dealt with", func() bool { return g.Int("SELECT count(*) FROM information_schema.INNODB_TRX") == 0 })
	require.Equal(g, []string{"2"}, g.Audits())
}

// No barrier can hold a server inside a prepare. Unguarded, about one call in a hundred is hit.
func anAbortDuringAPrepareIsNoticed(g *galera) {
	told := new(load.Tally)
	told.Drive(load.Times(900), func(n int64) error {
		return g.runner(n).Do(g.Ctx, func(ctx context.Context, tx *retry.Tx) error {
			var balance int64
			if err := tx.QueryRowContext(ctx, "SELECT balance FROM accounts WHERE id = 1 FOR UPDATE").Scan(&balance); err != nil {
				return err
			}
			const read = "SELECT * FROM accounts WHERE id = ?"
			_, prepareErr := tx.PrepareContext(ctx, read)
			_, readErr := tx.ExecContext(ctx, read, 2)
			_, getErr := lab.New(g.runner(n)).Accounts.Get(ctx, 2)
			_, writeErr := tx.ExecContext(ctx, "UPDATE accounts SET balance = ? WHERE id = 1", balance+1)
			return errors.Join(prepareErr, readErr, getErr, writeErr)
		})
	})
	require.Positive(g, told.Applied.Load())
	g.Must(told.Check(load.Total(g.env)))
}

func theTotalsHoldWhenANodeIsKilled(g *galera) {
	const units, jobs = 200, 150
	product, err := g.Shop.Products.Insert(g.Ctx, shop.InsertProductParams{SKU: "ticket"})
	g.Must(err)
	key := shop.StockKey{ProductID: product.ID, Warehouse: "main"}
	_, err = g.Shop.Stocks.Insert(g.Ctx, shop.InsertStockParams{ProductID: product.ID, Warehouse: key.Warehouse, Quantity: new(int32(units))})
	g.Must(err)
	_, err = g.Shop.Jobs.InsertMany(g.Ctx, make([]shop.InsertJobParams, jobs))
	g.Must(err)
	g.awaitNodes()

	var sold atomic.Int64
	var claimed sync.Map
	var faults sync.Map
	// Each round buys a unit, claims a job and raises a counter, on one node.
	round := func(n int64) error {
		store, strategy := shop.New(g.runner(n)), []sale.Strategy{sale.Strategies[1], sale.Strategies[2], sale.Strategies[4]}[n/3%3]
		err := store.Tx(g.Ctx, func(ctx context.Context, tx *shop.Tx) error { return strategy.Take(ctx, tx, key, 1) })
		if err == nil {
			sold.Add(1)
		} else if !errors.Is(err, sale.ErrSoldOut) {
			faults.Store(n, err)
		}
		taken, err := store.Jobs.ClaimReady(g.Ctx, 1)
		for _, job := range taken {
			if _, again := claimed.Swap(job.ID, true); again {
				err = fmt.Errorf("job %d was claimed twice", job.ID)
			}
		}
		if err != nil {
			faults.Store(-n, err)
		}
		return load.Increment(g.Ctx, g.runner(n), n)
	}
	told := new(load.Tally)
	told.During(g.env, round, func() {
		g.nodes[2].Kill()
		g.addresses[2].Point(g.nodes[1].Address())
	}, func() {})
	g.Log(told)

	for _, err := range faults.Range {
		g.Error(err)
	}
	g.Must(told.Check(load.Total(g.env)))
	require.Zero(g, told.Unknown.Load()+told.Failed.Load())
	require.EqualValues(g, units, sold.Load())
	require.Zero(g, g.Int("SELECT quantity FROM stocks"))
	for _, id := range harness.Column[int64](g.env, g.Other, "SELECT id FROM jobs") {
		_, wasClaimed := claimed.Load(id)
		require.True(g, wasClaimed, "job %d", id)
	}
}
