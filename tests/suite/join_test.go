package suite

import (
	"context"
	"database/sql"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
)

const overlapping = "overlapping use of one transaction"

func TestCallsJoinTheTransactionInTheirContext(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		samePool, otherPool := e.RunnerOn(e.DB, retry.Config{}), e.RunnerOn(e.Pool(e.Database.Server), retry.Config{})
		err := e.Runner.Do(e.Ctx, func(ctx context.Context, _ *retry.Tx) error {
			e.Must(e.Audit(ctx, e.Runner, "runner"))
			e.Must(e.Audit(ctx, samePool, "same pool"))
			must(e.Lab.Accounts.Modify(ctx, 1, deposit(1)))(e)
			require.EqualValues(e, 1, must(e.Lab.Accounts.Get(ctx, 1))(e).Balance)

			if e.SQLite() { // The others would wait for this writer.
				return errOwn
			}
			e.Must(e.Audit(ctx, otherPool, "other pool"))
			e.Must(e.Audit(retry.Detach(ctx), e.Runner, "detached"))
			return errOwn
		})
		require.Equal(e, errOwn, err)
		require.Equal(e, e.Pick("detached,other pool", "detached,other pool", ""), strings.Join(e.Audits(), ","))
		require.Zero(e, account(e, 1).Balance)
	})
}

func TestAnInnerDoIsASavepointThatTakesItsHooksWithIt(t *testing.T) {
	harness.Each(t, func(e *env) {
		var hooks []string
		note := func(ctx context.Context, tx *retry.Tx, name string) error {
			tx.AfterCommit(func(context.Context) { hooks = append(hooks, name) })
			return e.Audit(ctx, tx, name)
		}
		e.Must(e.Runner.Do(e.Ctx, func(ctx context.Context, outer *retry.Tx) error {
			e.Must(note(ctx, outer, "a"))
			err := e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
				e.Must(note(ctx, outer, "dropped, through the outer Tx"))
				e.Must(e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error { return note(ctx, tx, "dropped, from deeper") }))
				_ = note(ctx, tx, "a")
				return nil
			})
			require.ErrorIs(e, err, sqlock.ErrExists)
			require.Panics(e, func() {
				_ = e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error { panic(note(ctx, tx, "dropped by a panic")) })
			})
			e.Must(e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error { return note(ctx, tx, "b") }))
			require.Empty(e, hooks)
			return note(ctx, outer, "c")
		}))
		require.Equal(e, []string{"a", "b", "c"}, e.Audits())
		require.Equal(e, []string{"a", "b", "c"}, hooks)
	})
}

func TestAConflictInAnInnerDoRetriesTheOutermost(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.Each(t, func(e *env) {
		e.Accounts(2)
		inner := 0
		n, err := attempts(e, func(ctx context.Context, tx *retry.Tx, attempt int) error {
			quickDeadlocks(e, tx)
			e.Exec(tx, insertNote("A", attempt))
			e.Exec(tx, harness.Touch(1))
			_ = e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
				if inner++; attempt > 1 {
					return nil
				}
				return e.Deadlock(1, 2, func() error { return errorOf(tx.ExecContext(ctx, harness.Touch(2))) })
			})
			_, _ = tx.ExecContext(ctx, insertNote("B", attempt))
			return nil
		})
		e.Must(err)
		require.Equal(e, []int{2, 2}, []int{n, inner})
		require.Equal(e, []string{"A2", "B2"}, e.Audits())
	})
}

func TestAnInnerDoRefusesWhatTheTransactionDoesNotMeet(t *testing.T) {
	harness.Each(t, func(e *env) {
		nested := func(outer, inner retry.Option) (err error) {
			e.Must(e.Runner.Do(e.Ctx, func(ctx context.Context, _ *retry.Tx) error {
				err = e.Runner.Do(ctx, func(context.Context, *retry.Tx) error { return nil }, inner)
				return nil
			}, outer))
			return err
		}
		none, committed, serializable := retry.Option{}, retry.Isolation(sql.LevelReadCommitted), retry.Isolation(sql.LevelSerializable)
		e.Must(nested(none, committed))
		e.Must(nested(serializable, committed))
		e.Must(nested(retry.ReadOnly(), retry.ReadOnly()))
		require.ErrorContains(e, nested(none, retry.ReadOnly()), "asks for ReadOnly")
		if e.SQLite() { // It has no other level.
			e.Must(nested(none, serializable))
			return
		}
		require.ErrorContains(e, nested(none, serializable), "asks for Serializable")
		require.ErrorContains(e, nested(committed, retry.Isolation(sql.LevelRepeatableRead)), "is Read Committed")
	})
}

func TestHooksRunOnceAfterTheConnectionIsReleased(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.LimitPool(1)
		ran := 0
		value, err := retry.Value(e.Ctx, e.Runner, func(_ context.Context, tx *retry.Tx) (int, error) {
			tx.AfterCommit(func(ctx context.Context) {
				require.Zero(e, e.InUse())
				e.Must(e.Audit(ctx, e.Runner, "hook"))
			})
			if ran++; ran < 3 {
				return ran, sqlock.ErrStale
			}
			return ran, nil
		})
		e.Must(err)
		require.Equal(e, 3, value)
		require.Equal(e, []string{"hook"}, e.Audits())

		value, err = retry.Value(e.Ctx, e.Runner, func(context.Context, *retry.Tx) (int, error) { return 7, errOwn })
		require.Equal(e, []any{0, errOwn}, []any{value, err})
	})
}

func TestAnEndedAttemptGivesErrTxDone(t *testing.T) {
	harness.Each(t, func(e *env) {
		var late []func() error
		e.Must(e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error {
			view := tx.SQL()
			late = []func() error{
				func() error { return e.Audit(e.Ctx, tx, "a") },
				func() error { return e.Audit(e.Ctx, view, "a") },
				func() error { return e.Audit(ctx, e.Runner, "a") },
				func() error { return e.Runner.QueryRowContext(ctx, "SELECT 1").Scan(new(int)) },
				func() error { return errorOf(e.Runner.PrepareContext(ctx, "SELECT 1")) },
				func() error { return errorOf(e.Lab.Accounts.Get(ctx, 1)) },
				func() error { return errorOf(tx.Accounts.Lock(e.Ctx, 1)) },
				func() error { return e.Runner.Do(ctx, func(context.Context, *retry.Tx) error { return nil }) },
			}
			return nil
		}))
		for i, call := range late {
			require.ErrorIs(e, call(), sql.ErrTxDone, i)
		}
	})
}

func TestOverlappingUseFailsTheAttempt(t *testing.T) {
	overlaps := map[string]func(ctx context.Context, e *env, tx *retry.Tx) error{
		"during a statement": func(ctx context.Context, e *env, tx *retry.Tx) error {
			holder := e.Hold(harness.Touch(1))
			wait := harness.Go(func() error { return errorOf(tx.ExecContext(ctx, harness.Touch(1))) })
			e.AwaitWaiters(1)
			defer func() { e.Must(holder.Rollback()); e.Must(wait()) }()
			return tx.QueryRowContext(ctx, "SELECT 1").Scan(new(int))
		},
		"while rows are open": func(ctx context.Context, e *env, tx *retry.Tx) error {
			rows := must(tx.QueryContext(ctx, "SELECT id FROM accounts"))(e)
			defer func() { e.Must(drain(rows, nil)) }()
			return e.Audit(ctx, tx, "b")
		},
		"beside an inner Do": func(ctx context.Context, e *env, tx *retry.Tx) (err error) {
			_ = e.Runner.Do(ctx, func(context.Context, *retry.Tx) error {
				err = harness.Go(func() error { return e.Audit(ctx, tx, "b") })()
				return nil
			})
			return err
		},
		"within a repository call": func(ctx context.Context, e *env, _ *retry.Tx) (err error) {
			_, _ = e.Lab.Accounts.Modify(ctx, 1, func(*lab.Account) error {
				err = harness.Go(func() error { return errorOf(e.Lab.Accounts.Modify(ctx, 1, deposit(1))) })()
				return nil
			})
			return err
		},
	}
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		for name, overlap := range overlaps {
			n, err := attempts(e, func(ctx context.Context, tx *retry.Tx, _ int) error {
				e.Must(e.Audit(ctx, tx, "a"))
				require.ErrorContains(e, overlap(ctx, e, tx), overlapping, name)
				return nil
			})
			require.ErrorContains(e, err, overlapping, name)
			require.Equal(e, 1, n)
			require.Empty(e, e.Audits())
		}
	})
}

func TestGoroutinesSharingATransactionNeverBreakItsConnection(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(3)
		for range 20 {
			err := e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error {
				harness.Together(4, func(i int) error {
					if i%2 == 0 {
						return drain(tx.QueryContext(ctx, "SELECT * FROM accounts"))
					}
					return e.Runner.Do(ctx, func(ctx context.Context, _ *retry.Tx) error { return errorOf(e.Lab.Accounts.Get(ctx, 1)) })
				})
				return nil
			})
			if err != nil {
				require.ErrorContains(e, err, overlapping)
			}
		}
	})
}

func TestJoinAdoptsTheCallersTransaction(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		own := must(e.DB.BeginTx(e.Ctx, nil))(e)
		ctx, committed := e.Runner.Join(e.Ctx, own)
		hooks, runs := 0, 0
		must(e.Lab.Accounts.Modify(ctx, 1, deposit(1)))(e)
		e.Must(e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
			tx.AfterCommit(func(context.Context) { hooks++ })
			return e.Audit(ctx, tx, "kept")
		}))
		require.ErrorIs(e, e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
			runs++
			e.Must(e.Audit(ctx, tx, "dropped"))
			return sqlock.ErrConflict
		}), sqlock.ErrConflict)
		require.Empty(e, e.Audits())

		e.Must(own.Commit())
		require.Zero(e, hooks)
		committed()
		committed()
		require.Equal(e, []int{1, 1}, []int{hooks, runs})
		require.Equal(e, []string{"kept"}, e.Audits())
		require.EqualValues(e, 1, account(e, 1).Balance)
		require.ErrorIs(e, e.Audit(ctx, e.Runner, "late"), sql.ErrTxDone)
	})
}

func TestAJoinedTransactionThatDeadlockedCannotCommit(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.Each(t, func(e *env) {
		e.Accounts(2)
		own := must(e.DB.BeginTx(e.Ctx, nil))(e)
		ctx, _ := e.Runner.Join(e.Ctx, own)
		quickDeadlocks(e, own)
		e.Exec(own, harness.Touch(1))
		err := e.Deadlock(1, 2, func() error { return errorOf(e.Lab.Accounts.Modify(ctx, 2, deposit(1))) })
		require.ErrorIs(e, err, sqlock.ErrConflict)
		require.Error(e, e.Audit(e.Ctx, own, "stray"))
		require.Error(e, own.Commit())
		require.Empty(e, e.Audits())
	})
}

func TestAJoinedWriteWhoseRowCannotBeReadCannotCommit(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Alter(e.Pick("ALTER TABLE tallies ALTER hits TYPE bigint, ALTER hits SET DEFAULT 5000000000", "ALTER TABLE tallies MODIFY hits bigint DEFAULT 5000000000"))
		own := must(e.DB.BeginTx(e.Ctx, nil))(e)
		ctx, _ := e.Runner.Join(e.Ctx, own)
		require.ErrorContains(e, errorOf(e.Lab.Tallies.Insert(ctx, lab.InsertTallyParams{ID: 1})), "Scan error")
		require.Error(e, own.Commit())
		require.Zero(e, e.Int("SELECT count(*) FROM tallies"))
	})
}
