package suite

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
)

// In these tests account 1 is a room, and each audit row is a booking of it.

var (
	errFull         = errors.New("the room is full")
	snapshotTargets = alsoUnderSnapshotIsolation(harness.All)
	lockingTargets  = alsoUnderSnapshotIsolation(mysqlTargets)
)

// A bookingStep is a part of a booking, which runs in the transaction that its context carries.
type bookingStep func(ctx context.Context, e *env) error

func statement(query string, args ...any) bookingStep {
	return func(ctx context.Context, e *env) error {
		return errorOf(e.Runner.ExecContext(ctx, e.SQL(query), args...))
	}
}

func nothing(context.Context, *env) error          { return nil }
func getAnother(ctx context.Context, e *env) error { return errorOf(e.Lab.Accounts.Get(ctx, 2)) }

func putAnother(ctx context.Context, e *env) error {
	return errorOf(e.Lab.Accounts.Put(ctx, lab.InsertAccountParams{ID: 2}))
}

func getOrInsertAnother(ctx context.Context, e *env) error {
	_, _, err := e.Lab.Accounts.GetOrInsert(ctx, lab.InsertAccountParams{ID: 2})
	return err
}

func inLabTx(work func(ctx context.Context, tx *lab.Tx) error) bookingStep {
	return func(ctx context.Context, e *env) error { return e.Lab.Tx(ctx, work) }
}

var lockRoom = inLabTx(func(ctx context.Context, tx *lab.Tx) error { return errorOf(tx.Accounts.Lock(ctx, 1)) })

var roomLocks = map[string]bookingStep{
	"Lock":     lockRoom,
	"LockMany": inLabTx(func(ctx context.Context, tx *lab.Tx) error { return errorOf(tx.Accounts.LockMany(ctx, []int64{3, 1})) }),
	"variant":  inLabTx(func(ctx context.Context, tx *lab.Tx) error { return errorOf(tx.Queries.FindAccountForUpdate(ctx, 1)) }),
	"own SQL":  statement("SELECT * FROM accounts WHERE id = ? FOR UPDATE", 1),
	// Nothing shows that this one locks the same rows in the next attempt.
	"own SQL with a clock": statement("SELECT * FROM accounts WHERE id = 1 AND NOW() IS NOT NULL FOR UPDATE"),
}

var earlierReads = map[string]bookingStep{
	"Get": getAnother, "Put": putAnother, "GetOrInsert": getOrInsertAnother,
	"own SQL":     statement("SELECT count(*) FROM accounts"),
	"the catalog": statement("SELECT count(*) FROM information_schema.columns WHERE table_name = 'accounts'"),
}

// book runs the steps, and then books the room if it has a seat left.
func book(ctx context.Context, e *env, seats int, steps ...bookingStep) error {
	if err := inOrder(steps...)(ctx, e); err != nil {
		return err
	}
	var taken int
	if err := e.Runner.QueryRowContext(ctx, "SELECT count(*) FROM audits").Scan(&taken); err != nil {
		return err
	}
	if taken >= seats {
		return errFull
	}
	return e.Audit(ctx, e.Runner, rand.Text())
}

// rivalBooks returns a step that has another client book the room, the first time.
func rivalBooks() bookingStep {
	return firstTime(func(_ context.Context, e *env) error {
		return e.Hold("SELECT * FROM accounts WHERE id = 1 FOR UPDATE", "INSERT INTO audits (note) VALUES ('rival')").Commit()
	})
}

// firstTime returns a step that does nothing in later attempts.
func firstTime(step bookingStep) bookingStep {
	var first sync.Once
	return func(ctx context.Context, e *env) (err error) {
		first.Do(func() { err = step(ctx, e) })
		return err
	}
}

func requireOnlyTheRival(e *env, name string) {
	e.Helper()
	require.Equal(e, []string{"rival"}, e.Audits(), name)
	e.Exec(e.Other, "DELETE FROM audits")
}

func TestAReadUnderALockSeesWhatTheLastHolderWroteAfterAnyEarlierRead(t *testing.T) {
	harness.On(t, snapshotTargets, func(e *env) {
		e.Accounts(3)
		for readName, read := range earlierReads {
			for lockName, lock := range roomLocks {
				name, rival := readName+", then "+lockName, rivalBooks()
				n, err := attempts(e, func(ctx context.Context, _ *retry.Tx, _ int) error { return book(ctx, e, 1, read, rival, lock) })
				require.ErrorIs(e, err, errFull, name)
				require.LessOrEqual(e, n, 2, name)
				requireOnlyTheRival(e, name)
			}
		}
	})
}

func TestALimitUnderALockHoldsForManyCallers(t *testing.T) {
	harness.On(t, snapshotTargets, func(e *env) {
		e.Accounts(3)
		getRoom := func(ctx context.Context, e *env) error { return errorOf(e.Lab.Accounts.Get(ctx, 1)) }
		for name, lock := range roomLocks {
			allHaveRead := harness.NewBarrier(16)
			errs := harness.Together(16, func(int) error {
				wait := sync.OnceFunc(allHaveRead.Wait)
				return e.Runner.Do(e.Ctx, func(ctx context.Context, _ *retry.Tx) error {
					return book(ctx, e, 3, getRoom, func(context.Context, *env) error { wait(); return nil }, lock, statement(harness.Touch(1)))
				})
			})
			require.Equal(e, []int{3, 13}, []int{count(errs, nil), count(errs, errFull)}, "%s: %v", name, errs)
			e.Exec(e.Other, "DELETE FROM audits")
		}
	})
}

func TestACallerThatWaitsForItsFirstLockReadsOnceAndSeesTheHoldersWrite(t *testing.T) {
	harness.On(t, snapshotTargets, func(e *env) {
		e.Accounts(3)
		for name, lock := range roomLocks {
			rival := e.Hold("SELECT * FROM accounts WHERE id = 1 FOR UPDATE", "INSERT INTO audits (note) VALUES ('rival')")
			wait := harness.Go(func() error {
				return e.Runner.Do(e.Ctx, func(ctx context.Context, _ *retry.Tx) error { return book(ctx, e, 1, lock) }, retry.MaxAttempts(1))
			})
			e.AwaitWaiters(1)
			e.Must(rival.Commit())
			require.ErrorIs(e, wait(), errFull, name)
			requireOnlyTheRival(e, name)
		}
	})
}

func TestSqlocksOwnStatementsBeginNoSnapshot(t *testing.T) {
	harness.On(t, lockingTargets, func(e *env) {
		e.InstallAll()
		e.Accounts(3)
		for name, earlier := range map[string]bookingStep{
			"Put": putAnother,
			"Put of a new row": func(ctx context.Context, e *env) error {
				return errorOf(e.Lab.Accounts.Put(ctx, lab.InsertAccountParams{ID: 9}))
			},
			"LockName": inLabTx(func(ctx context.Context, tx *lab.Tx) error { return pessimistic.LockName(ctx, tx, "a") }),
			"a write":  statement(harness.Touch(2)),
		} {
			err := e.Runner.Do(e.Ctx, func(ctx context.Context, _ *retry.Tx) error {
				return book(ctx, e, 1, earlier, rivalBooks(), lockRoom)
			}, retry.MaxAttempts(1), retry.IdempotencyKey(name))
			require.ErrorIs(e, err, errFull, name)
			requireOnlyTheRival(e, name)
		}
	})
}

func TestASnapshotThatATriggerBeganCounts(t *testing.T) {
	harness.On(t, lockingTargets, func(e *env) {
		e.Accounts(3)
		e.Alter("CREATE TRIGGER counts BEFORE UPDATE ON accounts FOR EACH ROW BEGIN DECLARE n int; SELECT count(*) INTO n FROM audits; END")
		for name, write := range map[string]bookingStep{"Put": putAnother, "own SQL": statement(harness.Touch(2))} {
			rival := rivalBooks()
			require.ErrorIs(e, errorOf(attempts(e, func(ctx context.Context, _ *retry.Tx, _ int) error {
				return book(ctx, e, 1, write, rival, lockRoom)
			})), errFull, name)
			requireOnlyTheRival(e, name)
		}
	})
}

func TestALockThatASavepointMayHaveReleasedCountsAsNew(t *testing.T) {
	harness.On(t, lockingTargets, func(e *env) {
		e.Accounts(3)
		rival := rivalBooks()
		require.ErrorIs(e, errorOf(attempts(e, func(ctx context.Context, _ *retry.Tx, _ int) error {
			_ = e.Runner.Do(ctx, func(ctx context.Context, _ *retry.Tx) error { return errors.Join(lockRoom(ctx, e), errOwn) })
			return book(ctx, e, 1, getAnother, rival, lockRoom)
		})), errFull)
		requireOnlyTheRival(e, "")
	})
}

func TestAReadAfterAClaimSeesWhatTheRowsLastHolderWrote(t *testing.T) {
	harness.On(t, snapshotTargets, func(e *env) {
		e.Accounts(3)
		e.Exec(e.Other, "INSERT INTO tasks (id, queue, a, b) VALUES (1, '', 0, 0)")
		rival := rivalBooks()
		claim := inLabTx(func(ctx context.Context, tx *lab.Tx) error { return errorOf(tx.Tasks.ClaimAny(ctx, 1)) })
		require.ErrorIs(e, errorOf(attempts(e, func(ctx context.Context, _ *retry.Tx, _ int) error {
			return book(ctx, e, 1, getAnother, rival, claim)
		})), errFull)
		requireOnlyTheRival(e, "")
	})
}

func TestWhereNoAttemptCanFollowAReadFromAnOldSnapshotIsRefused(t *testing.T) {
	harness.On(t, lockingTargets, func(e *env) {
		e.Accounts(3)
		requireRefused := func(name string, err error) {
			require.ErrorContains(e, err, "take the locks before", name)
			require.NotErrorIs(e, err, sqlock.ErrConflict, name)
			requireOnlyTheRival(e, name)
		}
		joined := func(work func(ctx context.Context, own *sql.Tx) error) error {
			own := must(e.DB.BeginTx(e.Ctx, nil))(e)
			defer func() { e.Must(own.Commit()) }()
			ctx, _ := e.Runner.Join(e.Ctx, own)
			return work(ctx, own)
		}
		lockAnother := statement("SELECT * FROM accounts WHERE id = ? FOR UPDATE", 2)
		for name, lock := range roomLocks {
			requireRefused(name, e.Runner.Do(e.Ctx, func(ctx context.Context, _ *retry.Tx) error {
				return book(ctx, e, 1, getAnother, rivalBooks(), lock)
			}, retry.MaxAttempts(1)))

			for _, first := range []bookingStep{nothing, lockAnother} {
				requireRefused(name, joined(func(ctx context.Context, own *sql.Tx) error {
					readUnseen := func(context.Context, *env) error { return errorOf(own.Exec("SELECT * FROM accounts")) }
					return book(ctx, e, 1, first, readUnseen, rivalBooks(), lock)
				}))
			}

			// With no read before its locks, a joined transaction goes on.
			require.ErrorIs(e, joined(func(ctx context.Context, _ *sql.Tx) error {
				return book(ctx, e, 1, lockAnother, rivalBooks(), lock)
			}), errFull, name)
			requireOnlyTheRival(e, name)
		}
	})
}

func TestAtReadCommittedNoReadRestarts(t *testing.T) {
	harness.On(t, innoDBTargets, func(e *env) {
		e.Accounts(3)
		tryOnce := func(opts ...retry.Option) {
			require.ErrorIs(e, e.Runner.Do(e.Ctx, func(ctx context.Context, _ *retry.Tx) error {
				return book(ctx, e, 1, getAnother, rivalBooks(), lockRoom)
			}, append(opts, retry.MaxAttempts(1))...), errFull)
			requireOnlyTheRival(e, "")
		}
		tryOnce(retry.Isolation(sql.LevelReadCommitted))
		variable := map[sqlock.Dialect]string{sqlock.MySQL: "transaction_isolation", sqlock.MariaDB: "tx_isolation"}[e.Dialect]
		e.DB = e.Pool(e.Front.With(variable + "=%27READ-COMMITTED%27"))
		e.Use(retry.Config{})
		tryOnce()
	})
}

func TestProgramsThatRelyOnGapLocksStayRight(t *testing.T) {
	harness.On(t, lockingTargets, func(e *env) {
		e.Accounts(3)
		for _, after := range []bookingStep{nothing, getAnother} { // The second restarts each caller.
			allHaveRead := harness.NewBarrier(4)
			errs := harness.Together(4, func(i int) error {
				wait := sync.OnceFunc(allHaveRead.Wait)
				return e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error {
					var taken int
					err := getAnother(ctx, e)
					wait()
					err = errors.Join(err, tx.QueryRowContext(ctx, "SELECT count(*) FROM audits FOR UPDATE").Scan(&taken), after(ctx, e))
					if err == nil && taken > 0 {
						return errFull
					}
					return errors.Join(err, e.Audit(ctx, tx, fmt.Sprint(i)))
				})
			})
			require.Equal(e, []int{1, 3}, []int{count(errs, nil), count(errs, errFull)}, errs)
			e.Exec(e.Other, "DELETE FROM audits")
		}
	})
}

func TestModifyRefusesOnlyOnTheCurrentRow(t *testing.T) {
	harness.On(t, snapshotTargets, func(e *env) {
		e.Accounts(2)
		withdraw := func(a *lab.Account) error {
			if a.Balance--; a.Balance < 0 {
				return errOwn
			}
			return nil
		}
		for id, fill := range map[int64]string{
			1: "UPDATE accounts SET balance = 1, version = version + 1 WHERE id = 1",
			5: "INSERT INTO accounts (id, balance) VALUES (5, 1)",
		} {
			run := func(between string) error {
				return errorOf(attempts(e, func(ctx context.Context, _ *retry.Tx, attempt int) error {
					e.Must(getAnother(ctx, e))
					if attempt == 1 {
						e.Exec(e.Other, between)
					}
					return errorOf(e.Lab.Accounts.Modify(ctx, id, withdraw))
				}))
			}
			e.Must(run(fill))
			require.ErrorIs(e, run("SELECT 1"), errOwn)
		}
	})
}

func TestPutsInCallersTransactionsDoNotDeadlock(t *testing.T) {
	harness.On(t, lockingTargets, func(e *env) {
		e.Install()
		for round := range int64(3) {
			e.Must(errors.Join(harness.Together(12, func(i int) error {
				return e.Runner.Do(e.Ctx, func(ctx context.Context, _ *retry.Tx) error {
					// In each round, six callers race for one new key, and six have new keys in one gap.
					id := 100*round + int64(max(5, i))
					return errorOf(e.Lab.Accounts.Put(ctx, lab.InsertAccountParams{ID: id}, lab.AccountColumns.Owner.To("again")))
				}, retry.MaxAttempts(1), retry.IdempotencyKey(fmt.Sprint(round, i)))
			})...))
		}
		require.EqualValues(e, 21, e.Int("SELECT count(*) FROM accounts"))
	})
}
