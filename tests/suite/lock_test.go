package suite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/proxy"
)

func tryLock(e *env, id int64, opts ...pessimistic.Option) error {
	return e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error {
		return errorOf(tx.Accounts.Lock(ctx, id, append(opts, pessimistic.NoWait)...))
	})
}

func TestSharedLocksAdmitEachOtherButNoWriter(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		e.Must(e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error {
			must(tx.Accounts.Lock(ctx, 1, pessimistic.Shared))(e)
			e.Must(tryLock(e, 1, pessimistic.Shared))
			require.ErrorIs(e, tryLock(e, 1), sqlock.ErrLocked)
			must(tx.Accounts.Lock(ctx, 1, pessimistic.NoKey))(e)
			require.ErrorIs(e, tryLock(e, 1, pessimistic.Shared), sqlock.ErrLocked)
			return nil
		}))
	})
}

func TestANoKeyLockLetsChildRowsIn(t *testing.T) {
	harness.On(t, postgresTargets, func(e *env) {
		e.Alter("ALTER TABLE audits ADD FOREIGN KEY (account_id) REFERENCES accounts")
		e.Accounts(1)
		e.Must(e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error {
			must(tx.Accounts.Lock(ctx, 1, pessimistic.NoKey))(e)
			e.Exec(e.Other, "INSERT INTO audits VALUES ('child', 1)")
			require.ErrorIs(e, tryLock(e, 1, pessimistic.NoKey), sqlock.ErrLocked)
			return nil
		}))
	})
}

func checkOneAuditAfterALockTimeout(e *env, survivesInnerDo bool) {
	e.Accounts(1)
	holder := e.Hold(harness.Touch(1))
	n, err := attempts(e, func(ctx context.Context, tx *retry.Tx, attempt int) error {
		if attempt == 2 {
			e.Must(holder.Rollback())
		}
		e.Exec(tx, insertNote("A", attempt))
		_, _ = tx.ExecContext(ctx, harness.Touch(1))
		return nil
	}, retry.LockTimeout(50*time.Millisecond), retry.On(sqlock.ErrLocked))
	e.Must(err)
	require.Equal(e, 2, n)
	require.Equal(e, []string{"A2"}, e.Audits())

	e.Hold(harness.Touch(1))
	err = e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error {
		e.Must(e.Audit(ctx, tx, "B"))
		require.ErrorIs(e, e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
			return errorOf(tx.ExecContext(ctx, harness.Touch(1)))
		}, retry.LockTimeout(50*time.Millisecond)), sqlock.ErrLocked)
		_ = e.Audit(ctx, tx, "C")
		return nil
	})
	if survivesInnerDo {
		e.Must(err)
		require.Equal(e, []string{"A2", "B", "C"}, e.Audits())
	} else {
		require.ErrorIs(e, err, sqlock.ErrLocked)
		require.Equal(e, []string{"A2"}, e.Audits())
	}
}

func TestALockTimeoutLeavesOneAuditRow(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) { checkOneAuditAfterALockTimeout(e, true) })
}

func TestALockTimeoutThatRollsBackLeavesOneAuditRow(t *testing.T) {
	harness.OnOwnServers(t, harness.Only(harness.Plain, sqlock.MySQL, sqlock.MariaDB), []string{"--innodb-rollback-on-timeout=ON"},
		func(e *env) { checkOneAuditAfterALockTimeout(e, false) })
}

func TestLockingAbsentKeysAndInsertingThemEndsWithBoth(t *testing.T) {
	harness.Each(t, func(e *env) {
		bothHaveLocked := harness.NewBarrier(2)
		e.Must(errors.Join(harness.Together(2, func(i int) error {
			first := true
			return e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error {
				_, err := tx.Accounts.Lock(ctx, int64(8+i))
				if first {
					first = false
					bothHaveLocked.Wait()
				}
				if !errors.Is(err, sqlock.ErrNotFound) {
					return err
				}
				return errorOf(tx.Accounts.Insert(ctx, lab.InsertAccountParams{ID: int64(8 + i)}))
			})
		})...))
		require.Equal(e, []int{8, 9}, harness.Column[int](e, e.Other, "SELECT id FROM accounts ORDER BY id"))
	})
}

func ids(accounts []lab.Account) (list []int64) {
	for _, a := range accounts {
		list = append(list, a.ID)
	}
	return list
}

func TestLockManyReturnsRowsInTheCallersOrder(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(6)
		if e.SQLite() {
			e.Must(e.Lab.Accounts.DeleteByKey(e.Ctx, 6))
		} else {
			e.Hold(harness.Touch(6))
		}
		e.Must(e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error {
			require.Equal(e, []int64{5, 1, 4, 1, 2, 3}, ids(must(tx.Accounts.LockMany(ctx, []int64{5, 1, 4, 1, 2, 3}))(e)))
			require.True(e, e.AccountIsLocked(4))
			require.Equal(e, []int64{2, 1}, ids(must(tx.Accounts.LockMany(ctx, []int64{6, 2, 0, 1}, pessimistic.SkipLocked))(e)))
			require.ErrorIs(e, errorOf(tx.Accounts.LockMany(ctx, []int64{1, 0})), sqlock.ErrNotFound)
			require.ErrorContains(e, errorOf(tx.Accounts.LockMany(ctx, make([]int64, 5001))), "at most 5000 keys")

			must(tx.Rates.InsertMany(ctx, []lab.InsertRateParams{{Level: "1"}, {Level: "2.5"}}))(e)
			rates := must(tx.Rates.LockMany(ctx, []string{"2.5", "01"}))(e)
			require.Equal(e, []lab.Rate{{Level: "2.50"}, {Level: "1.00"}}, rates, "keys in another spelling")
			return nil
		}))
	})
}

func TestLockManyLocksInKeyOrderHoweverLongTheList(t *testing.T) {
	// The wrapped targets have the setting that writes values into the statement's text.
	harness.On(t, append(forVolume(t, harness.Plain), slices.DeleteFunc(slices.Clone(mysqlTargets), func(target harness.Target) bool { return !target.Wrapped })...), func(e *env) {
		const n = 5000
		e.Accounts(n)
		e.Exec(e.Other, "INSERT INTO documents (tenant, id) SELECT 1, id FROM accounts ORDER BY id DESC")
		keys, composite := make([]int64, n), make([]lab.DocumentKey, n)
		for i := range keys {
			keys[i], composite[i] = int64(n-i), lab.DocumentKey{Tenant: 1, ID: int64(n - i)}
		}
		for table, lockAll := range map[string]func(context.Context, *lab.Tx) error{
			"accounts":  func(ctx context.Context, tx *lab.Tx) error { return errorOf(tx.Accounts.LockMany(ctx, keys)) },
			"documents": func(ctx context.Context, tx *lab.Tx) error { return errorOf(tx.Documents.LockMany(ctx, composite)) },
		} {
			row := "SELECT * FROM " + table + " WHERE id = "
			holder := e.Hold(row + "2500 FOR UPDATE")
			wait := harness.Go(func() error { return e.Lab.Tx(e.Ctx, lockAll) })
			e.AwaitWaiters(1)
			require.Equal(e, []bool{true, false}, []bool{e.IsLocked(row + "2499"), e.IsLocked(row + "2501")}, table)
			e.Must(holder.Rollback())
			e.Must(wait())
		}
	})
}

func TestTransfersWithLockManyKeepTheSumAndNeverDeadlock(t *testing.T) {
	harness.On(t, forVolume(t, harness.Plain), func(e *env) {
		e.Accounts(10)
		e.Exec(e.Other, "UPDATE accounts SET balance = 1000")
		var transfers atomic.Int64
		e.Must(errors.Join(harness.Together(32, func(worker int) (err error) {
			random := rand.New(rand.NewPCG(1, uint64(worker)))
			for err == nil && transfers.Add(1) <= 2000 {
				pair, amount := random.Perm(10), random.Int64N(500)
				err = e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error {
					rows, err := tx.Accounts.LockMany(ctx, []int64{int64(pair[0] + 1), int64(pair[1] + 1)})
					if err != nil {
						return err
					}
					moved := min(amount, rows[0].Balance)
					rows[0].Balance, rows[1].Balance = rows[0].Balance-moved, rows[1].Balance+moved
					return errors.Join(errorOf(tx.Accounts.Update(ctx, rows[0])), errorOf(tx.Accounts.Update(ctx, rows[1])))
				}, retry.MaxAttempts(1)) // So a deadlock would show.
			}
			return err
		})...))
		require.Equal(e, []int64{10_000, 10 + 2*2000}, []int64{e.Int("SELECT sum(balance) FROM accounts"), e.Int("SELECT sum(version) FROM accounts")})
		require.GreaterOrEqual(e, slices.Min(harness.Column[int64](e, e.Other, "SELECT balance FROM accounts")), int64(0))
	})
}

func TestSkippingManyHeldRowsTakesAFixedNumberOfQueries(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		const n = 5000
		keys, rows := make([]string, n), make([]lab.InsertPhraseParams, n)
		for i := range keys {
			keys[i] = fmt.Sprint("key ", i)
			rows[i].ID = keys[i]
		}
		must(e.Lab.Phrases.InsertMany(e.Ctx, rows[1:]))(e)
		must(e.Lab.Phrases.Insert(e.Ctx, rows[0]))(e)
		holder := must(e.Other.BeginTx(e.Ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted}))(e)
		defer func() { e.Must(holder.Rollback()) }()
		e.Exec(holder, "UPDATE phrases SET body = 'held' WHERE id > 'key 0'")

		var queries atomic.Int64
		e.ThroughProxy(retry.Config{NoPreparedStatements: true}).Set(&proxy.Rule{Choose: func([]byte) proxy.Fault { queries.Add(1); return proxy.None }})
		e.Must(e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error {
			require.Equal(e, []lab.Phrase{{ID: keys[0]}}, must(tx.Phrases.LockMany(ctx, keys, pessimistic.SkipLocked))(e))
			return nil
		}))
		require.Less(e, queries.Load(), int64(100), "the proxy counts a long query in several pieces")
	})
}

func TestLockManyFindsARowUnderEachSpellingOfItsKey(t *testing.T) {
	harness.Each(t, func(e *env) {
		must(e.Lab.Rates.InsertMany(e.Ctx, []lab.InsertRateParams{{Level: "1.50", Label: "a"}, {Level: "2.00", Label: "b"}}))(e)
		e.Must(e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error {
			labels := ""
			for _, rate := range must(tx.Rates.LockMany(ctx, []string{"2", "1.5", "3", "1.50", "01.5", "2.0", "2"}, pessimistic.SkipLocked))(e) {
				labels += rate.Label
			}
			require.Equal(e, "baaabb", labels)
			require.ErrorIs(e, errorOf(tx.Rates.LockMany(ctx, []string{"2", "3"})), sqlock.ErrNotFound)
			return nil
		}))
	})
}
