package suite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/lab/gen/live"
)

// meanwhile returns a function that has another client run statements in one transaction, the first time. It returns when they
// have committed or are waiting for a lock. The second function waits for the commit.
func meanwhile(e *env, statements ...string) (run, await func()) {
	var done atomic.Bool
	var wait func() error
	run = sync.OnceFunc(func() {
		tx := e.Hold()
		wait = harness.Go(func() (err error) {
			defer done.Store(true)
			for _, statement := range statements {
				err = errors.Join(err, errorOf(tx.Exec(statement)))
			}
			return errors.Join(err, tx.Commit())
		})
		e.Await("the other writer has committed, or waits", func() bool { return done.Load() || e.Waiters() > 0 })
	})
	return run, func() { e.Must(wait()) }
}

func TestModifyKeepsAChangeThatLeftTheVersionAlone(t *testing.T) {
	onLiveTables(t, snapshotTargets, func(e *env, s *live.Store) {
		e.Exec(e.Other, "INSERT INTO accounts (id, balance) VALUES (1, 100)")
		for name, modify := range map[string]func(ctx context.Context, between func()) error{
			"accounts SET balance = balance": func(ctx context.Context, between func()) error {
				return errorOf(e.Lab.Accounts.Modify(ctx, 1, func(a *lab.Account) error { between(); a.Balance -= 10; return nil }))
			},
			"marks SET hits = hits": func(ctx context.Context, between func()) error {
				return errorOf(s.Marks.Modify(ctx, 1, func(m *live.Mark) error { between(); m.Hits -= 10; return nil }))
			},
		} {
			for _, inTx := range []bool{false, false, true} { // The second call knows that there are no triggers.
				deposit, await := meanwhile(e, "UPDATE "+name+" + 50")
				if inTx {
					e.Must(s.Tx(e.Ctx, func(ctx context.Context, _ *live.Tx) error { return modify(ctx, deposit) }))
				} else {
					e.Must(modify(e.Ctx, deposit))
				}
				await()
			}
		}
		require.Equal(e, "220 220", stored(e, "balance, ' ', hits", "accounts, marks"))
	})
}

func TestModifyDoesNotWriteOverARowThatReplacedItsOwn(t *testing.T) {
	harness.Each(t, func(e *env) {
		for range 2 { // The second call knows that there are no triggers.
			e.Exec(e.Other, "DELETE FROM accounts")
			e.Exec(e.Other, "INSERT INTO accounts (id, balance) VALUES (1, 100)")
			replace, await := meanwhile(e, "DELETE FROM accounts", "INSERT INTO accounts (id, balance) VALUES (1, 5)")
			must(e.Lab.Accounts.Modify(e.Ctx, 1, func(a *lab.Account) error { replace(); a.Balance++; return nil }))(e)
			await()
			require.Contains(e, []int64{5, 6}, e.Int("SELECT balance FROM accounts"))
		}
	})
}

func TestAValueStoredAfterAGetIsCheckedAgainstThatRead(t *testing.T) {
	harness.On(t, snapshotTargets, func(e *env) {
		e.Accounts(1)
		balance := lab.AccountColumns.Balance
		patch := func(ctx context.Context, to int64) error {
			return errorOf(e.Lab.Accounts.Patch(ctx, 1, balance.To(to)))
		}
		for name, write := range map[string]func(ctx context.Context, to int64) error{
			"Patch": patch,
			"PatchMany": func(ctx context.Context, to int64) error {
				return errorOf(e.Lab.Accounts.PatchMany(ctx, []int64{1}, balance.To(to)))
			},
			"Put": func(ctx context.Context, to int64) error {
				return errorOf(e.Lab.Accounts.Put(ctx, lab.InsertAccountParams{ID: 1}, balance.To(to)))
			},
			"after an Add": func(ctx context.Context, to int64) error {
				return errors.Join(errorOf(e.Lab.Accounts.AddBalance(ctx, 1, 0)), patch(ctx, to))
			},
			"after a Modify": func(ctx context.Context, to int64) error {
				if _, err := e.Lab.Accounts.Modify(ctx, 1, func(a *lab.Account) error { a.Owner += "x"; return nil }); err != nil {
					return err
				}
				return patch(ctx, to)
			},
			"after its own SQL": func(ctx context.Context, to int64) error {
				return errors.Join(statement("UPDATE accounts SET owner = 'own', version = version + 1")(ctx, e), patch(ctx, to))
			},
			"after its own SQL that leaves the version": func(ctx context.Context, to int64) error {
				return errors.Join(statement("UPDATE accounts SET owner = CONCAT(owner, 'x')")(ctx, e), patch(ctx, to))
			},
			"after SQL and an Add": func(ctx context.Context, to int64) error {
				own := inOrder(openTicket, statement("UPDATE accounts SET version = version + 1"))(ctx, e)
				return errors.Join(own, errorOf(e.Lab.Accounts.AddBalance(ctx, 1, 0)), patch(ctx, to))
			},
			"after a Patch": func(ctx context.Context, to int64) error {
				return errors.Join(errorOf(e.Lab.Accounts.Patch(ctx, 1, lab.AccountColumns.Owner.To("own"))), patch(ctx, to))
			},
			"after another write": func(ctx context.Context, to int64) error { return errors.Join(openTicket(ctx, e), patch(ctx, to)) },
		} {
			for _, level := range []sql.IsolationLevel{sql.LevelDefault, sql.LevelReadCommitted} {
				for _, rival := range []string{"version + 1", "version"} {
					e.Exec(e.Other, "UPDATE accounts SET balance = 100")
					deposit := sync.OnceFunc(func() { e.Exec(e.Other, "UPDATE accounts SET balance = balance + 50, version = "+rival) })
					e.Must(e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error {
						account := must(tx.Accounts.Get(ctx, 1))(e)
						deposit()
						return write(ctx, account.Balance-10)
					}, retry.Isolation(level)))
					require.EqualValues(e, 140, e.Int("SELECT balance FROM accounts"), "%s, %v, %s", name, level, rival)
				}
			}
		}
	})
}

func TestWithOneAttemptAChangeThatOwnSQLHidesIsNotOverwritten(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Accounts(1)
		to := lab.AccountColumns.Balance.To(90)
		get := func(ctx context.Context, e *env) error { return errorOf(e.Lab.Accounts.Get(ctx, 1)) }
		patch := func(ctx context.Context, e *env) error { return errorOf(e.Lab.Accounts.Patch(ctx, 1, to)) }
		put := func(ctx context.Context, e *env) error {
			return errorOf(e.Lab.Accounts.Put(ctx, lab.InsertAccountParams{ID: 1}, to))
		}
		rival := func(query string) bookingStep {
			return func(_ context.Context, e *env) error { return errorOf(e.Other.ExecContext(e.Ctx, query)) }
		}
		own := statement("UPDATE accounts SET owner = CONCAT(owner, 'x'), version = version + 1")
		requireRefused := func(err error) {
			if e.Helper(); refusesRowsPastTheSnapshot(e) {
				require.ErrorContains(e, err, "Error 1020")
			} else {
				require.ErrorIs(e, err, sqlock.ErrStale)
			}
		}

		steps := inOrder(get, rival("UPDATE accounts SET balance = 150, version = version + 1"), own, patch)
		requireRefused(errorOf(runSteps(e, steps, retry.MaxAttempts(1))))
		require.EqualValues(e, 150, e.Int("SELECT balance FROM accounts"))

		joined := inOrder(get, rival("UPDATE accounts SET balance = 160, version = version + 1"), own, patch)
		requireRefused(joinSteps(e, func(*sql.Tx) bookingStep { return joined }))
		require.EqualValues(e, 160, e.Int("SELECT balance FROM accounts"))

		steps = inOrder(get, rival("DELETE FROM accounts"), openTicket, put)
		requireRefused(errorOf(runSteps(e, steps, retry.MaxAttempts(1))))
		require.Zero(e, e.Int("SELECT count(*) FROM accounts"))
	})
}

func TestATransactionsOwnChangesDoNotMakeItsReadStale(t *testing.T) {
	harness.On(t, snapshotTargets, func(e *env) {
		e.Accounts(1)
		get := func(ctx context.Context, e *env) error { return errorOf(e.Lab.Accounts.Get(ctx, 1)) }
		patch := func(ctx context.Context, e *env) error {
			return errorOf(e.Lab.Accounts.Patch(ctx, 1, lab.AccountColumns.Balance.To(1)))
		}
		raise := statement("UPDATE accounts SET version = version + 5")
		inner := func(step bookingStep, outcome error) bookingStep {
			return func(ctx context.Context, e *env) error {
				_ = e.Runner.Do(ctx, func(ctx context.Context, _ *retry.Tx) error { return errors.Join(step(ctx, e), outcome) })
				return nil
			}
		}
		for name, own := range map[string]bookingStep{"Patch": patch, "SQL": raise, "inner SQL": inner(raise, nil), "undone": inner(patch, errOwn)} {
			require.NoError(e, errorOf(runSteps(e, inOrder(get, own, patch), retry.MaxAttempts(1))), name)
			require.NoError(e, errorOf(runSteps(e, inOrder(get, own, patch), retry.MaxAttempts(2))), name)
		}
	})
}

func TestARowThatIsReplacedWhileACallWaitsIsNeverMissing(t *testing.T) {
	onLiveTables(t, harness.All, func(e *env, s *live.Store) {
		hit := live.MarkColumns.Hits.Add(1)
		inTx := func(fn func(ctx context.Context, tx *live.Tx) error) func() error {
			return func() error { return s.Tx(e.Ctx, fn) }
		}
		for name, call := range map[string]func() error{
			"Patch":      func() error { return errorOf(s.Marks.Patch(e.Ctx, 1, hit)) },
			"by a token": func() error { return errorOf(s.Marks.ByToken.Patch(e.Ctx, "a", hit)) },
			"PatchMany":  func() error { return errorOf(s.Marks.PatchMany(e.Ctx, []int64{1}, hit)) },
			"Modify": func() error {
				return errorOf(s.Marks.Modify(e.Ctx, 1, func(m *live.Mark) error { m.Hits++; return nil }))
			},
			"DeleteByKey": func() error { return s.Marks.DeleteByKey(e.Ctx, 1) },
			"Lock":        inTx(func(ctx context.Context, tx *live.Tx) error { return errorOf(tx.Marks.Lock(ctx, 1)) }),
			"LockMany":    inTx(func(ctx context.Context, tx *live.Tx) error { return errorOf(tx.Marks.LockMany(ctx, []int64{1})) }),
		} {
			must(s.Marks.Put(e.Ctx, live.InsertMarkParams{ID: 1, Token: "a"}))(e)
			other := e.Hold("DELETE FROM marks", "INSERT INTO marks (id, token) VALUES (1, 'a')")
			wait := harness.Go(call)
			e.AwaitWaiters(1)
			e.Must(other.Commit())
			require.NoError(e, wait(), name)
		}
	})
}

func TestPutAndGetOrInsertSucceedBesideDeletes(t *testing.T) {
	onLiveTables(t, harness.Only(harness.Plain, sqlock.PostgreSQL), func(e *env, s *live.Store) {
		row := live.InsertSlugParams{Slug: "a"}
		e.Must(errors.Join(harness.Together(12, func(i int) (err error) {
			for n := 0; n < 60 && err == nil; n++ {
				switch i % 4 {
				case 0:
					_, err = s.Slugs.Put(e.Ctx, row)
				case 1:
					_, _, err = s.Slugs.GetOrInsert(e.Ctx, row)
				default:
					if err = s.Slugs.DeleteByKey(e.Ctx, "a"); errors.Is(err, sqlock.ErrNotFound) {
						err = nil
					}
				}
			}
			return err
		})...))
	})
}

func TestCallersWhoVerifyEachOthersRowsAllCommit(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Accounts(2)
		const callers = 6
		allHaveVerified, runs := harness.NewBarrier(callers), atomic.Int32{}
		e.Must(errors.Join(harness.Together(callers, func(i int) error {
			wait := sync.OnceFunc(allHaveVerified.Wait)
			return e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error {
				runs.Add(1)
				own, other := must(tx.Accounts.Get(ctx, int64(1+i%2)))(e), must(tx.Accounts.Get(ctx, int64(2-i%2)))(e)
				if err := tx.Accounts.Verify(ctx, other); err != nil {
					return err
				}
				wait()
				own.Balance++
				return errorOf(tx.Accounts.Update(ctx, own))
			})
		})...))
		require.EqualValues(e, callers, e.Int("SELECT sum(balance) FROM accounts"))
		require.LessOrEqual(e, runs.Load(), int32(4*callers))
	})
}

func TestAGetIsCheckedWhateverTheLetterCaseOfItsKey(t *testing.T) {
	harness.On(t, innoDBTargets, func(e *env) {
		must(e.Lab.OrderLines.Insert(e.Ctx, lab.InsertOrderLineParams{Key: "abc"}))(e)
		rival := sync.OnceFunc(func() { e.Exec(e.Other, "UPDATE `Order Lines` SET `select` = 'rival', Rev = Rev + 1") })
		e.Must(e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error {
			line := must(tx.OrderLines.Get(ctx, "ABC"))(e)
			rival()
			appended := sql.NullString{String: line.Select.String + "+own", Valid: true}
			return errorOf(tx.OrderLines.Patch(ctx, "ABC", lab.OrderLineColumns.Select.To(appended)))
		}))
		require.Equal(e, "rival+own", must(e.Lab.OrderLines.Get(e.Ctx, "abc"))(e).Select.String)
	})
}

func TestOneMoreAttemptSettlesEveryRowThatOwnSQLHasLeftInDoubt(t *testing.T) {
	harness.Each(t, func(e *env) {
		const rows = 30
		e.Accounts(rows)
		n, err := attempts(e, func(ctx context.Context, tx *retry.Tx, attempt int) error {
			for id := range int64(rows) {
				account := must(e.Lab.Accounts.Get(ctx, id+1))(e)
				if account.ID == rows && attempt == 1 {
					e.Exec(e.Other, fmt.Sprint("UPDATE accounts SET balance = 50, version = version + 1 WHERE id = ", rows))
				}
				if _, err := tx.ExecContext(ctx, fmt.Sprint("UPDATE accounts SET owner = 'own', version = version + 1 WHERE id = ", account.ID)); err != nil {
					return err
				}
				must(e.Lab.Accounts.Patch(ctx, account.ID, lab.AccountColumns.Balance.To(account.Balance+1), lab.AccountColumns.Owner.To("done")))(e)
			}
			return nil
		})
		e.Must(err)
		requireOneRestart(e, n)
		require.EqualValues(e, rows+50, e.Int("SELECT sum(balance) FROM accounts"))
	})
}

func TestAGetInAnInnerDoThatFailsIsStillChecked(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		deposit := sync.OnceFunc(func() { must(e.Lab.Accounts.AddBalance(e.Ctx, 1, 50))(e) })
		e.Must(e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error {
			var read lab.Account
			require.ErrorIs(e, e.Lab.Tx(ctx, func(ctx context.Context, tx *lab.Tx) error {
				read = must(tx.Accounts.Get(ctx, 1))(e)
				return errOwn
			}), errOwn)
			deposit()
			return errorOf(tx.Accounts.Patch(ctx, 1, lab.AccountColumns.Balance.To(read.Balance+1)))
		}))
		require.EqualValues(e, 51, account(e, 1).Balance)
	})
}

func TestAPutDoesNotBringBackARowThatWasDeletedAfterItsGet(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(2)
		readAndPut := func(id int64, remove func(ctx context.Context)) error {
			return e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error {
				read, err := tx.Accounts.Get(ctx, id)
				if err != nil {
					return err
				}
				remove(ctx)
				return errorOf(tx.Accounts.Put(ctx, lab.InsertAccountParams{ID: id, Balance: new(read.Balance + 1)}))
			})
		}
		require.ErrorIs(e, readAndPut(1, func(context.Context) { e.Must(e.Lab.Accounts.DeleteByKey(e.Ctx, 1)) }), sqlock.ErrNotFound)
		e.Must(readAndPut(2, func(ctx context.Context) { e.Must(e.Lab.Accounts.DeleteByKey(ctx, 2)) }))
		require.EqualValues(e, 2, e.Int("SELECT sum(id) FROM accounts"))
	})
}
