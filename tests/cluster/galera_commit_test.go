//go:build cluster

package cluster

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/proxy"
)

// nodeStatus works on a node that is outside its cluster too.
func nodeStatus(c *cluster, node *sql.DB, name string) (value string) {
	c.Must(node.QueryRowContext(c.Ctx, "SHOW STATUS LIKE '"+name+"'").Scan(&name, &value))
	return value
}

// A node sends four commits to its peers, and hears nothing back. An earlier remote write, to a row that they have only
// locked, then aborts them there. The node answers that they were deadlocked, and the peers commit them.
func aDeadlockErrorFromANodeThatWasCutOffProvesNothing(c *cluster) {
	const locked = 5
	own, peer := c.pool(c.addresses[2]), open(c.env, c.nodes[0].Address())
	blocker, err := own.Conn(c.Ctx)
	c.Must(err)
	defer blocker.Close()

	// The first node is a majority by itself.
	c.Exec(peer, "SET GLOBAL wsrep_provider_options = 'pc.weight=3'")
	defer c.Exec(peer, "SET GLOBAL wsrep_provider_options = 'pc.weight=1'")
	// By default a node sends only two messages before it has to hear from its peers.
	c.Exec(blocker, "SET GLOBAL wsrep_provider_options = 'evs.send_window=64;evs.user_send_window=32'")
	// The node applies the remote write only once it has the table.
	c.Exec(blocker, "LOCK TABLES audits READ")
	c.Must(c.Database.Run(c.Ctx, "BEGIN; INSERT INTO audits (note) VALUES ('remote');"+harness.Touch(locked)+"; COMMIT"))
	awaitSessions := func(n int64, condition string) {
		c.Await(condition, func() bool {
			return harness.Column[int64](c.env, own, "SELECT count(*) FROM information_schema.PROCESSLIST WHERE "+condition)[0] == n
		})
	}
	awaitSessions(1, "STATE LIKE '%metadata lock%'")

	deposit := func(id int) string {
		return fmt.Sprintf("UPDATE accounts SET balance = 100 + balance + 0 * (SELECT b FROM "+
			"(SELECT balance AS b FROM accounts WHERE id = %d LIMIT 1 LOCK IN SHARE MODE) AS l) WHERE id = %d", locked, id)
	}
	front := front(c.T, c.nodes[2].Address())
	newRunner := func(config retry.Config) *retry.Runner {
		config.MaxAttempts = patient.MaxAttempts
		return c.RunnerOn(c.pool(front), config)
	}
	transact := func(id int, config retry.Config, opts ...retry.Option) func() error {
		runner := newRunner(config)
		return func() error {
			return runner.Do(c.Ctx, func(ctx context.Context, tx *retry.Tx) error {
				_, err := tx.ExecContext(ctx, deposit(id))
				return err
			}, opts...)
		}
	}
	alone := newRunner(retry.Config{})
	calls := []func() error{
		transact(1, retry.Config{Ledger: true}),
		transact(2, retry.Config{}, retry.IdempotencyKey("deposit")),
		transact(3, retry.Config{}),
		func() error { _, err := alone.ExecContext(c.Ctx, deposit(4)); return err },
	}

	// The majority is paused once every call is about to commit.
	ready, paused := harness.NewBarrier(len(calls)+1), make(chan struct{})
	front.Set(&proxy.Rule{Hold: func() { ready.Wait(); <-paused }, Choose: func(sent []byte) proxy.Fault {
		if proxy.IsCommit(sent) || proxy.Has(deposit(4))(sent) {
			return proxy.Delay
		}
		return proxy.None
	}})
	var waits []func() error
	for _, call := range calls {
		waits = append(waits, harness.Go(call))
	}
	ready.Wait()
	front.Set(nil)
	resume := c.nodes[0].Pause()
	defer resume()
	close(paused)
	awaitSessions(int64(len(calls)), "(INFO = 'COMMIT' OR INFO LIKE 'UPDATE accounts%') AND TIME_MS > 200")
	front.Point(c.nodes[0].Address())
	c.Exec(blocker, "UNLOCK TABLES")
	c.Await("the node is outside its cluster", func() bool { return nodeStatus(c, own, "wsrep_cluster_status") != "Primary" })
	resume()

	for _, wait := range waits {
		_ = wait()
	}
	for _, node := range c.nodes {
		db := open(c.env, node.Address())
		db.SetMaxIdleConns(0)
		c.Await("the cluster is whole again", func() bool {
			return nodeStatus(c, db, "wsrep_local_state_comment") == "Synced" && nodeStatus(c, db, "wsrep_cluster_size") == "3"
		})
	}
	balances := harness.Column[int64](c.env, peer, "SELECT balance FROM accounts WHERE id < ? ORDER BY id", locked)
	for i, wait := range waits {
		if err := wait(); i < 2 || err == nil { // The first two have a token.
			c.Must(err)
			require.EqualValues(c, 100, balances[i])
		} else {
			require.ErrorIs(c, err, sqlock.ErrCommitUnknown)
			require.LessOrEqual(c, balances[i], int64(100))
		}
	}
}

func aStatementsErrorIsARefusalWhileTheClusterIsWhole(c *cluster) {
	c.LimitPool(1)
	const session = "SELECT CONCAT(CONNECTION_ID(), ' ', @@wsrep_sync_wait, ' ', @@in_transaction)"
	before := harness.Column[string](c.env, c.Runner, session)
	_, err := c.Runner.ExecContext(c.Ctx, "INSERT INTO accounts (id) VALUES (1)")
	require.ErrorIs(c, sqlock.Classify(err), sqlock.ErrExists)
	require.Equal(c, before, harness.Column[string](c.env, c.Runner, session))
}
