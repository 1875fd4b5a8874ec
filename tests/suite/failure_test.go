package suite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/lib/pq"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
)

func requireDriverError(e *env, err error) {
	e.Helper()
	if e.SQLite() {
		require.True(e, engine.IsSQLite(err), err)
		return
	}
	targets := map[string]any{"postgres": new(*pq.Error), "pgx": new(*pgconn.PgError), "mysql": new(*mysql.MySQLError)}
	require.ErrorAs(e, err, targets[e.Driver])
}

func drain(rows *sql.Rows, err error) error {
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		continue
	}
	return rows.Err()
}

// quickDeadlocks spares PostgreSQL's one second of waiting before it looks for one.
func quickDeadlocks(e *env, tx sqlock.DBTX) {
	if e.Postgres() {
		e.Exec(tx, "SET LOCAL deadlock_timeout = '10ms'")
	}
}

// A route prepares a statement for one of the ways into a transaction.
type route func(ctx context.Context, e *env, tx *retry.Tx, query string) (run func() error)

var routes = map[string]route{
	"Tx": func(ctx context.Context, _ *env, tx *retry.Tx, query string) func() error {
		return func() error { return errorOf(tx.ExecContext(ctx, query)) }
	},
	"Runner": func(ctx context.Context, e *env, _ *retry.Tx, query string) func() error {
		return func() error { return errorOf(e.Runner.ExecContext(ctx, query)) }
	},
	"prepared": func(ctx context.Context, e *env, tx *retry.Tx, query string) func() error {
		stmt := must(tx.PrepareContext(ctx, query))(e)
		return func() error { return errorOf(stmt.ExecContext(ctx)) }
	},
	"prepared outside": func(ctx context.Context, e *env, _ *retry.Tx, query string) func() error {
		stmt := must(e.Runner.PrepareContext(e.Ctx, query))(e)
		e.Cleanup(func() { e.Must(stmt.Close()) })
		return func() error { return errorOf(stmt.ExecContext(ctx)) }
	},
	"SQL": func(_ context.Context, _ *env, tx *retry.Tx, query string) func() error {
		return func() error { return errorOf(tx.SQL().Exec(query)) }
	},
	"SQL prepared": func(_ context.Context, e *env, tx *retry.Tx, query string) func() error {
		stmt := must(tx.SQL().Prepare(query))(e)
		return func() error { return errorOf(stmt.Exec()) }
	},
}

func eachRoute(t *testing.T, test func(e *env, via route)) {
	for name, via := range routes {
		t.Run(name, func(t *testing.T) { harness.Each(t, func(e *env) { test(e, via) }) })
	}
}

func insertNote(note string, attempt int) string {
	return fmt.Sprintf("INSERT INTO audits (note) VALUES ('%s%d')", note, attempt)
}

func TestASwallowedDeadlockRetriesTheWholeAttempt(t *testing.T) {
	harness.NeedsMoreRights(t)
	eachRoute(t, func(e *env, via route) {
		e.Accounts(2)
		n, err := attempts(e, func(ctx context.Context, tx *retry.Tx, attempt int) error {
			insertA, touch, insertB := via(ctx, e, tx, insertNote("A", attempt)), via(ctx, e, tx, harness.Touch(2)), via(ctx, e, tx, insertNote("B", attempt))
			e.Must(insertA())
			if attempt == 1 {
				quickDeadlocks(e, tx)
				e.Exec(tx, harness.Touch(1))
				require.ErrorIs(e, sqlock.Classify(e.Deadlock(1, 2, touch)), sqlock.ErrConflict)
			}
			_ = insertB()
			return nil
		})
		e.Must(err)
		require.Equal(e, 2, n)
		require.Equal(e, []string{"A2", "B2"}, e.Audits())
	})
}

func TestASwallowedFailureIsReportedAndNothingIsStored(t *testing.T) {
	eachRoute(t, func(e *env, via route) {
		n, err := attempts(e, func(ctx context.Context, tx *retry.Tx, _ int) error {
			insert, other := via(ctx, e, tx, insertNote("A", 1)), via(ctx, e, tx, insertNote("B", 1))
			tx.AfterCommit(func(context.Context) { e.Error("a hook ran") })
			e.Must(insert())
			require.Error(e, insert())
			require.Error(e, other())
			_, _ = tx.ExecContext(ctx, "SELECT nonsense")
			return nil
		})
		require.ErrorIs(e, err, sqlock.ErrExists)
		requireDriverError(e, err)
		require.Equal(e, 1, n)
		require.Empty(e, e.Audits())
	})
}

func TestTheCallbacksErrorAndTheFirstCauseBothMatch(t *testing.T) {
	harness.Each(t, func(e *env) {
		err := e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error {
			e.Must(e.Audit(ctx, tx, "a"))
			require.Error(e, e.Audit(ctx, tx, "a"))
			return errOwn
		})
		require.ErrorIs(e, err, errOwn)
		require.ErrorIs(e, err, sqlock.ErrExists)
	})
}

// readers are the ways to meet an error that comes only after some rows.
var readers = map[string]func(ctx context.Context, tx *retry.Tx, query string){
	"all rows": func(ctx context.Context, tx *retry.Tx, query string) { _ = drain(tx.QueryContext(ctx, query)) },
	"Scan": func(ctx context.Context, tx *retry.Tx, query string) {
		_ = tx.QueryRowContext(ctx, query).Scan(new(int))
	},
	"never scanned": func(ctx context.Context, tx *retry.Tx, query string) { tx.QueryRowContext(ctx, query) },
	"never closed": func(ctx context.Context, tx *retry.Tx, query string) {
		_, _ = tx.QueryContext(ctx, query)
	},
	"SQL": func(_ context.Context, tx *retry.Tx, query string) { _ = tx.SQL().QueryRow(query).Scan(new(int)) },
}

const lockFirstFive = "SELECT id FROM accounts WHERE id BETWEEN 1 AND 5 ORDER BY id FOR UPDATE"

func TestALockErrorAmongTheRowsFailsTheTransaction(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(9)
		e.Hold(harness.Touch(3))
		for name, read := range readers {
			err := e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error {
				e.Must(e.Audit(ctx, tx, name))
				read(ctx, tx, lockFirstFive+" NOWAIT")
				return nil
			})
			require.ErrorIs(e, err, sqlock.ErrLocked, name)
		}
		require.Empty(e, e.Audits())
	})
}

func TestADeadlockAmongTheRowsRetriesTheWholeAttempt(t *testing.T) {
	harness.NeedsMoreRights(t)
	for _, name := range []string{"all rows", "Scan", "SQL"} {
		t.Run(name, func(t *testing.T) {
			harness.Each(t, func(e *env) {
				e.Accounts(9)
				_, err := attempts(e, func(ctx context.Context, tx *retry.Tx, attempt int) error {
					e.Exec(tx, insertNote("A", attempt))
					if attempt == 1 {
						quickDeadlocks(e, tx)
						e.Exec(tx, harness.Touch(9))
						_ = e.Deadlock(9, 3, func() error { readers[name](ctx, tx, lockFirstFive); return nil })
					}
					_, _ = tx.ExecContext(ctx, insertNote("B", attempt))
					return nil
				})
				e.Must(err)
				require.Equal(e, []string{"A2", "B2"}, e.Audits())
			})
		})
	}
}

func TestConflictsAreRetriedHoweverTheyAreWrapped(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.Each(t, func(e *env) {
		e.Accounts(2)
		// Real errors from transactions that the runner knows nothing of.
		raw := must(e.DB.BeginTx(e.Ctx, nil))(e)
		quickDeadlocks(e, raw)
		e.Exec(raw, harness.Touch(1))
		conflicts := []error{e.Deadlock(1, 2, func() error { return errorOf(raw.Exec(harness.Touch(2))) })}
		e.Must(raw.Rollback())
		if e.Dialect != sqlock.MySQL { // Its serialization failures are deadlocks.
			conflicts = append(conflicts, serializationFailure(e))
		}
		duplicate := errorOf(e.DB.Exec("INSERT INTO accounts (id) VALUES (1)"))

		for _, wrap := range []func(error) error{
			func(err error) error { return err },
			func(err error) error { return fmt.Errorf("saving: %w", err) },
			func(err error) error { return errors.Join(errOwn, duplicate, fmt.Errorf("saving: %w", err)) },
		} {
			for _, conflict := range conflicts {
				n, err := attempts(e, func(context.Context, *retry.Tx, int) error { return wrap(conflict) }, retry.MaxAttempts(3))
				require.Equal(e, 3, n)
				require.ErrorIs(e, err, sqlock.ErrConflict)
				require.ErrorIs(e, err, conflict)
				require.ErrorContains(e, err, "after 3 attempts")
			}
			n, err := attempts(e, func(context.Context, *retry.Tx, int) error { return wrap(duplicate) })
			require.Equal(e, 1, n)
			require.ErrorIs(e, err, sqlock.ErrExists)
		}
	})
}

func serializationFailure(e *env) error {
	raw := must(e.DB.BeginTx(e.Ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead}))(e)
	defer func() { e.Must(raw.Rollback()) }()
	strictly := e.Pick("", "SET STATEMENT innodb_snapshot_isolation = ON FOR ")
	e.Exec(raw, strictly+"SELECT * FROM accounts")
	e.Exec(e.Other, harness.Touch(1))
	err := errorOf(raw.Exec(strictly + harness.Touch(1)))
	require.Error(e, err)
	return err
}

func TestWriteSkewIsRetriedUnderSerializable(t *testing.T) {
	harness.Each(t, func(e *env) {
		bothHaveRead := harness.NewBarrier(2)
		e.Must(errors.Join(harness.Together(2, func(i int) error {
			return errorOf(attempts(e, func(ctx context.Context, tx *retry.Tx, attempt int) error {
				var audits int
				err := tx.QueryRowContext(ctx, "SELECT count(*) FROM audits").Scan(&audits)
				if attempt == 1 {
					bothHaveRead.Wait()
				}
				if err != nil || audits > 0 {
					return err
				}
				return e.Audit(ctx, tx, fmt.Sprint(i))
			}, retry.Isolation(sql.LevelSerializable)))
		})...))
		require.Len(e, e.Audits(), 1)
	})
}

func TestOnRetriesOtherErrors(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		holder := e.Hold(harness.Touch(1))
		n, err := attempts(e, func(ctx context.Context, tx *retry.Tx, attempt int) error {
			switch attempt {
			case 2:
				e.Must(holder.Rollback())
				return errOwn
			case 4:
				return &sqlock.CommitUnknownError{Cause: errOwn}
			}
			return errors.Join(drain(tx.QueryContext(ctx, lockFirstFive+" NOWAIT")), errOwn)
		}, retry.On(sqlock.ErrLocked, sqlock.ErrCommitUnknown), retry.On(errOwn))
		require.ErrorIs(e, err, sqlock.ErrCommitUnknown)
		require.Equal(e, 4, n)
	})
}

func TestPanicAndGoexitRollBack(t *testing.T) {
	harness.Each(t, func(e *env) {
		for _, leave := range []func(){func() { panic(errOwn) }, runtime.Goexit} {
			recovered := make(chan any)
			go func() {
				defer func() { recovered <- recover() }()
				_ = e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error {
					_ = e.Audit(ctx, tx, "outer")
					return e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
						_, _ = tx.QueryContext(ctx, "SELECT 1") // Open rows must not block the rollback.
						leave()
						return nil
					}, retry.LockTimeout(time.Second))
				}, retry.LockTimeout(time.Minute))
			}()
			require.Contains(e, []any{errOwn, nil}, <-recovered)
			require.Empty(e, e.Audits())
		}
	})
}

func TestOlderCodeCannotEndTheTransaction(t *testing.T) {
	harness.Each(t, func(e *env) {
		for _, end := range []func(*sql.Tx) error{(*sql.Tx).Commit, (*sql.Tx).Rollback} {
			err := e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error {
				e.Must(e.Audit(ctx, tx, "a"))
				require.Error(e, end(tx.SQL()))
				_ = e.Audit(ctx, tx, "b")
				return nil
			})
			require.ErrorContains(e, err, "the runner ends this transaction")
			require.Empty(e, e.Audits())
		}
	})
}

func TestRepositoryRefusalsLeaveTheTransactionUsable(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		e.Must(e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error {
			require.ErrorIs(e, errorOf(tx.Accounts.Get(ctx, 2)), sqlock.ErrNotFound)
			require.ErrorIs(e, errorOf(tx.Accounts.Update(ctx, lab.Account{ID: 1, Version: 7})), sqlock.ErrStale)
			require.Equal(e, sql.ErrNoRows, tx.QueryRowContext(ctx, "SELECT id FROM accounts WHERE id = 2").Scan(new(int)))
			return e.Audit(ctx, tx, "a")
		}))
		require.Equal(e, []string{"a"}, e.Audits())
	})
}

func TestReadOnlyRefusesWrites(t *testing.T) {
	harness.Each(t, func(e *env) {
		err := e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error { return e.Audit(ctx, tx, "a") }, retry.ReadOnly())
		require.ErrorContains(e, err, e.Pick("read-only", "READ ONLY", "readonly"))
		e.Must(e.Audit(e.Ctx, e.Runner, "b"))
	})
}

func TestADeferredConstraintIsAKnownFailure(t *testing.T) {
	harness.On(t, postgresTargets, func(e *env) {
		e.Alter("ALTER TABLE accounts ADD UNIQUE (owner) DEFERRABLE INITIALLY DEFERRED")
		err := e.Runner.Do(e.Ctx, func(_ context.Context, tx *retry.Tx) error {
			e.Exec(tx, "INSERT INTO accounts (id) VALUES (1), (2)")
			return nil
		})
		require.ErrorIs(e, err, sqlock.ErrExists)
	})
}
