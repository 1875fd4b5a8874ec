package suite

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/combined"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/lab/gen/untriggered"
	"github.com/sqlock/sqlock/tests/proxy"
)

var snapshotLevels = []sql.IsolationLevel{sql.LevelRepeatableRead, sql.LevelSerializable}

// A joinedTx is a transaction of the caller's own, on either kind of pool.
type joinedTx struct {
	ctx      context.Context
	commit   func() error
	rollBack func()
}

func joinTransaction(ctx context.Context, e *env) joinedTx {
	if e.Native {
		tx := must(e.Twin(e.DB).Begin(e.Ctx))(e)
		ctx, _ = e.PGX.Join(ctx, tx)
		return joinedTx{ctx, func() error { return tx.Commit(e.Ctx) }, func() { _ = tx.Rollback(e.Ctx) }}
	}
	tx := must(e.DB.BeginTx(e.Ctx, nil))(e)
	ctx, _ = e.Runner.Join(ctx, tx)
	return joinedTx{ctx, tx.Commit, func() { _ = tx.Rollback() }}
}

// supersede gives a name to another holder, unknown to the one that has it. Only the database can then stop that one's writes.
func supersede(e *env, name string) {
	e.Helper()
	endTerm(e, name)
	must(tryLease(e, name))(e)
}

func balanceOfFirst(e *env) int64 { return e.Int("SELECT balance FROM accounts WHERE id = 1") }

// everyKindOfWrite returns calls that each add 1 to the first account.
func everyKindOfWrite(e *env) map[string]func(ctx context.Context) error {
	touch := func(ctx context.Context) error { return errorOf(e.Runner.ExecContext(ctx, harness.Touch(1))) }
	do := func(fn func(context.Context) error, opts ...retry.Option) func(context.Context) error {
		return func(ctx context.Context) error {
			return e.Runner.Do(ctx, func(ctx context.Context, _ *retry.Tx) error { return fn(ctx) }, opts...)
		}
	}
	keys := 0
	writes := map[string]func(context.Context) error{
		"a statement": touch,
		"Do":          do(touch),
		"an inner Do": do(do(touch)),
		"Detach":      func(ctx context.Context) error { return do(touch)(retry.Detach(ctx)) },
		"a prepared statement": func(ctx context.Context) error {
			stmt := must(e.Runner.PrepareContext(e.Ctx, harness.Touch(1)))(e)
			defer stmt.Close()
			return errorOf(stmt.ExecContext(ctx))
		},
		"a statement in a transaction that began without the lease": func(ctx context.Context) error {
			return e.Runner.Do(e.Ctx, func(_ context.Context, tx *retry.Tx) error { return errorOf(tx.ExecContext(ctx, harness.Touch(1))) })
		},
		"a hook": func(ctx context.Context) (err error) {
			return errors.Join(e.Runner.Do(ctx, func(_ context.Context, tx *retry.Tx) error {
				tx.AfterCommit(func(ctx context.Context) { err = touch(ctx) })
				return nil
			}, retry.ReadOnly()), err)
		},
		"Join": func(ctx context.Context) error {
			tx := joinTransaction(ctx, e)
			defer tx.rollBack()
			return errors.Join(touch(tx.ctx), tx.commit())
		},
		"another pool": func(ctx context.Context) error {
			return errorOf(lab.New(e.RunnerOn(e.Other, retry.Config{})).Accounts.AddBalance(ctx, 1, 1))
		},
		"Modify": func(ctx context.Context) error { return errorOf(e.Lab.Accounts.Modify(ctx, 1, deposit(1))) },
		"a shortcut": func(ctx context.Context) error {
			return errorOf(untriggered.New(e.Runner).Accounts.AddBalance(ctx, 1, 1))
		},
		"CombinedTx": func(ctx context.Context) error {
			return combined.New(e.Runner).CombinedTx(ctx, combined.CombinedKeys{Accounts: []int64{1}}, func(tx *combined.CombinedTx) error {
				return errorOf(tx.Accounts.AddBalance(1, 1))
			})
		},
		"Once": func(ctx context.Context) error {
			keys++
			_, _, err := retry.Once(ctx, e.Runner, fmt.Sprint(keys), nil, func(ctx context.Context, _ *retry.Tx) (int, error) { return 0, touch(ctx) })
			return err
		},
	}
	for _, level := range snapshotLevels {
		writes[level.String()] = do(touch, retry.Isolation(level))
	}
	if e.Postgres() {
		writes["RETURNING"] = func(ctx context.Context) error {
			return e.Runner.QueryRowContext(ctx, harness.Touch(1)+" RETURNING id").Scan(new(int))
		}
	}
	if e.Native {
		writes["a row of pgx"] = func(ctx context.Context) error {
			return e.PGX.QueryRow(ctx, harness.Touch(1)+" RETURNING id").Scan(new(int))
		}
		writes["a batch of pgx"] = func(ctx context.Context) error {
			batch := new(pgx.Batch)
			batch.Queue(harness.Touch(1))
			return e.PGX.SendBatch(ctx, batch).Close()
		}
	}
	return writes
}

func TestEveryKindOfWriteIsFenced(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Install()
		e.Accounts(1)
		for name, write := range everyKindOfWrite(e) {
			before := balanceOfFirst(e)
			err := underLease(e.Ctx, e, name, func(ctx context.Context) error {
				// It is the outer of two leases that ends.
				return underLease(ctx, e, "inner", func(ctx context.Context) error {
					require.NoError(e, write(ctx), name)
					supersede(e, name)
					require.ErrorIs(e, write(ctx), sqlock.ErrLeaseLost, name)
					require.Equal(e, sqlock.ErrLeaseLost, context.Cause(ctx), name)
					return nil
				})
			})
			require.ErrorIs(e, err, sqlock.ErrLeaseLost, name)
			require.Equal(e, before+1, balanceOfFirst(e), name)
		}
	})
}

func TestATransactionThatIsOpenWhenTheNameChangesHandsDoesNotCommit(t *testing.T) {
	harness.On(t, alsoUnderSnapshotIsolation(harness.Plain), func(e *env) {
		e.Install()
		for _, level := range append(snapshotLevels, sql.LevelReadCommitted) {
			_ = underLease(e.Ctx, e, "job", func(ctx context.Context) error {
				runs := 0
				err := e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
					runs++
					defer supersede(e, "job")
					return errors.Join(errorOf(tx.ExecContext(ctx, "SELECT count(*) FROM accounts")), e.Audit(ctx, tx, "late"))
				}, retry.Isolation(level))
				require.ErrorIs(e, err, sqlock.ErrLeaseLost, level)
				require.Equal(e, 1, runs, level)
				return nil
			})
		}
		require.Empty(e, e.Audits())
	})
}

func TestANameKeepsItsHolderUntilAFencedTransactionEnds(t *testing.T) {
	harness.On(t, harness.Direct(harness.Plain), func(e *env) {
		e.Install()
		p, commit := e.ThroughProxy(retry.Config{}), harness.NewGate()
		e.Must(underLease(e.Ctx, e, "job", func(ctx context.Context) error {
			p.Set(proxy.Once(proxy.IsCommit, proxy.Delay, commit.Pass))
			wait := harness.Go(func() error { return e.Audit(ctx, e.Runner, "in time") })
			<-commit.Reached
			endTerm(e, "job")
			_, err := tryLease(e, "job")
			commit.Open()
			require.ErrorIs(e, err, sqlock.ErrLocked)
			e.Must(wait())
			return errorOf(tryLease(e, "job"))
		}))
		require.Equal(e, []string{"in time"}, e.Audits())
	})
}

func TestReadsAndSettlingAreNotFenced(t *testing.T) {
	harness.On(t, harness.Direct(harness.Plain), func(e *env) {
		e.Install()
		e.Accounts(1)
		p := e.ThroughProxy(retry.Config{Ledger: true})
		_ = underLease(e.Ctx, e, "job", func(ctx context.Context) error {
			// The name changes hands after the commit, and before the first question about it.
			committed := false
			p.Set(&proxy.Rule{Hold: func() { supersede(e, "job") }, Choose: func(sent []byte) proxy.Fault {
				switch {
				case !committed && proxy.IsCommit(sent):
					committed = true
					return proxy.CutAfter
				case committed && proxy.IsBegin(sent):
					p.Set(nil)
					return proxy.Delay
				}
				return proxy.None
			}})
			e.Must(errorOf(e.Lab.Accounts.AddBalance(ctx, 1, 1)))
			require.EqualValues(e, 2, e.Int("SELECT max(token) FROM sqlock_leases"))
			require.EqualValues(e, 1, must(e.Lab.Accounts.Get(ctx, 1))(e).Balance)
			e.Must(e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error { return errorOf(tx.ExecContext(ctx, "SELECT 1")) }, retry.ReadOnly()))
			return nil
		})
	})
}

func TestAnUnknownCommitOutranksALostLease(t *testing.T) {
	harness.On(t, harness.Direct(harness.Plain), func(e *env) {
		e.Install()
		p := e.ThroughProxy(retry.Config{})
		err := underLease(e.Ctx, e, "job", func(ctx context.Context) error {
			p.Set(proxy.Once(proxy.IsCommit, proxy.CutAfter, nil))
			unknown := e.Audit(ctx, e.Runner, "applied")
			supersede(e, "job")
			require.ErrorIs(e, e.Audit(ctx, e.Runner, "late"), sqlock.ErrLeaseLost)
			return unknown
		})
		require.ErrorIs(e, err, sqlock.ErrCommitUnknown)
		require.NotErrorIs(e, err, sqlock.ErrLeaseLost)
	})
}

func TestAWriteThatCannotBeFencedIsRefused(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Install()
		e.Must(underLease(e.Ctx, e, "job", func(ctx context.Context) error {
			const insert = "INSERT INTO audits VALUES ('escaped')"
			scripts := []string{"TRUNCATE audits", "CALL p()", insert + "; COMMIT", "IF 1 THEN " + insert + "; COMMIT; END IF", "EXECUTE IMMEDIATE 'COMMIT'"}
			if e.SQLite() {
				scripts = []string{"DROP TABLE audits", insert + "; COMMIT", "BEGIN; " + insert + "; END"}
			}
			if e.Postgres() {
				scripts = []string{"BEGIN; " + insert + "; END", "BEGIN; DO $$ BEGIN " + insert + "; END $$; COMMIT"}
				must(e.Runner.ExecContext(ctx, "SELECT 1; DO $x$ BEGIN PERFORM 1; END; $x$"))(e)
			}
			for _, script := range scripts {
				require.ErrorContains(e, errorOf(e.Runner.ExecContext(ctx, script)), "sqlock: ", script)
			}
			require.Empty(e, e.Audits())
			tx := joinTransaction(e.Ctx, e)
			defer tx.rollBack()
			require.ErrorContains(e, e.Runner.Do(tx.ctx, func(_ context.Context, tx *retry.Tx) error { return e.Audit(ctx, tx, "unfenced") }), "joined without the lease")
			return nil
		}))
	})
}

func TestALeaseFencesTenantsAndNoOtherDatabase(t *testing.T) {
	harness.On(t, harness.Direct(harness.Plain), func(e *env) {
		e.Install()
		tenant := e.NewTenant("one")
		tenant.Run("CREATE TABLE audits (note text)")
		elsewhere := harness.NewEnv(e.T, e.Target, harness.Server(e.T, e.Dialect))
		if !e.Postgres() { // There, only its rights keep a connection from another database.
			elsewhere.Runner = e.RunnerOn(elsewhere.Pool(elsewhere.RowsOnlyAccount()), retry.Config{})
		}
		e.Use(retry.Config{Begin: e.BeginAsTenant, Partition: harness.TenantOf})
		write := func(ctx context.Context) error {
			return e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error { return e.Audit(ctx, tx, "tenant") })
		}
		for i := range 2 { // The second finds connections that are still in the tenant's database.
			_ = underLease(tenant.Ctx, e, "job", func(ctx context.Context) error {
				e.Must(write(ctx))
				supersede(e, "job")
				e.Must(elsewhere.Audit(ctx, elsewhere.Runner, fmt.Sprint(i)))
				require.ErrorIs(e, write(ctx), sqlock.ErrLeaseLost)
				return nil
			})
		}
		require.EqualValues(e, 2, e.Int("SELECT count(*) FROM "+tenant.Name+".audits"))
	})
}

func TestARunnerThatBeginMovesToTheLeasesDatabaseIsFenced(t *testing.T) {
	harness.On(t, innoDBTargets, func(e *env) {
		e.Install()
		withNoDatabase := e.Pool(harness.Server(e.T, e.Dialect))
		defer withNoDatabase.SetMaxIdleConns(0)
		visitor := e.RunnerOn(withNoDatabase, retry.Config{Begin: func(ctx context.Context, tx *retry.Tx) error {
			return errorOf(tx.ExecContext(ctx, e.SwitchTo(e.Database.Name)))
		}})
		_ = underLease(e.Ctx, e, "job", func(ctx context.Context) error {
			supersede(e, "job")
			require.ErrorIs(e, visitor.Do(ctx, func(ctx context.Context, tx *retry.Tx) error { return e.Audit(ctx, tx, "late") }), sqlock.ErrLeaseLost)
			return nil
		})
	})
}

func TestARunnerThatStartsElsewhereAndCanReachTheLeasesDatabaseIsFenced(t *testing.T) {
	harness.On(t, harness.Direct(harness.Plain), func(e *env) {
		e.Install()
		tenant, home := e.NewTenant("one"), e.Pick("public", e.Database.Name)
		tenant.Run("CREATE TABLE sqlock_leases (LIKE " + home + ".sqlock_leases)")
		starts := []scratch.Server{e.Front.With("search_path=" + tenant.Name), e.Front.With("search_path=nowhere")}
		if !e.Postgres() {
			starts = []scratch.Server{must(e.Front.Using(tenant.Name))(e), must(e.Front.Using(""))(e)}
		}
		for i, start := range starts {
			visitor := e.RunnerOn(e.Pool(start), retry.Config{})
			insert := fmt.Sprintf("INSERT INTO %s.audits (note) VALUES ('%d')", home, i)
			_ = underLease(e.Ctx, e, "job", func(ctx context.Context) error {
				must(visitor.ExecContext(ctx, insert))(e)
				e.Exec(e.Other, "DELETE FROM audits")
				supersede(e, "job")
				require.ErrorIs(e, errorOf(visitor.ExecContext(ctx, insert)), sqlock.ErrLeaseLost)
				return nil
			})
		}
		require.Empty(e, e.Audits())
	})
}

func TestARunnerThatCanWriteTheLeasesDatabaseAndNotReadTheLeaseIsRefused(t *testing.T) {
	harness.On(t, harness.Direct(harness.Plain), func(e *env) {
		e.Install()
		user, password, home := e.Database.Name+"_visitor", rand.Text(), e.Pick("public", e.Database.Name)
		e.Alter(fmt.Sprintf(e.Pick("CREATE USER %[1]s PASSWORD '%[2]s'", "CREATE USER %[1]s IDENTIFIED BY '%[2]s'")+
			"; GRANT INSERT ON audits TO %[1]s", user, password))
		e.Cleanup(func() { e.Exec(e.Other, e.Pick("DROP OWNED BY "+user+"; ", "")+"DROP USER "+user) })
		start := e.At(e.Address(e.Front))
		if !e.Postgres() {
			start = must(start.Using(""))(e)
		}
		start.DSN = e.Pick("postgres://", "") + user + ":" + password + start.DSN[strings.LastIndex(start.DSN, "@"):]
		visitor := e.RunnerOn(e.Pool(start), retry.Config{})
		e.Must(underLease(e.Ctx, e, "job", func(ctx context.Context) error {
			_, err := visitor.ExecContext(ctx, "INSERT INTO "+home+".audits (note) VALUES ('unfenced')")
			require.ErrorContains(e, err, "grant it SELECT and UPDATE on sqlock_leases")
			return nil
		}))
		require.Empty(e, e.Audits())
	})
}

func TestASessionThatWasLeftInATenantsSchemaSeesTheSameLeases(t *testing.T) {
	harness.On(t, harness.Direct(pqTargets), func(e *env) {
		e.Install()
		tenant := e.NewTenant("one")
		tenant.Run("CREATE TABLE sqlock_leases (LIKE public.sqlock_leases INCLUDING ALL)")
		e.LimitPool(1)
		e.Exec(e.DB, e.SwitchTo(tenant.Name))
		defer e.DB.SetMaxIdleConns(0)
		e.Must(underLease(e.Ctx, e, "job", func(context.Context) error {
			require.ErrorIs(e, errorOf(tryLease(e, "job")), sqlock.ErrLocked)
			return nil
		}))
		require.Equal(e, []string{tenant.Name}, harness.Column[string](e, e.DB, "SHOW search_path"))
	})
}
