package interleave

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/sqlocktest"
)

// placeOf returns the line of a file that ends with a comment.
func placeOf(s site, file, comment string) string {
	text, err := os.ReadFile(file)
	require.NoError(s, err)
	i := slices.IndexFunc(strings.Split(string(text), "\n"), func(line string) bool { return strings.HasSuffix(line, "// "+comment) })
	require.NotEqual(s, -1, i, comment)
	return fmt.Sprintf("%s:%d", file, i+1)
}

func requireBlames(s site, failure *sqlocktest.Failure, file, first, second string) {
	s.Helper()
	_, advice, _ := strings.Cut(failure.String(), "Change these two lines:\n")
	lines := strings.Split(advice, "\n")
	require.Greater(s, len(lines), 2, failure)
	blamed := []string{strings.Fields(lines[0])[0], strings.Fields(lines[1])[0]}
	require.Equal(s, []string{placeOf(s, file, first), placeOf(s, file, second)}, blamed, "%v", failure)
}

func TestAFailureShowsTheLinesTheStatementsAndTheRows(t *testing.T) {
	on(t, standardTargets, func(s site) {
		racy := s.scenario(accounts, s.withdraw(sql.LevelDefault, ""), s.withdraw(sql.LevelDefault, ""))
		failure := requireRace(s, racy)
		s.Log(failure)
		requireBlames(s, failure, "main_test.go", "the read", "the write")
		require.Equal(s, "A1 B3 A2", failure.Replay)
		for _, part := range []string{
			s.sql("SELECT balance FROM accounts WHERE id = ? [1] -> 1 row"), "Between them, B writes accounts.",
			"accounts id balance this schedule 1 90 A then B 1 80", `set Replay: "A1 B3 A2"`,
		} {
			require.Contains(s, strings.Join(strings.Fields(failure.String()), " "), part)
		}

		racy.Replay = " a1 B3\r\nA2 "
		replayed := explore(s, racy)
		require.Equal(s, sqlocktest.Report{Schedules: 1}, sqlocktest.Report{Schedules: replayed.Schedules, Complete: replayed.Complete})
		require.Equal(s, failure.String(), replayed.Failure.String())

		racy.Actors = []actor{s.withdraw(sql.LevelDefault, " FOR UPDATE"), s.withdraw(sql.LevelDefault, " FOR UPDATE")}
		_, err := sqlocktest.Explore(s.Context(), racy)
		require.ErrorContains(s, err, "Replay does not fit")
	})
}

func TestEveryScheduleWithinThePreemptionsRunsOnce(t *testing.T) {
	on(t, oneEach, func(s site) {
		read := statements("SELECT * FROM accounts", "SELECT * FROM accounts")
		// Three steps of one actor and three of another have 20 orders. Those with n preemptions have n + 2 stretches.
		for preemptions, want := range map[int]int{1: 6, 2: 14, 3: 18, 4: 20} {
			readers := s.scenario(accounts, read, read)
			readers.Preemptions = preemptions
			require.Equal(s, want, requireSafe(s, readers).Schedules)
		}
		cut := s.scenario(accounts, read, read)
		cut.MaxSchedules = 3
		report := explore(s, cut)
		require.False(s, report.Complete)
		require.Equal(s, 3, report.Schedules)
		require.Contains(s, report.String(), "Not complete: MaxSchedules is 3")
	})
}

func TestCheckTakesThePlaceOfTheComparison(t *testing.T) {
	on(t, oneEach, func(s site) {
		atLeast := func(least int) actor {
			return func(ctx context.Context, db *sql.DB) error {
				var spent int
				if err := db.QueryRowContext(ctx, "SELECT 200 - sum(balance) FROM accounts").Scan(&spent); err != nil || spent >= least {
					return err
				}
				return errRefused
			}
		}
		racy := s.scenario(accounts, s.withdraw(sql.LevelDefault, ""), s.withdraw(sql.LevelDefault, ""))
		racy.Check = atLeast(10)
		requireSafe(s, racy)
		racy.Check = atLeast(20)
		failure := requireRace(s, racy)
		require.ErrorIs(s, failure.Err, errRefused)
		requireBlames(s, failure, "main_test.go", "the read", "the write")
		racy.Check = atLeast(30)
		require.Contains(s, requireRace(s, racy).String(), "even when the actors run one at a time")
	})
}

// A recorder is a test that only notes whether it has failed.
type recorder struct {
	testing.TB
	failures []string
}

func (r *recorder) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

func TestInterleaveFailsTheTestOnlyForARace(t *testing.T) {
	on(t, oneEach[:1], func(s site) {
		for lock, failures := range map[string]int{"": 1, " FOR UPDATE": 0} {
			test := &recorder{TB: s.T}
			sqlocktest.Interleave(test, s.scenario(accounts, s.withdraw(sql.LevelDefault, lock), s.withdraw(sql.LevelDefault, lock)))
			require.Len(s, test.failures, failures)
		}
	})
}
