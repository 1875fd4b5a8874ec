package races

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/sqlocktest"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/races/db"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestCheckReportsJustTheMarkedLines(t *testing.T) {
	text, err := os.ReadFile("racy.go")
	require.NoError(t, err)
	var want, got []string
	for i, line := range strings.Split(string(text), "\n") {
		if _, kind, isMarked := strings.Cut(line, "// want "); isMarked {
			want = append(want, fmt.Sprint("racy.go:", i+1, " ", kind))
		}
	}
	printed, err := exec.CommandContext(t.Context(), harness.Generator(t), "check", "--json").Output()
	require.Error(t, err)
	var findings []struct {
		File, Kind string
		Line       int
	}
	require.NoError(t, json.Unmarshal(printed, &findings))
	for _, f := range findings {
		got = append(got, fmt.Sprint(f.File, ":", f.Line, " ", f.Kind))
	}
	require.Equal(t, want, got)
}

type request func(context.Context, Library) error

func with[A any](method func(Library, context.Context, A) error, a A) request {
	return func(ctx context.Context, l Library) error { return method(l, ctx, a) }
}

func withTwo[A, B any](method func(Library, context.Context, A, B) error, a A, b B) request {
	return func(ctx context.Context, l Library) error { return method(l, ctx, a, b) }
}

func withThree[A, B, C any](method func(Library, context.Context, A, B, C) error, a A, b B, c C) request {
	return func(ctx context.Context, l Library) error { return method(l, ctx, a, b, c) }
}

// addSubtitle is a careful writer, whom only a moved version can warn.
func addSubtitle(ctx context.Context, l Library) error {
	t, err := l.q.GetTitle(ctx, 1)
	if err != nil {
		return err
	}
	return oneRow(l.q.SetNameVersioned(ctx, db.SetNameVersionedParams{ID: 1, Name: t.Name + ": a life", ExpectedVersion: t.Version}))
}

func TestEachRaceShowsUnderInterleaveAndItsRemedyPasses(t *testing.T) {
	schema, err := os.ReadFile("schema.sql")
	require.NoError(t, err)
	const rows = `INSERT INTO readers (id, card, email, credit, keeper) VALUES (1, 'a', 'a', 10, true), (2, 'b', 'b', 10, true);
		INSERT INTO titles VALUES (1, 'Emma', 1); INSERT INTO gifts VALUES (1, 5)`
	server := harness.Server(t, sqlock.PostgreSQL)
	explore := func(t *testing.T, requests [2]request) sqlocktest.Report {
		scenario := sqlocktest.Scenario[*sql.DB]{Server: sqlocktest.OnSQL(server.Driver(), server.DSN), Schema: func(ctx context.Context, pool *sql.DB) error {
			_, err := pool.ExecContext(ctx, string(schema)+rows)
			return err
		}}
		for _, r := range requests {
			scenario.Actors = append(scenario.Actors, func(ctx context.Context, pool *sql.DB) error { return r(ctx, New(pool)) })
		}
		report, err := sqlocktest.Explore(t.Context(), scenario)
		require.NoError(t, err)
		return report
	}
	twice := func(r request) [2]request { return [2]request{r, r} }
	borrow := withTwo(Library.BorrowSafely, 1, 1)
	for name, c := range map[string]struct{ racy, mended [2]request }{
		"TopUp":        {twice(with(Library.TopUp, 1)), twice(with(Library.TopUpSafely, 1))},
		"PayFine":      {twice(with(Library.PayFine, 1)), twice(with(Library.PayFineSafely, 1))},
		"Borrow":       {twice(withTwo(Library.Borrow, 1, 1)), twice(borrow)},
		"WriteReceipt": {twice(with(Library.WriteReceipt, 1)), twice(with(Library.WriteReceiptSafely, 1))},
		"Leave":        {[2]request{with(Library.Leave, 1), borrow}, [2]request{with(Library.LeaveSafely, 1), borrow}},
		"Redeem":       {twice(withTwo(Library.Redeem, 1, 1)), twice(withTwo(Library.RedeemSafely, 1, 1))},
		"Lend":         {twice(withTwo(Library.Lend, 1, 1)), twice(withTwo(Library.LendSafely, 1, 1))},
		"Double":       {twice(with(Library.Double, 1)), twice(with(Library.DoubleSafely, 1))},
		"Rename":       {[2]request{withTwo(Library.Rename, 1, "Anna"), addSubtitle}, [2]request{withTwo(Library.RenameSafely, 1, "Anna"), addSubtitle}},
		"Reward":       {twice(withTwo(Library.Reward, 1, 1)), twice(withTwo(Library.RewardSafely, 1, 1))},
		"Retire": {
			[2]request{with(Library.Retire, 1), with(Library.Retire, 2)},
			[2]request{with(Library.RetireSafely, 1), with(Library.RetireSafely, 2)},
		},
		"Enrol": {
			[2]request{withThree(Library.Enrol, 3, "c", "new"), withThree(Library.Enrol, 4, "d", "new")},
			[2]request{withThree(Library.EnrolSafely, 3, "new", "c"), withThree(Library.EnrolSafely, 4, "new", "d")},
		},
		"Give": {
			[2]request{withThree(Library.Give, 1, 2, 3), withThree(Library.Give, 2, 1, 4)},
			[2]request{withThree(Library.GiveSafely, 1, 2, 3), withThree(Library.GiveSafely, 2, 1, 4)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			racy := explore(t, c.racy)
			require.True(t, racy.Failure != nil || racy.Deadlocks > 0, "%v", racy)
			mended := explore(t, c.mended)
			require.True(t, mended.Failure == nil && mended.Deadlocks == 0 && mended.Complete, "%v", mended)
		})
	}
}
