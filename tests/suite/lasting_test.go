package suite

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
)

const createHistory = "CREATE TABLE history (note varchar(20) NOT NULL UNIQUE) ENGINE = MyISAM"

// requireOneLastingWrite runs an attempt that writes the history, and then fails.
func requireOneLastingWrite(e *env, write string, fail func(ctx context.Context, tx *retry.Tx) error) {
	e.Helper()
	n, err := attempts(e, func(ctx context.Context, tx *retry.Tx, _ int) error {
		e.Exec(tx, write)
		return fail(ctx, tx)
	})
	require.ErrorIs(e, err, sqlock.ErrCommitUnknown)
	require.Equal(e, 1, n)
	require.EqualValues(e, 1, e.Int("SELECT count(*) FROM history"))
	e.Exec(e.Other, "DELETE FROM history")
}

func TestAWriteThatTheServerCouldNotUndoIsUnknownAndNotRetried(t *testing.T) {
	harness.On(t, mysqlTargets, func(e *env) {
		// The runner is older than the table, so only the server's warning can tell.
		e.Alter(createHistory + "; CREATE TRIGGER logs AFTER INSERT ON audits FOR EACH ROW INSERT INTO history VALUES (NEW.note)")
		e.Alter("CREATE TABLE rivals (n int) ENGINE = MyISAM")
		e.Accounts(2)
		const write = "INSERT INTO history VALUES ('paid')"
		conflict := func(context.Context, *retry.Tx) error { return sqlock.ErrConflict }
		requireOneLastingWrite(e, write, conflict)
		requireOneLastingWrite(e, write, func(context.Context, *retry.Tx) error { return errOwn })
		// With GTIDs, which are on by default in version 9, MySQL itself refuses a statement that writes both kinds of table.
		if e.Dialect == sqlock.MariaDB || e.Int("SELECT @@enforce_gtid_consistency = 'ON'") == 0 {
			requireOneLastingWrite(e, "INSERT INTO audits (note) VALUES ('by a trigger')", conflict)
		}
		requireOneLastingWrite(e, write, func(ctx context.Context, tx *retry.Tx) error {
			e.Exec(tx, harness.Touch(1))
			// InnoDB spares a transaction with such a write, unless its rival has one too, and has written more.
			rival := e.Hold("INSERT INTO rivals VALUES (1)", harness.Touch(2), "INSERT INTO tallies (id) VALUES (1), (2), (3), (4), (5), (6)")
			wait := harness.Go(func() error { return errors.Join(errorOf(rival.Exec(harness.Touch(1))), rival.Rollback()) })
			e.AwaitWaiters(1)
			defer func() { e.Must(wait()) }()
			return errorOf(tx.ExecContext(ctx, "UPDATE accounts SET balance = 1 WHERE id = ?", 2))
		})

		e.Must(e.Runner.Do(e.Ctx, func(ctx context.Context, _ *retry.Tx) error {
			require.ErrorIs(e, e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
				return errors.Join(errorOf(tx.ExecContext(ctx, write)), errOwn)
			}), sqlock.ErrCommitUnknown)
			return nil
		}))
	})
}

func TestAWriteThatCannotBeUndoneIsUnknownWhereTheServerCannotWarn(t *testing.T) {
	harness.On(t, mysqlTargets, func(e *env) {
		e.Alter(createHistory)
		e.Use(retry.Config{})
		requireOneLastingWrite(e, "INSERT INTO `history` VALUES ('paid')", func(ctx context.Context, tx *retry.Tx) error {
			e.KillSession(tx)
			return e.Audit(ctx, tx, "too late")
		})
		require.ErrorIs(e, errorOf(e.Runner.ExecContext(e.Ctx, "INSERT INTO history VALUES ('twice'), ('twice')")), sqlock.ErrCommitUnknown)
	})
}

func TestReadingATableThatCannotRollBackCostsNoRetry(t *testing.T) {
	harness.On(t, innoDBTargets, func(e *env) {
		e.Alter(createHistory + "; INSERT INTO history VALUES ('copied')")
		e.Use(retry.Config{})
		n := must(attempts(e, func(_ context.Context, tx *retry.Tx, attempt int) error {
			if e.Exec(tx, "INSERT INTO audits (note) SELECT note FROM history"); attempt == 1 {
				return sqlock.ErrConflict
			}
			return nil
		}))(e)
		require.Equal(e, 2, n)
	})
}
