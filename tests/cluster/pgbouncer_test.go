//go:build cluster

package cluster

import (
	"context"
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/replica"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/holder"
	"github.com/sqlock/sqlock/tests/load"
)

// The main suite runs through PgBouncer too: see the Makefile.

// askAsAnotherClient runs a query through the pooler, and prepares nothing itself.
func askAsAnotherClient(e *env, pooler scratch.Server, query string) []string {
	if e.Driver == "pgx" {
		pooler = pooler.With("default_query_exec_mode=exec")
	}
	return harness.Column[string](e, openServer(e, pooler), query)
}

func TestNothingLeaksToAnotherClientOfThePooler(t *testing.T) {
	harness.On(t, harness.PooledTargets, func(e *env) {
		e.Accounts(load.Accounts)
		e.InstallAll()
		// All clients share one session.
		pooler := harness.StartPgBouncer(e.T, e.Database.Server, 1)
		e.DB = openServer(e, pooler)
		e.Use(retry.Config{Ledger: true})
		told := new(load.Tally)
		told.Drive(load.Times(200), func(n int64) error { return load.Increment(e.Ctx, e.Runner, n) })
		require.Equal(e, "200 applied, 0 unknown, 0 failed", told.String())

		shared, err := e.Runner.PrepareContext(e.Ctx, "SELECT 1")
		e.Must(err)
		defer shared.Close()
		e.Must(e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error {
			if _, err := tx.PrepareContext(ctx, "SELECT 2"); err != nil { // It is left open.
				return err
			}
			return errors.Join(shared.QueryRowContext(ctx).Scan(new(int)), pessimistic.LockName(ctx, tx, "a"))
		}, retry.LockTimeout(time.Second)))

		const left = `SELECT name FROM pg_settings WHERE source = 'session' AND name NOT IN ('client_encoding', 'DateStyle', 'application_name')
			UNION ALL SELECT statement FROM pg_prepared_statements UNION ALL SELECT 'a lock' FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()`
		require.Empty(e, askAsAnotherClient(e, pooler, left))
		require.EqualValues(e, 200, load.Total(e))
	})
}

func TestAStoppedOrKilledHolderBehindThePoolerIsReplacedAndWritesNoMore(t *testing.T) {
	harness.On(t, harness.PooledTargets, func(e *env) {
		e.InstallAll()
		e.Accounts(holder.Accounts)
		holder.Check(e, holder.Setup{Holders: e.Front, Successors: e.Runner})
	})
}

func TestTokensWorkThroughPoolers(t *testing.T) {
	pairs, err := sharedPairs()
	require.NoError(t, err)
	harness.Across(t, harness.PooledTargets, func(t *testing.T, target harness.Target) {
		p := pairs[target.Dialect]
		target.Pooled = false
		r := newRig(harness.NewEnv(t, target, p.primary.Server), p)
		r.DB = openServer(r.env, harness.StartPgBouncer(t, r.Database.Server, 2))
		r.Use(retry.Config{})
		r.use(openServer(r.env, harness.StartPgBouncer(t, r.At(p.replica.Address()), 2)))
		balance, token := r.write()
		r.awaitServed(replica.After(token), balance, retry.Isolation(sql.LevelRepeatableRead))
	})
}

func TestACancelledAttemptLeavesNoStatementOnThePooler(t *testing.T) {
	harness.On(t, harness.PooledTargets, func(e *env) {
		pooler := harness.StartPgBouncer(e.T, e.Database.Server, 1)
		ctx, cancel := context.WithCancel(e.Ctx)
		defer cancel()
		err := e.RunnerOn(openServer(e, pooler), retry.Config{}).Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
			_, err := tx.PrepareContext(ctx, "SELECT 2")
			// The other client waits for the only session, which ROLLBACK gives up.
			cancel()
			require.Empty(e, askAsAnotherClient(e, pooler, "SELECT statement FROM pg_prepared_statements"))
			return err
		})
		require.ErrorIs(e, err, context.Canceled)
	})
}
