package suite

// ProxySQL and Aurora do not run here. MySQL Router is in tests/cluster, and Vitess in tests/vitess.
// A real server is made to answer as each of them does.

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/replica"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/combined"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/lab/gen/untriggered"
	"github.com/sqlock/sqlock/tests/proxy"
)

var (
	plainMySQL = harness.Only(harness.Plain, sqlock.MySQL)

	asVitess = proxy.Replace("SELECT version()", "SELECT '-Vitess'")
	// It answers only this exact text, so the packet's length is matched too.
	asProxySQL = proxy.Replace("\x17\x00\x00\x00\x03SELECT CONNECTION_ID()", "\x17\x00\x00\x00\x03SELECT 4000000000")
)

// answeringAs puts a new pool and runner behind a proxy that has had the rule from the start.
func answeringAs(e *env, rule *proxy.Rule, config retry.Config) *proxy.Proxy {
	p := e.ThroughProxy(config)
	p.Set(rule)
	e.DB = e.Pool(e.At(p.Address()))
	e.Use(config)
	return p
}

func TestOnAnUnrecognizedServerATokenProvesNothing(t *testing.T) {
	harness.On(t, plainMySQL, func(e *env) {
		e.InstallAll()
		e.Accounts(1)
		p := answeringAs(e, asVitess, retry.Config{Ledger: true})
		must(e.Lab.Accounts.Modify(e.Ctx, 1, deposit(1)))(e)
		for _, fault := range []proxy.Fault{proxy.CutBefore, proxy.CutAfter} {
			p.Set(proxy.Once(proxy.IsCommit, fault, nil))
			require.ErrorIs(e, errorOf(e.Lab.Accounts.AddBalance(e.Ctx, 1, 1)), sqlock.ErrCommitUnknown)
		}
		for _, err := range []error{
			errorOf(e.Lab.Accounts.AddBalance(e.Ctx, 1, 1, retry.IdempotencyKey("k"))),
			underLease(e.Ctx, e, "job", func(context.Context) error { return nil }),
			e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error { return pessimistic.LockName(ctx, tx, "job") }),
		} {
			require.ErrorContains(e, err, `cannot be used on server "-Vitess"`)
		}
		require.EqualValues(e, 2, balanceOfFirst(e))
	})
}

func TestASessionIsKilledOnlyWhereItsIDIsProved(t *testing.T) {
	harness.On(t, plainMySQL, func(e *env) {
		e.Accounts(1)
		for rule, kills := range map[*proxy.Rule]bool{asVitess: false, asProxySQL: false, proxy.Replace("none", "none"): true} {
			var killed atomic.Bool
			answeringAs(e, &proxy.Rule{Choose: func(sent []byte) proxy.Fault {
				killed.CompareAndSwap(false, proxy.Has("KILL")(sent))
				return rule.Choose(sent)
			}}, retry.Config{})
			holder := e.Hold(harness.Touch(1))
			ctx, cancel := context.WithCancel(e.Ctx)
			wait := harness.Go(func() error { return errorOf(e.Lab.Accounts.AddBalance(ctx, 1, 1)) })
			e.AwaitWaiters(1)
			cancel()
			require.ErrorIs(e, wait(), context.Canceled)
			account(e, 1) // An orphan is ended before the next call.
			if kills {
				e.AwaitWaiters(0)
			}
			require.Equal(e, kills, killed.Load())
			e.Must(holder.Rollback())
			require.Zero(e, e.Int("SELECT balance FROM accounts FOR UPDATE"))
		}
	})
}

// refuseWith returns the address of a server that greets each client with an error.
func refuseWith(e *env, code uint16, refused func()) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(e)
	payload := append(binary.LittleEndian.AppendUint16([]byte{0xff}, code), "#HY000no server"...)
	done := harness.Go(func() error {
		for {
			client, err := listener.Accept()
			if err != nil {
				return err
			}
			refused()
			_, _ = client.Write(append([]byte{byte(len(payload)), 0, 0, 0}, payload...))
			_ = client.Close()
		}
	})
	e.Cleanup(func() { _, _ = listener.Close(), done() })
	return listener.Addr().String()
}

func TestARefusalDuringAFailoverIsRetried(t *testing.T) {
	harness.On(t, plainMySQL, func(e *env) {
		e.Accounts(1)
		p := e.ThroughProxy(retry.Config{})
		e.DB.SetMaxIdleConns(0)
		for i, code := range []uint16{3032, 2003, 9001} {
			p.Point(refuseWith(e, code, func() {}))
			_, err := e.Lab.Accounts.AddBalance(e.Ctx, 1, 1, retry.MaxAttempts(2))
			require.ErrorIs(e, err, sqlock.ErrUnavailable)
			require.ErrorContains(e, err, fmt.Sprint("Error ", code))

			p.Point(refuseWith(e, code, func() { p.Point(e.Address(e.Front)) }))
			require.EqualValues(e, i+1, must(e.Lab.Accounts.AddBalance(e.Ctx, 1, 1))(e))
		}
	})
}

func TestAServerWhoseInnoDBIsReadOnlyIsNoPrimary(t *testing.T) {
	harness.On(t, plainMySQL, func(e *env) {
		// The tests' server has no GTIDs, which a Set asks for.
		withGTIDs, asReader := proxy.Replace("@@gtid_mode", "'ON'"), proxy.Replace("@@innodb_read_only", "1")
		p := answeringAs(e, withGTIDs, retry.Config{MaxAttempts: 2})
		set := must(replica.New(e.Ctx, e.Runner))(e)
		read := func() error {
			return set.Read(e.Ctx, replica.Consistent(), func(context.Context, *retry.Tx) error { return nil })
		}
		e.Must(read())
		p.Set(&proxy.Rule{Choose: func(sent []byte) proxy.Fault { return max(withGTIDs.Choose(sent), asReader.Choose(sent)) }})
		require.ErrorIs(e, read(), sqlock.ErrUnavailable)
	})
}

func TestADatabaseThatIsReadOnlyByDefaultTakesNoWrite(t *testing.T) {
	harness.On(t, append(harness.Direct(harness.Only(harness.Plain, sqlock.PostgreSQL)), harness.WrappedPQ), func(e *env) {
		e.Accounts(1)
		e.Alter("ALTER DATABASE " + e.Database.Name + " SET default_transaction_read_only = on")
		e.DB = e.Pool(e.Front)
		e.Use(retry.Config{MaxAttempts: 2})
		for _, opts := range [][]retry.Option{nil, {retry.Isolation(snapshotLevels[1])}} {
			require.ErrorContains(e, e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error { return e.Audit(ctx, tx, "written") }, opts...), "read-only")
			require.ErrorContains(e, errorOf(e.Lab.Accounts.Modify(e.Ctx, 1, deposit(1), opts...)), "read-only")
		}
		require.Empty(e, e.Audits())
		require.Zero(e, account(e, 1).Balance)
	})
}

func TestWithoutTheWALFunctionsOnlyEventualReadsUseAReplica(t *testing.T) {
	harness.On(t, harness.Direct(pqTargets), func(e *env) {
		e.Alter(`DO $$ DECLARE f regprocedure; BEGIN
			FOR f IN SELECT oid FROM pg_proc WHERE proname LIKE 'pg\_%wal%' LOOP EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', f); END LOOP; END $$`)
		account := e.RowsOnlyAccount()
		runner := e.RunnerOn(e.Pool(account.With("application_name=primary")), retry.Config{})
		set := must(replica.New(e.Ctx, runner, e.Pool(account.With("application_name=replica"))))(e)
		answers := func(consistency replica.Consistency) (name string) {
			e.Must(set.Read(e.Ctx, consistency, func(ctx context.Context, tx *retry.Tx) error {
				return tx.QueryRowContext(ctx, "SHOW application_name").Scan(&name)
			}))
			return name
		}
		e.Await("the replica answers", func() bool { return answers(replica.Eventual()) == "replica" })
		require.Equal(e, "primary", answers(replica.After(must(set.Token(e.Ctx))(e))))
	})
}

func TestInstallAddsLeasesToTheFirstReleasesTablesIfItMay(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, harness.Direct(harness.Plain), func(e *env) {
		e.InstallAll()
		e.Exec(e.Other, "DROP TABLE sqlock_leases")
		owner := e.Runner
		e.Runner = e.RunnerOn(e.Pool(e.RowsOnlyAccount()), retry.Config{})
		hold := func() error {
			return underLease(e.Ctx, e, "job", func(ctx context.Context) error { return e.Audit(ctx, e.Runner, "held") })
		}
		e.Must(e.Runner.Install(e.Ctx))
		require.ErrorContains(e, hold(), "sqlock schema --engine")

		e.Must(owner.Install(e.Ctx))
		e.Must(e.Runner.Install(e.Ctx))
		e.Must(hold())
	})
}

func TestACancelledWaitIsEndedWithoutThePerformanceSchema(t *testing.T) {
	harness.OnOwnServers(t, plainMySQL, []string{"--performance-schema=OFF"}, func(e *env) {
		e.Accounts(1)
		key := []byte{0xff, 0xfe}
		e.Exec(e.Other, "INSERT INTO blobs (id, body) VALUES (?, ?)", key, key)
		e.Hold("SELECT * FROM blobs FOR UPDATE")
		ctx, cancel := context.WithTimeout(e.Ctx, time.Minute)
		wait := harness.Go(func() error {
			return e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
				e.Exec(tx, harness.Touch(1))
				return errorOf(tx.ExecContext(ctx, "UPDATE blobs SET body = ? WHERE id = ?", key, key))
			})
		})
		e.Await("it waits", func() bool {
			return e.Int("SELECT COUNT FROM information_schema.INNODB_METRICS WHERE NAME = 'lock_row_lock_current_waits'") == 1
		})
		cancel()
		require.ErrorIs(e, wait(), context.Canceled)
		e.Await("its locks are free", func() bool { return !e.AccountIsLocked(1) })
	})
}

// MySQL 9 cannot read information_schema.PROCESSLIST while any statement has binary values.
func TestACancelledWaitIsEndedOnAConnectionThatOpenedBesideBinaryValues(t *testing.T) {
	harness.On(t, harness.Direct(innoDBTargets), func(e *env) {
		e.Accounts(2)
		key := []byte{0xff, 0xfe}
		e.Exec(e.Other, "INSERT INTO blobs (id, body) VALUES (?, ?)", key, key)
		holder := e.Hold("SELECT * FROM blobs FOR UPDATE", harness.Touch(2))
		bystander := harness.Go(func() error {
			return errorOf(e.Other.ExecContext(e.Ctx, "UPDATE blobs SET body = ? WHERE id = ?", key, key))
		})
		e.AwaitWaiters(1)
		for _, unprepared := range []bool{false, true} {
			runner := e.RunnerOn(e.Pool(e.Front), retry.Config{NoPreparedStatements: unprepared})
			ctx, cancel := context.WithCancel(e.Ctx)
			wait := harness.Go(func() error {
				return runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
					e.Exec(tx, harness.Touch(1))
					return errorOf(tx.ExecContext(ctx, harness.Touch(2)))
				})
			})
			e.AwaitWaiters(2)
			cancel()
			require.ErrorIs(e, wait(), context.Canceled)
			e.Await("its locks are free", func() bool { return !e.AccountIsLocked(1) })
			e.AwaitWaiters(1)
		}
		e.Must(errors.Join(holder.Rollback(), bystander()))
	})
}

// Each of these finds its rows through a derived table.
func TestSafeUpdatesRefuseNoneOfSqlocksStatements(t *testing.T) {
	harness.On(t, alsoUnderSnapshotIsolation(innoDBTargets), func(e *env) {
		e.Install()
		e.Accounts(1)
		e.Exec(e.Other, "INSERT INTO tasks (id, queue, a, b) VALUES (1, 'q', 1, 2)")
		e.Exec(e.Other, "INSERT INTO sqlock_ledger VALUES ('old', '', NULL, '2001-01-01')")
		e.DB = e.Pool(e.Front.With("sql_safe_updates=1"))
		e.Use(retry.Config{})
		require.ErrorContains(e, errorOf(e.Runner.ExecContext(e.Ctx, "DELETE FROM audits")), "1175")

		require.EqualValues(e, 1, must(e.Runner.Prune(e.Ctx, time.Hour))(e))
		require.Len(e, must(e.Lab.Tasks.ClaimSwap(e.Ctx, 1, lab.ClaimSwapTaskParams{Queue: "q"}))(e), 1)
		e.Must(underLease(e.Ctx, e, "job", func(ctx context.Context) error { return e.Audit(ctx, e.Runner, "held") }))
		for range 2 {
			must(untriggered.New(e.Runner).Accounts.Modify(e.Ctx, 1, func(a *untriggered.Account) error { a.Balance++; return nil }))(e)
		}
		// A batch gives back the key of a call that fails.
		keys := combined.CombinedKeys{Accounts: []int64{1}}
		for i, err := range harness.Together(8, func(i int) error {
			return combined.New(e.Runner).CombinedTx(e.Ctx, keys, func(tx *combined.CombinedTx) error {
				return errors.Join(errorOf(tx.Accounts.AddBalance(1, 1)), []error{nil, errOwn}[i%2])
			}, retry.IdempotencyKey(fmt.Sprint(i)))
		}) {
			require.ErrorIs(e, err, []error{nil, errOwn}[i%2])
		}
		require.EqualValues(e, 6, balanceOfFirst(e))
	})
}
