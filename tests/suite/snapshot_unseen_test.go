package suite

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
)

// These tests are about reads that do not show in a statement's text. They book a room as those in snapshot_test.go do.

const (
	roomsView    = "CREATE VIEW rooms AS SELECT id, (SELECT count(*) FROM audits) AS taken FROM accounts"
	limitTrigger = `CREATE TRIGGER one_seat BEFORE INSERT ON audits FOR EACH ROW BEGIN
		DECLARE n int; SELECT count(*) INTO n FROM audits; IF n > 0 THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'no seat'; END IF; END`
)

var (
	openTicket  = statement("INSERT INTO tickets (open) VALUES (true)")
	bookBlindly = statement("INSERT INTO audits (note) VALUES ('blind')")
)

func inOrder(steps ...bookingStep) bookingStep {
	return func(ctx context.Context, e *env) error {
		for _, next := range steps {
			if err := next(ctx, e); err != nil {
				return err
			}
		}
		return nil
	}
}

func countAndBook(ctx context.Context, e *env) error { return book(ctx, e, 1) }

// runSteps runs a step in a Do, and counts the runs.
func runSteps(e *env, step bookingStep, opts ...retry.Option) (runs int, _ error) {
	err := e.Runner.Do(e.Ctx, func(ctx context.Context, _ *retry.Tx) error {
		runs++
		return step(ctx, e)
	}, opts...)
	return runs, err
}

// joinSteps runs a step in a caller's transaction, and then commits that, whatever the step has returned.
func joinSteps(e *env, steps func(own *sql.Tx) bookingStep) error {
	own := must(e.DB.BeginTx(e.Ctx, nil))(e)
	ctx, _ := e.Runner.Join(e.Ctx, own)
	return errors.Join(steps(own)(ctx, e), own.Commit())
}

func TestASubqueryOfALockingStatementOrOfItsViewSeesWhatTheLastHolderWrote(t *testing.T) {
	harness.On(t, lockingTargets, func(e *env) {
		e.Accounts(3)
		e.Alter(roomsView)
		for _, query := range []string{
			"SELECT (SELECT count(*) FROM audits) FROM accounts WHERE id = 1 FOR UPDATE",
			"SELECT taken FROM rooms WHERE id = 1 FOR UPDATE",
			"WITH wanted AS (SELECT 1 AS id) SELECT taken FROM wanted JOIN rooms USING (id) FOR UPDATE",
		} {
			_, err := runSteps(e, inOrder(getAnother, rivalBooks(), func(ctx context.Context, e *env) error {
				var taken int
				if err := e.Runner.QueryRowContext(ctx, query).Scan(&taken); err != nil {
					return err
				}
				if taken > 0 {
					return errFull
				}
				return bookBlindly(ctx, e)
			}))
			require.ErrorIs(e, err, errFull, query)
			requireOnlyTheRival(e, query)
		}
	})
}

func TestASnapshotThatAViewBeganCounts(t *testing.T) {
	harness.On(t, lockingTargets, func(e *env) {
		e.InstallAll()
		e.Accounts(3)
		e.Alter(roomsView)
		e.Alter("CREATE VIEW totals AS SELECT id, count(*) AS n FROM accounts WHERE id = 2 GROUP BY id")
		lockName := inLabTx(func(ctx context.Context, tx *lab.Tx) error { return pessimistic.LockName(ctx, tx, "room") })
		for _, view := range []string{"rooms", "totals"} {
			for _, lock := range []bookingStep{lockRoom, lockName} {
				rival := firstTime(func(_ context.Context, e *env) error {
					return errorOf(runSteps(e, inOrder(lock, statement("INSERT INTO audits (note) VALUES ('rival')"))))
				})
				_, err := runSteps(e, inOrder(statement("SELECT * FROM "+view+" WHERE id = 2 FOR UPDATE"), rival, lock, countAndBook))
				require.ErrorIs(e, err, errFull, view)
				requireOnlyTheRival(e, view)
			}
		}
	})
}

func TestATriggerThatReadsUnderALockSeesWhatTheLastHolderWrote(t *testing.T) {
	harness.On(t, lockingTargets, func(e *env) {
		e.Accounts(3)
		e.Alter(limitTrigger)
		booking := func() bookingStep { return inOrder(getAnother, rivalBooks(), lockRoom, bookBlindly) }
		for range 2 { // The second time, the catalog's answer is known.
			require.ErrorContains(e, errorOf(runSteps(e, booking())), "no seat")
			requireOnlyTheRival(e, "Do")
		}
		require.ErrorContains(e, errorOf(runSteps(e, booking(), retry.MaxAttempts(1))), "take the locks before")
		requireOnlyTheRival(e, "one attempt")
		require.ErrorContains(e, joinSteps(e, func(*sql.Tx) bookingStep { return booking() }), "take the locks before")
		requireOnlyTheRival(e, "Join")

		// Nor may the trigger refuse for a booking that has been cancelled.
		e.Must(rivalBooks()(e.Ctx, e))
		cancel := firstTime(func(_ context.Context, e *env) error { return errorOf(e.Other.Exec("DELETE FROM audits")) })
		e.Must(errorOf(runSteps(e, inOrder(getAnother, cancel, lockRoom, bookBlindly))))
		require.Equal(e, []string{"blind"}, e.Audits())
	})
}

func TestASnapshotThatATriggerInAnotherDatabaseBeganCounts(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, lockingTargets, func(e *env) {
		e.Accounts(3)
		other := e.NewTenant("other").Name
		e.Exec(e.Other, "CREATE TABLE "+other+".callers (id serial)")
		e.Exec(e.Other, "CREATE TRIGGER "+other+".counts BEFORE INSERT ON "+other+".callers FOR EACH ROW "+
			"BEGIN DECLARE n int; SELECT count(*) INTO n FROM callers; END")
		write := statement("INSERT INTO " + other + ".callers VALUES ()")
		for range 2 { // The second time, the write is watched.
			require.ErrorIs(e, errorOf(runSteps(e, inOrder(write, rivalBooks(), lockRoom, countAndBook))), errFull)
			requireOnlyTheRival(e, "")
		}
	})
}

func TestWritesThatReadNothingCostNoRestartEvenIfTriggersAreHidden(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, mysqlTargets, func(e *env) {
		e.Accounts(3)
		e.Alter("CREATE FUNCTION seven() RETURNS int DETERMINISTIC RETURN 7")
		check := func(first bookingStep) {
			booking := func(*sql.Tx) bookingStep { return inOrder(first, rivalBooks(), lockRoom, countAndBook) }
			require.ErrorIs(e, errorOf(runSteps(e, booking(nil), retry.MaxAttempts(1))), errFull)
			requireOnlyTheRival(e, "one attempt")
			require.ErrorIs(e, joinSteps(e, booking), errFull)
			requireOnlyTheRival(e, "Join")
			for _, most := range []int{2, 1} { // The runner learns from one restart to watch this write.
				runs, err := runSteps(e, booking(nil))
				require.ErrorIs(e, err, errFull)
				require.LessOrEqual(e, runs, most)
				requireOnlyTheRival(e, "Do")
			}
			e.Must(errorOf(runSteps(e, inOrder(getAnother, lockRoom, first, first), retry.MaxAttempts(1))))
			e.Must(joinSteps(e, func(*sql.Tx) bookingStep { return inOrder(getAnother, lockRoom, first, first) }))
		}
		check(statement("UPDATE accounts SET balance = seven() WHERE id = 3"))
		e.DB = e.Pool(e.RowsOnlyAccount())
		e.Use(retry.Config{})
		check(openTicket)
	})
}

func TestAWriteAfterACallersOwnReadFromAnOldSnapshotIsRefused(t *testing.T) {
	harness.On(t, lockingTargets, func(e *env) {
		e.Accounts(3)
		require.ErrorContains(e, joinSteps(e, func(own *sql.Tx) bookingStep {
			count := func(context.Context, *env) error { return own.QueryRow("SELECT count(*) FROM audits").Scan(new(int)) }
			return inOrder(getAnother, rivalBooks(), lockRoom, count, bookBlindly)
		}), "take the locks before")
		requireOnlyTheRival(e, "")
	})
}

func TestChangingTheSessionsLevelDoesNotHideAnOldSnapshot(t *testing.T) {
	harness.On(t, lockingTargets, func(e *env) {
		e.Accounts(3)
		const setLevel = "SET SESSION TRANSACTION ISOLATION LEVEL "
		e.DB.SetMaxOpenConns(1)
		booking := inOrder(statement(setLevel+"READ COMMITTED"), getAnother, rivalBooks(), lockRoom, countAndBook)
		require.ErrorIs(e, errorOf(runSteps(e, booking)), errFull)
		e.Exec(e.DB, setLevel+"REPEATABLE READ")
		requireOnlyTheRival(e, "")
	})
}

func TestALookForAnExistingRowLocksNothingAndInsertsNothing(t *testing.T) {
	harness.On(t, lockingTargets, func(e *env) {
		e.Accounts(3)
		e.Alter("CREATE TABLE fired (n int) ENGINE = MyISAM")
		e.Alter("CREATE TRIGGER tells BEFORE INSERT ON accounts FOR EACH ROW INSERT INTO fired VALUES (1)")
		e.Use(retry.Config{})
		holder := e.Hold("SELECT * FROM accounts WHERE id = 2 FOR UPDATE")
		for _, first := range []bookingStep{nothing, openTicket} {
			e.Must(errorOf(runSteps(e, inOrder(first, getOrInsertAnother), retry.MaxAttempts(1))))
			e.Must(joinSteps(e, func(*sql.Tx) bookingStep { return inOrder(first, getOrInsertAnother) }))
		}
		e.Must(holder.Rollback())

		// As the first call of a transaction, neither of the two leaves a snapshot.
		for _, first := range []bookingStep{getOrInsertAnother, putAnother} {
			booking := func(*sql.Tx) bookingStep { return inOrder(first, rivalBooks(), lockRoom, countAndBook) }
			require.ErrorIs(e, errorOf(runSteps(e, booking(nil), retry.MaxAttempts(1))), errFull)
			requireOnlyTheRival(e, "one attempt")
			require.ErrorIs(e, joinSteps(e, booking), errFull)
			requireOnlyTheRival(e, "Join")
		}
		e.Must(errorOf(runSteps(e, putAnother)))
		require.Zero(e, e.Int("SELECT count(*) FROM fired"))
	})
}
