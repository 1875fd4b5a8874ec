package interleave

import (
	"context"
	"database/sql"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/tests/harness"
)

func (s site) anomalies(level sql.IsolationLevel) map[string]scenario {
	audit := inTx(level, func(ctx context.Context, tx *sql.Tx) error {
		var first, second int
		if err := tx.QueryRowContext(ctx, "SELECT balance FROM accounts WHERE id = 1").Scan(&first); err != nil {
			return err
		}
		if err := tx.QueryRowContext(ctx, "SELECT balance FROM accounts WHERE id = 2").Scan(&second); err != nil || first+second == 200 {
			return err
		}
		return errRefused
	})
	transfer := statements("UPDATE accounts SET balance = balance - 10 WHERE id = 1", "UPDATE accounts SET balance = balance + 10 WHERE id = 2")
	// writeIf makes a write if a count is as wanted.
	writeIf := func(count string, wanted int, write string) actor {
		return inTx(level, func(ctx context.Context, tx *sql.Tx) error {
			var n int
			if err := tx.QueryRowContext(ctx, count).Scan(&n); err != nil {
				return err
			}
			if n != wanted {
				return errRefused
			}
			_, err := tx.ExecContext(ctx, write)
			return err
		})
	}
	const funded, all = "SELECT count(*) FROM accounts WHERE balance > 0", "SELECT count(*) FROM accounts"
	return map[string]scenario{
		"lost update": s.scenario(accounts, s.withdraw(level, ""), s.withdraw(level, "")),
		"read skew":   s.scenario(accounts, audit, transfer),
		"write skew": s.scenario(accounts,
			writeIf(funded, 2, "UPDATE accounts SET balance = 0 WHERE id = 1"), writeIf(funded, 2, "UPDATE accounts SET balance = 0 WHERE id = 2")),
		"phantom": s.scenario(accounts, writeIf(all, 2, "INSERT INTO accounts VALUES (3, 0)"), writeIf(all, 2, "INSERT INTO accounts VALUES (4, 0)")),
	}
}

func TestEachIsolationLevelShowsJustTheAnomaliesThatItAllows(t *testing.T) {
	on(t, append(harness.Heavy(t, standardTargets), harness.SnapshotIsolation), func(s site) {
		everything := []string{"lost update", "read skew", "write skew", "phantom"}
		allowed := map[sql.IsolationLevel][]string{
			sql.LevelReadUncommitted: everything,
			sql.LevelReadCommitted:   everything,
			sql.LevelRepeatableRead:  {"write skew", "phantom"},
			sql.LevelSerializable:    nil,
		}
		if !s.postgres() && !checksSnapshot(s) { // InnoDB writes over a row that is newer than the snapshot.
			allowed[sql.LevelRepeatableRead] = []string{"lost update", "write skew", "phantom"}
		}
		for level, want := range allowed {
			var found []string
			for name, scenario := range s.anomalies(level) {
				report := explore(s, scenario)
				require.True(s, report.Complete || report.Failure != nil, "%v, %s: %v", level, name, report)
				if report.Failure != nil {
					found = append(found, name)
				}
			}
			require.ElementsMatch(s, want, found, level.String())
		}
	})
}

func checksSnapshot(s site) (isOn bool) {
	db, err := s.server.Open()
	require.NoError(s, err)
	defer db.Close()
	if s.Dialect == sqlock.MariaDB {
		require.NoError(s, db.QueryRowContext(s.Context(), "SELECT @@innodb_snapshot_isolation").Scan(&isOn))
	}
	return isOn
}
