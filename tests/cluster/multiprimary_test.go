//go:build cluster

package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/flashsale/sale"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/holder"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/load"
	"github.com/sqlock/sqlock/tests/proxy"
)

// multiPrimaryTests run on Galera, and on a group whose members are all primaries.
var multiPrimaryTests = []clusterTest{
	{"a failed certification is retried", aFailedCertificationIsRetried},
	{"an abort just before COMMIT is a conflict, and is retried", anAbortJustBeforeCommitIsRetried},
	{"a savepoint does not hide an abort", aSavepointDoesNotHideAnAbort},
	{"one holder of a name commits", oneHolderOfANameCommits},
	{"one holder of a row's lock commits", oneHolderOfARowsLockCommits},
	{"a lock that another node held first is taken again", aLockThatAnotherNodeHeldFirstIsTakenAgain},
	{"locks on one node cost each other no attempt", locksOnOneNodeCostEachOtherNoAttempt},
	{"without the ledger's table a lock is refused", withoutTheLedgersTableALockIsRefused},
	{"a key applies once", aKeyAppliesOnce},
	{"settling on another node shuts out a late commit", settlingShutsOutALateCommit},
	{"a stopped or killed holder is replaced on another node", aHolderIsReplacedOnAnotherNode},
	{"the totals and a lease hold when a node is killed", theTotalsAndALeaseHoldWhenANodeIsKilled}, // Last, for that reason.
}

func aFailedCertificationIsRetried(c *cluster) {
	errs, attempts := c.overlap(func(ctx context.Context, tx *lab.Tx) error {
		account, err := tx.Accounts.Lock(ctx, 1) // All three get it.
		if account.Balance++; err == nil {
			_, err = tx.Accounts.Update(ctx, account)
		}
		return err
	})
	c.Must(errors.Join(errs...))
	require.GreaterOrEqual(c, attempts, int64(5))
	require.EqualValues(c, 3, c.Int("SELECT balance FROM accounts WHERE id = 1"))
}

func anAbortJustBeforeCommitIsRetried(c *cluster) {
	// It has no ledger, which would settle the COMMIT even if its error were not understood.
	runner, remote := c.RunnerOn(c.pool(c.addresses[0]), retry.Config{}), open(c.env, c.nodes[1].Address())
	write := func(opts ...retry.Option) (attempts int, err error) {
		c.addresses[0].Set(proxy.Once(proxy.IsCommit, proxy.Delay, func() {
			c.Exec(remote, harness.Touch(1))
			c.awaitNodes() // To apply that write, our node must abort this transaction.
		}))
		err = runner.Do(c.Ctx, func(ctx context.Context, tx *retry.Tx) error {
			attempts++
			_, err := tx.ExecContext(ctx, "UPDATE accounts SET balance = balance + 100 WHERE id = 1")
			return err
		}, opts...)
		return attempts, err
	}
	_, err := write(retry.MaxAttempts(1))
	require.ErrorIs(c, err, sqlock.ErrConflict)
	require.NotErrorIs(c, err, sqlock.ErrCommitUnknown)
	require.ErrorContains(c, err, map[sqlock.Dialect]string{sqlock.MySQL: "Got error 149", sqlock.MariaDB: "Error 1213"}[c.Dialect])
	require.EqualValues(c, 1, load.Total(c.env))

	attempts, err := write()
	c.Must(err)
	require.Equal(c, 2, attempts)
	require.EqualValues(c, 102, load.Total(c.env))
}

// Unguarded, a group commits such a transaction on the other members, and not on its own.
func aSavepointDoesNotHideAnAbort(c *cluster) {
	remote, refused := open(c.env, c.nodes[1].Address()), errors.New("refused")
	inner := func(ctx context.Context, work func() error) error {
		return c.runners[0].Do(ctx, func(context.Context, *retry.Tx) error { return work() })
	}
	var want int64
	for when, finish := range map[string]func(ctx context.Context, tx *retry.Tx, abort func()) error{
		"before an inner Do": func(ctx context.Context, _ *retry.Tx, abort func()) error {
			abort()
			return inner(ctx, func() error { return nil })
		},
		"in an inner Do": func(ctx context.Context, _ *retry.Tx, abort func()) error {
			return inner(ctx, func() error { abort(); return nil })
		},
		"in an inner Do that fails": func(ctx context.Context, _ *retry.Tx, abort func()) error {
			_ = inner(ctx, func() error { abort(); return refused })
			return nil
		},
		"after a statement of an inner Do has failed": func(ctx context.Context, _ *retry.Tx, abort func()) error {
			_ = c.runners[0].Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
				_, err := tx.ExecContext(ctx, "INSERT INTO accounts (id) VALUES (1)")
				abort()
				return err
			})
			return nil
		},
		"before a hand-written savepoint": func(ctx context.Context, tx *retry.Tx, abort func()) error {
			abort()
			_, err := tx.ExecContext(ctx, "SAVEPOINT mine")
			return err
		},
	} {
		attempts := 0
		err := c.runners[0].Do(c.Ctx, func(ctx context.Context, tx *retry.Tx) error {
			attempts++
			if _, err := tx.ExecContext(ctx, "UPDATE accounts SET balance = balance + 100 WHERE id = 1"); err != nil {
				return err
			}
			return finish(ctx, tx, func() {
				if attempts == 1 {
					c.Exec(remote, harness.Touch(1))
					c.awaitNodes()
				}
			})
		})
		require.NoError(c, err, when)
		require.Equal(c, 2, attempts, when)
		want += 101
		for _, node := range c.nodes {
			require.Equal(c, []int64{want}, harness.Column[int64](c.env, open(c.env, node.Address()), "SELECT balance FROM accounts WHERE id = 1"), when)
		}
	}
}

func oneHolderOfANameCommits(c *cluster) {
	c.InstallAll()
	c.awaitNodes()
	var next atomic.Int64
	errs, _ := c.overlap(func(ctx context.Context, tx *lab.Tx) error {
		var rows int
		if err := pessimistic.LockName(ctx, tx, "at most one"); err != nil {
			return err
		}
		if err := tx.QueryRowContext(ctx, "SELECT count(*) FROM audits").Scan(&rows); err != nil || rows > 0 {
			return err
		}
		return c.Audit(ctx, tx, fmt.Sprint(next.Add(1)))
	})
	c.Must(errors.Join(errs...))
	require.Len(c, c.Audits(), 1)
}

func aKeyAppliesOnce(c *cluster) {
	var next atomic.Int64
	errs, _ := c.overlap(func(ctx context.Context, tx *lab.Tx) error {
		note := fmt.Sprint(next.Add(1))
		return errors.Join(c.Audit(ctx, tx, note), tx.SetReceipt([]byte(note)))
	}, retry.IdempotencyKey("charge"))
	require.Len(c, c.Audits(), 1)
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	require.Len(c, errs, 2)
	for _, err := range errs {
		var applied *sqlock.AlreadyAppliedError
		require.ErrorAs(c, err, &applied)
		require.Equal(c, c.Audits()[0], string(applied.Receipt))
	}
}

func settlingShutsOutALateCommit(c *cluster) {
	var struck atomic.Bool
	retried, address := make(chan struct{}), c.addresses[0]
	address.Set(&proxy.Rule{Hold: func() { <-retried }, Choose: func(sent []byte) proxy.Fault {
		if !proxy.IsCommit(sent) || struck.Swap(true) {
			return proxy.None
		}
		address.Point(c.nodes[1].Address())
		return proxy.DeliverLate
	}})
	// Each attempt writes a row of its own, so only the token can make them collide.
	attempt, firstSession := 0, int64(0)
	err := c.runners[0].Do(c.Ctx, func(ctx context.Context, tx *retry.Tx) error {
		if attempt++; attempt == 1 {
			firstSession = harness.Column[int64](c.env, tx, "SELECT CONNECTION_ID()")[0]
		}
		return c.Audit(ctx, tx, fmt.Sprint(attempt))
	})
	close(retried)
	c.Must(err)
	c.Await("the late COMMIT has been dealt with", func() bool {
		return c.Int("SELECT count(*) FROM information_schema.PROCESSLIST WHERE ID = ?", firstSession) == 0
	})
	require.Equal(c, []string{"2"}, c.Audits())
}

func aHolderIsReplacedOnAnotherNode(c *cluster) {
	holder.Check(c.env, holder.Setup{Holders: c.lagging(c.addresses[0]), Successors: c.runners[1], AcrossNodes: true})
}

func theTotalsAndALeaseHoldWhenANodeIsKilled(c *cluster) {
	const units, jobs = 200, 150
	product, err := c.Shop.Products.Insert(c.Ctx, shop.InsertProductParams{SKU: "ticket"})
	c.Must(err)
	key := shop.StockKey{ProductID: product.ID, Warehouse: "main"}
	_, err = c.Shop.Stocks.Insert(c.Ctx, shop.InsertStockParams{ProductID: product.ID, Warehouse: key.Warehouse, Quantity: new(int32(units))})
	c.Must(err)
	_, err = c.Shop.Jobs.InsertMany(c.Ctx, make([]shop.InsertJobParams, jobs))
	c.Must(err)
	c.awaitNodes()

	var sold atomic.Int64
	var claimed sync.Map
	var faults sync.Map
	// Each round buys a unit, claims a job and raises a counter, on one node.
	round := func(n int64) error {
		store, strategy := shop.New(c.runner(n)), []sale.Strategy{sale.Strategies[1], sale.Strategies[2], sale.Strategies[4]}[n/3%3]
		err := store.Tx(c.Ctx, func(ctx context.Context, tx *shop.Tx) error { return strategy.Take(ctx, tx, key, 1) })
		if err == nil {
			sold.Add(1)
		} else if !errors.Is(err, sale.ErrSoldOut) {
			faults.Store(n, err)
		}
		taken, err := store.Jobs.ClaimReady(c.Ctx, 1)
		for _, job := range taken {
			if _, again := claimed.Swap(job.ID, true); again {
				err = fmt.Errorf("job %d was claimed twice", job.ID)
			}
		}
		if err != nil {
			faults.Store(-n, err)
		}
		return load.Increment(c.Ctx, c.runner(n), n)
	}
	told, contest := new(load.Tally), load.Contend(c.env, c.runner)
	told.During(c.env, round, func() {
		c.nodes[2].Kill()
		c.addresses[2].Point(c.nodes[1].Address())
	}, func() {})
	c.Log(told)
	contest.Finish()

	for _, err := range faults.Range {
		c.Error(err)
	}
	c.Must(told.Check(load.Total(c.env)))
	require.Zero(c, told.Unknown.Load()+told.Failed.Load())
	require.EqualValues(c, units, sold.Load())
	require.Zero(c, c.Int("SELECT quantity FROM stocks"))
	for _, id := range harness.Column[int64](c.env, c.Other, "SELECT id FROM jobs") {
		_, wasClaimed := claimed.Load(id)
		require.True(c, wasClaimed, "job %d", id)
	}
}
