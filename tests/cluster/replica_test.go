//go:build cluster

package cluster

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/replica"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/proxy"
	"github.com/sqlock/sqlock/tests/servers"
)

func TestOnlyEventualReadsAnOldRowFromAReplicaThatIsHeldBack(t *testing.T) {
	onReplicas(t, harness.Plain, func(r *rig) {
		r.holdReplay()
		for range 1000 {
			balance, token := r.write()
			r.expect(replica.After(token), balance, false)
			r.expect(replica.Consistent(), balance, false)
		}
		r.awaitServed(replica.Eventual(), 0)
	})
}

func TestAHealthyReplicaServesMostReadsAfterAToken(t *testing.T) {
	onReplicas(t, harness.Plain, func(r *rig) {
		const rounds = 1000
		served := 0
		for i := range rounds {
			want, token := r.write()
			level := []sql.IsolationLevel{sql.LevelDefault, sql.LevelRepeatableRead}[i%2]
			balance, fromReplica := r.read(replica.After(token), retry.Isolation(level))
			if require.Equal(r, want, balance); fromReplica {
				served++
			}
		}
		r.Logf("the replica served %d of %d", served, rounds)
		require.GreaterOrEqual(r, served, rounds*9/10)
	})
}

func TestTheSnapshotIsTakenAfterTheWait(t *testing.T) {
	onReplicas(t, harness.Plain[:1], func(r *rig) {
		door := front(r.T, r.replica.Address())
		r.Use(retry.Config{NoPreparedStatements: true})
		r.use(open(r.env, door.Address()))
		resume := r.holdReplay()
		balance, token := r.write()
		// The replica catches up between the first question, which takes a snapshot, and the second.
		question, asked := []byte("pg_last_wal_replay_lsn"), 0
		door.Set(&proxy.Rule{Hold: func() { resume(); r.awaitReplica() }, Choose: func(sent []byte) proxy.Fault {
			if !bytes.Contains(sent, question) {
				return proxy.None
			}
			if asked++; asked == 2 {
				return proxy.Delay
			}
			return proxy.None
		}})
		r.awaitServed(replica.After(token), balance, retry.Isolation(sql.LevelRepeatableRead))
	})
}

func TestATokenThatCannotBeTrustedIsAnsweredByThePrimary(t *testing.T) {
	onReplicas(t, harness.Plain, func(r *rig) {
		// It has written less, so its position is one that our replica has passed.
		stranger := harness.StartServer(r.T, r.Dialect, servers.Logging[r.Dialect]...)
		r.Must(stranger.Run(r.Ctx, "CREATE DATABASE other"))
		db, err := r.Open(stranger.Server)
		r.Must(err)
		defer db.Close()
		other, err := replica.New(r.Ctx, r.RunnerOn(db, retry.Config{}))
		r.Must(err)
		foreign, err := other.Token(r.Ctx)
		r.Must(err)
		old, err := r.set.Token(r.Ctx)
		r.Must(err)

		r.holdReplay()
		balance, token := r.write()
		spliced := old[:strings.LastIndex(old, ".")] + token[strings.LastIndex(token, "."):]
		for _, bad := range []string{foreign, spliced, "", "0/0", "'); DROP TABLE accounts; --", "2" + token[1:], strings.Repeat(token, 10_000)} {
			r.expect(replica.After(bad), balance, false)
		}
		if _, err = r.Replicas(db); r.Postgres() {
			require.ErrorContains(r, err, "replica 1: it is not a physical standby")
		}
	})
}

func TestATokenWorksInAnotherProcess(t *testing.T) {
	onReplicas(t, harness.Plain, func(r *rig) {
		balance, token := r.write()
		r.Use(retry.Config{})
		r.use(open(r.env, r.replica.Address()))
		r.awaitServed(replica.After(token), balance)
	})
}

func TestAWriteOrALockInsideReadFailsClearly(t *testing.T) {
	onReplicas(t, harness.Plain, func(r *rig) {
		for _, consistency := range []replica.Consistency{replica.Eventual(), replica.Consistent()} {
			calls := 0
			err := r.set.Read(r.Ctx, consistency, func(ctx context.Context, _ *retry.Tx) error {
				calls++
				_, err := r.Lab.Accounts.AddBalance(ctx, 1, 1)
				return err
			})
			require.ErrorContains(r, err, "Read cannot write")
			require.Equal(r, 1, calls)
			err = r.set.Read(r.Ctx, consistency, func(ctx context.Context, tx *retry.Tx) error { return pessimistic.LockName(ctx, tx, "a") })
			require.ErrorContains(r, err, "needs a transaction that can write")
		}
		r.expect(replica.Consistent(), 0, false)
	})
}

func TestReadKeepsTheRunnersRules(t *testing.T) {
	onReplicas(t, harness.Plain, func(r *rig) {
		begunOn := 0
		r.Use(retry.Config{Ledger: true, Begin: func(ctx context.Context, tx *retry.Tx) (err error) {
			begunOn, err = port(ctx, r.env, tx)
			return err
		}})
		r.use(open(r.env, r.replica.Address()))
		r.awaitServed(replica.Eventual(), 0)
		require.Equal(r, r.replica.Port, begunOn)
		r.expect(replica.Eventual(), 0, !r.Postgres(), retry.Isolation(sql.LevelSerializable))

		r.Must(r.set.Read(r.Ctx, replica.Eventual(), func(ctx context.Context, _ *retry.Tx) error {
			require.ErrorContains(r, r.set.Read(ctx, replica.Consistent(), nothing), "only an Eventual Read can join")
			_, err := r.set.Token(ctx)
			require.ErrorContains(r, err, "call Token after Do")
			outside, err := port(retry.Detach(ctx), r.env, r.Runner)
			require.Equal(r, r.primary.Port, outside)
			return errors.Join(err, r.set.Read(ctx, replica.Eventual(), nothing))
		}))
		cancelled, cancel := context.WithCancel(r.Ctx)
		cancel()
		require.ErrorIs(r, r.set.Read(cancelled, replica.Eventual(), nothing), context.Canceled)
	})
}

func TestATokenCoversAnAsynchronousCommitAndASegmentSwitch(t *testing.T) {
	onReplicas(t, harness.Only(harness.Plain, sqlock.PostgreSQL), func(r *rig) {
		r.Use(retry.Config{Begin: func(ctx context.Context, tx *retry.Tx) error {
			_, err := tx.ExecContext(ctx, "SET LOCAL synchronous_commit = off")
			return err
		}})
		r.use(open(r.env, r.replica.Address()))
		for range 20 {
			balance, token := r.write()
			got, _ := r.read(replica.After(token))
			require.Equal(r, balance, got)
		}
		r.Exec(r.Other, "SELECT pg_switch_wal()")
		token, err := r.set.Token(r.Ctx)
		r.Must(err)
		r.awaitServed(replica.After(token), 20)
	})
}

func TestAnAccountWithoutPrivilegesCanUseTokens(t *testing.T) {
	onReplicas(t, harness.Plain, func(r *rig) {
		reach := plainAccount(r.env)
		r.awaitReplica()
		r.DB = reach(r.primary.Address())
		r.Use(retry.Config{})
		r.use(reach(r.replica.Address()))
		balance, token := r.write()
		r.awaitServed(replica.After(token), balance)
	})
}

func TestAServerWithoutPositionsIsNamedWithTheSetting(t *testing.T) {
	onReplicas(t, harness.Only(harness.Plain, sqlock.MySQL, sqlock.MariaDB), func(r *rig) {
		flag, setting := "--skip-log-bin", "log_bin"
		if r.Dialect == sqlock.MySQL {
			flag, setting = "--gtid-mode=OFF", "gtid_mode=ON"
		}
		db, err := harness.StartServer(r.T, r.Dialect, flag).Open()
		r.Must(err)
		defer db.Close()
		_, err = replica.New(r.Ctx, r.RunnerOn(db, retry.Config{}))
		require.ErrorContains(r, err, "the primary: it cannot give log positions; start it with "+setting)
		if _, err = r.Replicas(db); r.Dialect == sqlock.MySQL {
			require.ErrorContains(r, err, "replica 1: it cannot give log positions; start it with "+setting)
		}
	})
}
