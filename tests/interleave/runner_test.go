package interleave

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"errors"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	core "github.com/sqlock/sqlock/internal/explore"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/sqlocktest"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/live"
)

// twice returns a scenario in which both actors make a runner, and do the same with it.
func (b bench[DB]) twice(work func(context.Context, *retry.Runner) error) sqlocktest.Scenario[DB] {
	actor := func(ctx context.Context, db DB) error {
		runner, err := b.newRunner(ctx, db)
		if err != nil {
			return err
		}
		return work(ctx, runner)
	}
	return sqlocktest.Scenario[DB]{
		Server: b.server, Schema: b.script(b.schema(false)), Setup: b.script(b.firstRow("marks")), Actors: []func(context.Context, DB) error{actor, actor},
	}
}

func hit(ctx context.Context, runner *retry.Runner) error {
	_, err := live.New(runner).Marks.AddHits(ctx, 1, 1)
	return err
}

// Behind any other wrapper or tracer, the write would take a transaction.
func TestARunnerWritesWithNoTransactionAsInProductionEvenInASlowSchedule(t *testing.T) {
	on(t, harness.Only(harness.Plain, sqlock.PostgreSQL), func(s site) {
		if s.Native {
			s.nativeBench().requireOneStep()
		} else {
			s.standardBench().requireOneStep()
		}
	})
}

// A runner's first write to a table takes a transaction, and so would one that comes a second later.
func (b bench[DB]) requireOneStep() {
	const inSerialRuns = 10
	var runs atomic.Int64
	hits := b.twice(func(ctx context.Context, runner *retry.Runner) error {
		err := hit(ctx, runner)
		if runs.Add(1) == inSerialRuns+1 {
			time.Sleep(1100 * time.Millisecond)
		}
		return errors.Join(err, hit(ctx, runner))
	})
	hits.Replay = "A3 B3"
	require.Nil(b, explore(b.site, hits).Failure)
	require.EqualValues(b, inSerialRuns+2, runs.Load())
}

func TestAKeyAppliesOnceInEverySchedule(t *testing.T) {
	on(t, harness.Only(oneEach, sqlock.PostgreSQL), func(s site) {
		requireSafe(s, s.standardBench().twice(func(ctx context.Context, runner *retry.Runner) error {
			if err := runner.Install(ctx); err != nil {
				return err
			}
			return runner.Do(ctx, func(ctx context.Context, _ *retry.Tx) error { return hit(ctx, runner) }, retry.IdempotencyKey("k"))
		}))
	})
}

// A saboteur is a driver that takes something out of each statement.
type saboteur struct {
	driver.Driver
	unwanted *regexp.Regexp
	with     string
}

type fullConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
}

type sabotaged struct {
	fullConn
	edit func(string) string
}

func (s saboteur) Open(dsn string) (driver.Conn, error) {
	conn, err := s.Driver.Open(dsn)
	if err != nil {
		return nil, err
	}
	return &sabotaged{conn.(fullConn), func(text string) string { return s.unwanted.ReplaceAllString(text, s.with) }}, nil
}

func (c *sabotaged) PrepareContext(ctx context.Context, text string) (driver.Stmt, error) {
	return c.fullConn.PrepareContext(ctx, c.edit(text))
}

func (c *sabotaged) ExecContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Result, error) {
	return c.fullConn.ExecContext(ctx, c.edit(text), args)
}

func (c *sabotaged) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	return c.fullConn.QueryContext(ctx, c.edit(text), args)
}

func TestTakingOutAVersionPredicateOrALockClauseIsFound(t *testing.T) {
	on(t, oneEach, func(s site) {
		plain, err := s.server.Open()
		require.NoError(s, err)
		defer plain.Close()
		const lock = " FOR (NO KEY )?UPDATE( SKIP LOCKED)?"
		for _, c := range []struct {
			table, write   string
			unwanted, with string
		}{
			{"meters", "Update", "([\"`]version[\"`]) = (\\?|\\$\\d+::bigint)", "$1 >= $2"},
			{"meters", "Lock", lock, ""},
			{"meters", "CombinedTx", lock, ""},
			{"marks", "Modify by token", lock, ""},
			{"marks", "Claim", lock, ""},
		} {
			b := s.standardBench()
			b.Driver = "saboteur " + rand.Text()
			sql.Register(b.Driver, saboteur{plain.Driver(), regexp.MustCompile(c.unwanted), c.with})
			b.server = sqlocktest.OnSQL(b.Driver, s.server.DSN)
			database := b.migrate(false)
			w := map[string]map[string]write{"meters": meterWrites(), "marks": markWrites()}[c.table][c.write]
			result, err := core.RunIn(s.Context(), database, core.Scenario[*sql.DB](b.scenario(b.firstRow(c.table), w, w)), core.Patience)
			require.NoError(s, err)
			require.NotNil(s, result.Failure, c.write)
		}
	})
}
