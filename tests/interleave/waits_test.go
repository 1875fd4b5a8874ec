package interleave

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
)

func add(id string) string { return "UPDATE accounts SET balance = balance + 1 WHERE id = " + id }

func TestADeadlockIsCountedAndItsLoserIsLeftOut(t *testing.T) {
	on(t, standardTargets, func(s site) {
		report := requireSafe(s, s.scenario(accounts, statements(add("1"), add("2")), statements(add("2"), add("1"))))
		require.Positive(s, report.Deadlocks)
		require.Zero(s, requireSafe(s, s.scenario(accounts, statements(add("1"), add("2")), statements(add("1"), add("2")))).Deadlocks)
	})
}

func TestThreeActorsCanDeadlockInACircle(t *testing.T) {
	on(t, oneEach, func(s site) {
		circle := s.scenario(accounts+"INSERT INTO accounts VALUES (3, 0)",
			statements(add("1"), add("2")), statements(add("2"), add("3")), statements(add("3"), add("1")))
		circle.Replay = "A1 B1 C1 A1 B1 C2 B1 A1"
		if s.Dialect == sqlock.MySQL { // It picks the loser by other rules.
			circle.Replay = ""
		}
		report := explore(s, circle)
		require.Nil(s, report.Failure, "%v", report)
		require.Positive(s, report.Deadlocks)
	})
}

func TestTheOneWhoClosesADeadlockLosesAtOnce(t *testing.T) {
	on(t, oneEach[:1], func(s site) {
		// With the server's own timeout, the first waiter would be the one to lose.
		var lost [2]bool
		noting := func(i int, work actor) actor {
			return func(ctx context.Context, db *sql.DB) error {
				err := work(ctx, db)
				lost[i] = errors.Is(sqlock.Classify(err), sqlock.ErrConflict)
				return err
			}
		}
		deadlock := s.scenario(accounts, noting(0, statements(add("1"), add("2"))), noting(1, statements(add("2"), add("1"))))
		deadlock.Replay = "A1 B1 A1 B2 A1"
		deadlock.Check = func(context.Context, *sql.DB) error { return nil }
		require.Equal(s, 1, explore(s, deadlock).Deadlocks)
		require.Equal(s, [2]bool{false, true}, lost)
	})
}

func TestANamedLockKeepsAnotherActorOut(t *testing.T) {
	on(t, oneEach, func(s site) {
		locked := func(ctx context.Context, db *sql.DB) error {
			conn, err := db.Conn(ctx)
			if err != nil {
				return err
			}
			defer conn.Close()
			if _, err := conn.ExecContext(ctx, s.pick("SELECT pg_advisory_lock(1)", "DO GET_LOCK(DATABASE(), 60)")); err != nil {
				return err
			}
			failure := s.withdraw(sql.LevelDefault, "")(ctx, db)
			_, err = conn.ExecContext(ctx, s.pick("SELECT pg_advisory_unlock(1)", "DO RELEASE_LOCK(DATABASE())"))
			return errors.Join(failure, err)
		}
		require.Greater(s, requireSafe(s, s.scenario(accounts, locked, locked)).Schedules, 2)
	})
}

func TestAnActorThatPollsGivesWay(t *testing.T) {
	on(t, oneEach, func(s site) {
		spinLocked := func(ctx context.Context, db *sql.DB) error {
			for taken := int64(0); taken == 0; {
				result, err := db.ExecContext(ctx, "UPDATE accounts SET balance = 0 WHERE id = 2 AND balance = 100")
				if err != nil {
					return err
				}
				taken, _ = result.RowsAffected()
			}
			return script("UPDATE accounts SET balance = 100 WHERE id = 2")(ctx, db)
		}
		report := explore(s, s.scenario(accounts, spinLocked, spinLocked))
		require.Nil(s, report.Failure)
		require.Contains(s, report.String(), "Not complete: actor B seemed to poll at waits_test.go:")
	})
}

func TestALoserIsLeftOutOnlyIfItLeftNothingBehind(t *testing.T) {
	on(t, oneEach, func(s site) {
		// swap fails if the balance has changed since it looked.
		swap := func(before string) actor {
			return func(ctx context.Context, db *sql.DB) error {
				var balance int
				if err := errors.Join(script(before)(ctx, db), db.QueryRowContext(ctx, "SELECT balance FROM accounts WHERE id = 1").Scan(&balance)); err != nil {
					return err
				}
				result, err := db.ExecContext(ctx, s.sql("UPDATE accounts SET balance = balance - 10 WHERE id = 1 AND balance = ?"), balance)
				if err != nil {
					return err
				}
				if n, _ := result.RowsAffected(); n == 0 {
					return errRefused
				}
				return nil
			}
		}
		requireSafe(s, s.scenario(accounts, swap("SELECT 1"), swap("SELECT 1")))
		requireRace(s, s.scenario(accounts, swap(add("2")), swap(add("2"))))
	})
}
