//go:build cluster

package cluster

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/lease"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/proxy"
	"github.com/sqlock/sqlock/tests/servers"
)

// A routed test reaches its database through a MySQL Router of its own.
type routed struct {
	*env
	front scratch.Server
}

func TestBehindMySQLRouter(t *testing.T) {
	program, err := servers.MySQLRouter.Get(t.Context())
	if err != nil {
		harness.Missing(t, err.Error())
	}
	server := harness.StartServer(t, sqlock.MySQL)
	run := func(name string, sharing bool, test func(routed)) {
		t.Run(name, func(t *testing.T) {
			e := harness.NewBreakableEnv(t, harness.Only(harness.Plain, sqlock.MySQL)[0], server.Server)
			router, err := server.StartRouter(e.Ctx, program, sharing)
			e.Must(err)
			harness.Remember(t, router)
			front, err := router.Using(e.Database.Name)
			e.Must(err)
			e.Accounts(8)
			test(routed{e, front})
		})
	}
	run("a cancelled call ends no other client's session", true, func(r routed) {
		aCancelledCallEndsNoOtherClientsSession(r, retry.Config{})
	})
	run("with no prepared statements, a router that does not show itself goes on sharing", true, func(r routed) {
		aCancelledCallEndsNoOtherClientsSession(r.hidden(), retry.Config{NoPreparedStatements: true})
	})
	run("a router that does not show itself keeps a marked session for us", true, aHiddenRouterKeepsAMarkedSession)
	run("without sharing, a cancelled call frees its locks", false, aCancelledCallFreesItsLocks)
	run("a savepoint that comes first in a transaction is kept", true, aFirstSavepointIsKept)
	run("racing statements get their own rows and settings", true, racingStatementsGetTheirOwnRowsAndSettings)
}

// cancelWhileWaiting cancels a call that waits for account 1, and returns once sqlock has had its chance to end the session.
func (r routed) cancelWhileWaiting(runner *retry.Runner) {
	r.Hold(harness.Touch(1))
	ctx, cancel := context.WithCancel(r.Ctx)
	wait := harness.Go(func() error {
		return runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
			_, err := tx.ExecContext(ctx, harness.Touch(1))
			return err
		})
	})
	r.AwaitWaiters(1)
	cancel()
	require.ErrorIs(r, wait(), context.Canceled)
	r.Exec(runner, "DO 0") // An orphan is ended before the next call.
}

func (r routed) kills() (n int64) {
	r.Must(r.Other.QueryRowContext(r.Ctx, "SHOW GLOBAL STATUS LIKE 'Com_kill'").Scan(new(string), &n))
	return n
}

func sessionOf(e *env, db harness.Querier) int64 {
	return harness.Column[int64](e, db, "SELECT CONNECTION_ID()")[0]
}

func aCancelledCallEndsNoOtherClientsSession(r routed, config retry.Config) {
	runner, strangers := r.RunnerOn(openServer(r.env, r.front), config), openServer(r.env, r.front)
	first, kills := sessionOf(r.env, runner), r.kills()

	// Other clients begin transactions, until one of them has the session that sqlock was told of.
	var bystander *sql.Tx
	for tries := 0; bystander == nil || sessionOf(r.env, bystander) != first; tries++ {
		require.Less(r, tries, 10, "sqlock keeps the router from sharing its session")
		var err error
		bystander, err = strangers.BeginTx(r.Ctx, nil)
		r.Must(err)
		defer bystander.Rollback() //nolint:errcheck // One of them commits.
	}
	r.Exec(bystander, harness.Touch(2))
	r.cancelWhileWaiting(runner)
	r.Must(bystander.Commit())
	require.Equal(r, kills, r.kills())
}

// hidden returns the test with a router that looks like any relay, as a pooler of another make may.
func (r routed) hidden() routed {
	relay := front(r.T, r.Address(r.front))
	relay.Set(&proxy.Rule{Choose: func(sent []byte) proxy.Fault {
		for _, name := range []string{"session_track_state_change", "session_track_transaction_info"} {
			proxy.Replace("@@global."+name, "@@"+name).Choose(sent)
		}
		return proxy.None
	}})
	return routed{r.env, r.At(relay.Address())}
}

func aHiddenRouterKeepsAMarkedSession(r routed) {
	r = r.hidden()
	runner := r.RunnerOn(openServer(r.env, r.front), retry.Config{})
	own := sessionOf(r.env, runner)
	strangers := openServer(r.env, r.front)
	for range 10 {
		bystander, err := strangers.BeginTx(r.Ctx, nil)
		r.Must(err)
		r.Cleanup(func() { r.Must(bystander.Commit()) })
		require.NotEqual(r, own, sessionOf(r.env, bystander))
	}
	r.cancelWhileWaiting(runner)
	r.Await("its own session is gone", func() bool {
		return r.Int("SELECT count(*) FROM information_schema.PROCESSLIST WHERE ID = ?", own) == 0
	})
}

func aCancelledCallFreesItsLocks(r routed) {
	r.cancelWhileWaiting(r.RunnerOn(openServer(r.env, r.front), retry.Config{}))
	r.AwaitWaiters(0)
}

// The router moves a transaction that has done nothing yet to another session, by beginning it again there.
func aFirstSavepointIsKept(r routed) {
	runner, strangers := r.RunnerOn(openServer(r.env, r.front), retry.Config{NoPreparedStatements: true}), openServer(r.env, r.front)
	r.Must(runner.Do(r.Ctx, func(ctx context.Context, _ *retry.Tx) error {
		return runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
			for range 10 {
				bystander, err := strangers.BeginTx(r.Ctx, nil)
				r.Must(err)
				r.Cleanup(func() { r.Must(bystander.Commit()) })
				sessionOf(r.env, bystander)
			}
			_, err := tx.ExecContext(ctx, harness.Touch(1))
			return err
		})
	}))
}

// Each caller has a pool and an account row of its own. Prepared statements keep a session from being shared, so some callers have none.
func racingStatementsGetTheirOwnRowsAndSettings(r routed) {
	const rounds = 10
	r.Install()
	tenant := r.NewTenant("one")
	tenant.Run("CREATE TABLE accounts LIKE " + r.Database.Name + ".accounts; INSERT INTO accounts (id) VALUES (7), (8)")
	unprepared, plain := r.front.With("interpolateParams=true"), retry.Config{NoPreparedStatements: true}
	asTenant := retry.Config{Begin: r.BeginAsTenant, Partition: harness.TenantOf, NoPreparedStatements: true}
	var runners []*retry.Runner
	for _, caller := range []struct {
		server scratch.Server
		config retry.Config
	}{
		{r.front, retry.Config{}}, {r.front, retry.Config{Ledger: true}}, {r.front, plain}, {unprepared, plain},
		{unprepared.With("autocommit=0"), plain}, {unprepared, retry.Config{}}, {unprepared, asTenant}, {r.front, asTenant},
	} {
		runners = append(runners, r.RunnerOn(openServer(r.env, caller.server), caller.config))
	}
	r.Must(errors.Join(harness.Together(len(runners), func(i int) (err error) {
		for round := 0; round < rounds && err == nil; round++ {
			if err = raceOnce(tenant.Ctx, runners[i], int64(i+1), int64(2*round)); err != nil {
				err = fmt.Errorf("caller %d: %w", i+1, err)
			}
		}
		return err
	})...))
	const totals = "SELECT balance FROM accounts WHERE balance <> 0 UNION ALL SELECT -balance FROM %s.accounts"
	require.Equal(r, []int64{20, 20, 20, 20, 20, 20, -20, -20}, harness.Column[int64](r.env, r.Other, fmt.Sprintf(totals, tenant.Name)))
}

// raceOnce adds 2 to an account, by calls of several kinds.
func raceOnce(ctx context.Context, runner *retry.Runner, id, before int64) error {
	accounts := lab.New(runner).Accounts
	added, addErr := accounts.AddBalance(ctx, id, 1)
	var own, usual int64
	const timeout = "SELECT @@innodb_lock_wait_timeout"
	err := errors.Join(addErr,
		lease.Hold(ctx, runner, fmt.Sprint(id), time.Hour, func(ctx context.Context, _ int64) error {
			_, err := accounts.Modify(ctx, id, func(account *lab.Account) error { account.Balance++; return nil })
			return err
		}),
		runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
			return tx.QueryRowContext(ctx, timeout).Scan(&own)
		}, retry.LockTimeout(time.Duration(id)*time.Second)),
		runner.QueryRowContext(ctx, timeout).Scan(&usual))
	account, getErr := accounts.Get(ctx, id)
	if err = errors.Join(err, getErr); err != nil {
		return err
	}
	if added != before+1 || account.ID != id || account.Balance != before+2 || own != id || usual != 50 {
		return fmt.Errorf("from %d, it added up to %d, read %+v, and had timeouts of %d and %d", before, added, account, own, usual)
	}
	return nil
}
