package sqlite

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/load"
)

const addOne = "UPDATE accounts SET balance = balance + 1, version = version + 1 WHERE id = 1"

// increment has the ways of load.Increment, and the two of a statement with no transaction.
func increment(ctx context.Context, runner *retry.Runner, n int64) error {
	switch n % 13 {
	case 0, 4:
		return errorOf(runner.ExecContext(ctx, addOne))
	case 8:
		return runner.QueryRowContext(ctx, addOne+" RETURNING balance").Scan(new(int64))
	}
	return load.Increment(ctx, runner, n)
}

// requireExact requires that each call has got a definite answer, and that the answer was true.
func requireExact(e *env, tally *load.Tally) {
	e.Helper()
	require.Positive(e, tally.Applied.Load(), tally)
	require.Positive(e, tally.Failed.Load(), tally)
	require.Zero(e, tally.Unknown.Load(), tally)
	require.Equal(e, tally.Applied.Load(), load.Total(e), tally)
}

// A fuse is a context that ends when it has been looked at so many times.
type fuse struct {
	context.Context
	left   atomic.Int64
	cancel context.CancelFunc
}

func newFuse(parent context.Context, looks int64) *fuse {
	f := new(fuse)
	f.Context, f.cancel = context.WithCancel(parent)
	f.left.Store(looks)
	return f
}

func (f *fuse) burn() {
	if f.left.Add(-1) < 0 {
		f.cancel()
	}
}

func (f *fuse) Done() <-chan struct{} { f.burn(); return f.Context.Done() }

func (f *fuse) Err() error { f.burn(); return f.Context.Err() }

func TestACallThatIsCancelledAtAnyStageSaysTrulyWhetherItWasStored(t *testing.T) {
	inBothJournals(t, func(e *env) {
		e.Accounts(load.Accounts)
		var tally load.Tally
		for way := range int64(13) {
			for looks, reachedEnd := int64(0), false; !reachedEnd; looks++ {
				ctx := newFuse(e.Ctx, looks)
				tally.Note(increment(ctx, e.Runner, way))
				reachedEnd = ctx.left.Load() >= 0
				ctx.cancel()
				require.NoError(e, tally.Check(load.Total(e)), "way %d, cancelled at look %d", way, looks)
			}
		}
		requireExact(e, &tally)
	})
}

func TestTotalsAreExactThoughDeadlinesStrikeAmongManyCallers(t *testing.T) {
	inBothJournals(t, func(e *env) {
		e.Accounts(load.Accounts)
		var tally load.Tally
		more := func() bool { return tally.Applied.Load() < 150 || tally.Failed.Load() < 400 }
		tally.Drive(more, func(n int64) error {
			limit := time.Duration(40+n%37) * time.Microsecond << (n % 17) // From before BEGIN to long after COMMIT.
			ctx, cancel := context.WithTimeout(e.Ctx, limit)
			defer cancel()
			return increment(ctx, e.Runner, n)
		})
		requireExact(e, &tally)
	})
}

const endless = "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n)"

// requireNothingAfter has a statement end the transaction behind the back of a callback that ignores all errors.
func requireNothingAfter(e *env, ending func(ctx context.Context) error) {
	e.Helper()
	before := load.Total(e)
	goOn := func(ctx context.Context) error {
		must(e.Runner.ExecContext(ctx, addOne))(e)
		require.Error(e, ending(ctx))
		_, _ = e.Runner.ExecContext(ctx, addOne)
		_, _ = e.Lab.Accounts.AddBalance(ctx, 1, 1)
		return nil
	}
	inner := func(ctx context.Context, _ *retry.Tx) error { return goOn(ctx) }
	for _, callback := range []func(context.Context, *retry.Tx) error{
		inner,
		func(ctx context.Context, tx *retry.Tx) error {
			e.Exec(tx, addOne)
			_ = e.Runner.Do(ctx, inner)
			_, _ = tx.ExecContext(ctx, addOne)
			return nil
		},
	} {
		err := e.Runner.Do(e.Ctx, callback)
		require.Error(e, err)
		require.NotErrorIs(e, err, sqlock.ErrCommitUnknown)
		require.Equal(e, before, load.Total(e))
	}

	own := must(e.Other.BeginTx(e.Ctx, nil))(e)
	ctx, _ := e.Runner.Join(e.Ctx, own)
	e.Must(goOn(ctx))
	require.Error(e, own.Commit())
	require.Equal(e, before, load.Total(e))
}

func TestNothingIsStoredAfterAnErrorThatEndsTheTransaction(t *testing.T) {
	inBothJournals(t, func(e *env) {
		e.Accounts(1)
		e.Alter(`CREATE TABLE strict_keys (id integer PRIMARY KEY ON CONFLICT ROLLBACK); INSERT INTO strict_keys VALUES (1);
			CREATE TRIGGER refuse BEFORE INSERT ON tallies BEGIN SELECT RAISE(ROLLBACK, 'no'); END`)
		requireNothingAfter(e, func(ctx context.Context) error {
			return errorOf(e.Runner.ExecContext(ctx, "INSERT INTO strict_keys VALUES (1)"))
		})
		requireNothingAfter(e, func(ctx context.Context) error {
			return errorOf(e.Lab.Tallies.Insert(ctx, lab.InsertTallyParams{ID: 1}))
		})
		requireNothingAfter(e, func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
			defer cancel()
			return errorOf(e.Runner.ExecContext(ctx, "UPDATE accounts SET balance = "+endless))
		})
	})
}

func TestTotalsAreExactThoughATriggerRollsBackAmongManyCallers(t *testing.T) {
	inBothJournals(t, func(e *env) {
		e.Accounts(load.Accounts)
		e.Alter("CREATE TRIGGER unlucky AFTER UPDATE ON accounts WHEN random() % 7 = 0 BEGIN SELECT RAISE(ROLLBACK, 'unlucky'); END")
		var tally load.Tally
		tally.Drive(load.Times(300), func(n int64) error { return increment(e.Ctx, e.Runner, n) })
		requireExact(e, &tally)
	})
}

func TestTotalsAreExactThoughTheDiskFillsUp(t *testing.T) {
	inBothJournals(t, func(e *env) {
		e.Accounts(load.Accounts)
		e.Alter("CREATE TABLE filler (data blob); CREATE TRIGGER fill AFTER UPDATE ON accounts BEGIN INSERT INTO filler VALUES (zeroblob(4000)); END")
		e.LimitPool(1) // The limit is a connection's.
		allow := func(pages int64) {
			e.Exec(e.DB, fmt.Sprint("PRAGMA max_page_count = ", e.Int("PRAGMA page_count")+pages))
		}
		var tally load.Tally
		for range 3 {
			allow(40)
			applied := tally.Applied.Load()
			tally.Drive(load.Times(100), func(n int64) error { return increment(e.Ctx, e.Runner, n) })
			require.Greater(e, tally.Applied.Load(), applied, "it recovers when there is room")
			require.Contains(e, tally.String(), "full")
			requireExact(e, &tally)
		}
	})
}

const (
	fileVariable = "SQLOCK_TEST_SQLITE_FILE"
	workers      = 4
	callsEach    = 30
)

// runClient is a process whose calls each have a key. It prints a line for each that has been applied, now or earlier.
func runClient(file string) int {
	ctx := context.Background()
	db, err := sql.Open(driver, file)
	var runner *retry.Runner
	if err == nil {
		runner, err = retry.New(ctx, db, retry.Config{})
	}
	if err == nil {
		err = errors.Join(harness.Together(workers, func(worker int) error {
			for call := range callsEach {
				key := retry.IdempotencyKey(fmt.Sprint(os.Args[1], " ", worker, " ", call))
				err := runner.Do(ctx, func(ctx context.Context, _ *retry.Tx) error { return increment(ctx, runner, int64(call)) }, key)
				if err != nil && !errors.Is(err, sqlock.ErrAlreadyApplied) {
					return err
				}
				fmt.Println("applied")
			}
			return nil
		})...)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// client runs such a process, and kills it after so many calls, unless that is 0.
func client(e *env, name, killAfter int) (told int64, _ error) {
	var stderr strings.Builder
	process := exec.CommandContext(e.Ctx, os.Args[0], fmt.Sprint(name))
	process.Env, process.Stderr = append(os.Environ(), fileVariable+"="+plain(e).DSN), &stderr
	lines, err := process.StdoutPipe()
	if err = errors.Join(err, process.Start()); err != nil {
		return 0, err
	}
	for scanner := bufio.NewScanner(lines); scanner.Scan(); {
		if told++; told == int64(killAfter) {
			err = process.Process.Kill()
		}
	}
	if ended := process.Wait(); (ended == nil) != (killAfter == 0) || stderr.Len() > 0 {
		return told, fmt.Errorf("process %d ended with %w: %s", name, ended, &stderr)
	}
	return told, err
}

func TestFourProcessesKeepTheTotalThoughOneIsKilled(t *testing.T) {
	inBothJournals(t, func(e *env) {
		e.Install()
		e.Accounts(load.Accounts)
		var told atomic.Int64
		e.Must(errors.Join(harness.Together(4, func(i int) error {
			n, err := client(e, i, []int{10, 0, 0, 0}[i])
			told.Add(n)
			return err
		})...))
		require.InDelta(e, told.Load()+workers/2, load.Total(e), workers/2, "each killed worker may have committed once more than it said")
		require.Less(e, load.Total(e), int64(4*workers*callsEach))

		must(client(e, 0, 0))(e)
		require.EqualValues(e, 4*workers*callsEach, load.Total(e))
		require.Equal(e, []string{"ok"}, harness.Column[string](e, e.Other, "PRAGMA integrity_check"))
	})
}
