package suite

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/proxy"
)

// atCommit has PostgreSQL run a body when a transaction that added an audit row commits.
func atCommit(e *env, body string) {
	e.Alter(`CREATE FUNCTION at_commit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ` + body + ` RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON audits INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION at_commit()`)
}

func TestAFatalErrorAtCommitProvesNothing(t *testing.T) {
	harness.OnRecentPostgreSQL(t, harness.Direct(harness.Only(harness.Plain, sqlock.PostgreSQL)), nil, func(e *env) {
		atCommit(e, "PERFORM pg_sleep(60);")
		n, err := attempts(e, func(ctx context.Context, tx *retry.Tx, _ int) error {
			e.Must(e.Audit(ctx, tx, "a"))
			return errorOf(tx.ExecContext(ctx, "SET LOCAL transaction_timeout = '1s'"))
		})
		require.ErrorIs(e, err, sqlock.ErrCommitUnknown)
		require.Equal(e, 1, n)
	})
}

func TestASessionThatIdledOutBeforeCommitIsRetried(t *testing.T) {
	harness.On(t, harness.Direct(pgxTargets), func(e *env) { // lib/pq hides the error, so there it is unknown.
		n, err := attempts(e, func(ctx context.Context, tx *retry.Tx, attempt int) error {
			e.Must(e.Audit(ctx, tx, "a"))
			if attempt == 1 {
				pid := harness.Column[int64](e, tx, "SELECT pg_backend_pid()")[0]
				e.Exec(tx, "SET LOCAL idle_in_transaction_session_timeout = 1")
				e.Await("the session is gone", func() bool { return e.Int("SELECT count(*) FROM pg_stat_activity WHERE pid = ?", pid) == 0 })
			}
			return nil
		})
		e.Must(err)
		require.Equal(e, 2, n)
		require.Equal(e, []string{"a"}, e.Audits())
	})
}

func TestATransactionThatRanOutOfTimeIsNotRetried(t *testing.T) {
	harness.OnRecentPostgreSQL(t, harness.Direct(harness.Only(harness.Plain, sqlock.PostgreSQL)), nil, func(e *env) {
		for _, setLocally := range []bool{true, false} {
			if !setLocally {
				e.DB = e.Pool(e.Database.With("transaction_timeout=500"))
				e.Use(retry.Config{})
			}
			n, err := attempts(e, func(ctx context.Context, tx *retry.Tx, _ int) error {
				if setLocally {
					e.Exec(tx, "SET LOCAL transaction_timeout = 500")
				}
				return errorOf(tx.ExecContext(ctx, "SELECT pg_sleep(60)"))
			}, retry.MaxAttempts(2))
			require.Regexp(e, "transaction.timeout", err)
			require.Equal(e, 1, n)
		}
	})
}

func TestARowThatIsTooLargeIsSentOnce(t *testing.T) {
	harness.On(t, harness.Only(harness.All, sqlock.MariaDB), func(e *env) {
		huge := make([]byte, 17<<20)
		n, err := attempts(e, func(ctx context.Context, _ *retry.Tx, _ int) error {
			return errorOf(e.Lab.Blobs.Insert(ctx, lab.InsertBlobParams{ID: []byte("k"), Body: huge}))
		}, retry.MaxAttempts(2))
		require.ErrorContains(e, err, "max_allowed_packet")
		require.Equal(e, 1, n)

		err = errorOf(e.Runner.ExecContext(e.Ctx, "INSERT INTO blobs (id, body) VALUES ('k', ?)", huge))
		require.ErrorContains(e, err, "max_allowed_packet")
		require.NotErrorIs(e, err, sqlock.ErrCommitUnknown)
	})
}

func TestAConnectionErrorThatAFunctionRaisesIsAnOrdinaryFailure(t *testing.T) {
	const raise = "RAISE 'the other server is down' USING ERRCODE = '08006';"
	harness.On(t, postgresTargets, func(e *env) {
		atCommit(e, raise)
		for _, statement := range []string{"DO $$ BEGIN " + raise + " END $$", insertNote("A", 1)} {
			n, inside := attempts(e, func(ctx context.Context, tx *retry.Tx, _ int) error { return errorOf(tx.ExecContext(ctx, statement)) })
			require.Equal(e, 1, n)
			for _, err := range []error{inside, errorOf(e.Runner.ExecContext(e.Ctx, statement))} {
				require.ErrorContains(e, err, "the other server is down")
				require.NotErrorIs(e, err, sqlock.ErrCommitUnknown)
			}
		}
	})
}

func TestASelectThatMayWriteIsUnknownWhenItsReplyIsLost(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		e.Alter(e.Pick("CREATE FUNCTION pay() RETURNS int LANGUAGE sql AS $$ "+harness.Touch(1)+" RETURNING 1 $$",
			"CREATE FUNCTION pay() RETURNS int DETERMINISTIC BEGIN "+harness.Touch(1)+"; RETURN 1; END"))
		p := e.ThroughProxy(retry.Config{})
		for query, unknown := range map[string]bool{"SELECT pay()": true, "SELECT COALESCE(max(id), 0) FROM accounts WHERE id IN (1)": false} {
			p.Set(proxy.Once(proxy.Has(query), proxy.CutAfter, nil))
			err := e.Runner.QueryRowContext(e.Ctx, query).Scan(new(int))
			require.Error(e, err)
			require.Equal(e, unknown, errors.Is(err, sqlock.ErrCommitUnknown), "%s: %v", query, err)
		}
	})
}

func TestACancelledWriteOutsideATransactionIsUnknown(t *testing.T) {
	harness.On(t, harness.Direct(harness.Plain), func(e *env) {
		e.Accounts(1)
		p := e.ThroughProxy(retry.Config{})
		ctx, cancel := context.WithCancel(e.Ctx)
		p.Set(proxy.Once(proxy.Has(harness.Touch(1)), proxy.SilenceAfter, nil))
		wait := harness.Go(func() error { return errorOf(e.Runner.ExecContext(ctx, harness.Touch(1))) })
		e.Await("it is applied", func() bool { return e.Int("SELECT balance FROM accounts") == 1 })
		cancel()
		require.ErrorIs(e, wait(), sqlock.ErrCommitUnknown)
		require.ErrorIs(e, wait(), context.Canceled)
		require.NotErrorIs(e, errorOf(e.Runner.ExecContext(ctx, harness.Touch(1))), sqlock.ErrCommitUnknown, "this one was never sent")
		require.NotErrorIs(e, errorOf(e.Runner.ExecContext(e.Ctx, e.SQL("DELETE FROM accounts WHERE id = ?"), make(chan int))), sqlock.ErrCommitUnknown)
	})
}

// The manual says so. The conversion happens in the caller's own sql.Row, which reports to nobody else.
func TestAValueThatTheCallersScanCannotConvertDoesNotFailTheTransaction(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Must(e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error {
			require.Error(e, tx.QueryRowContext(ctx, "SELECT 'text'").Scan(new(int)))
			return e.Audit(ctx, tx, "a")
		}))
		require.Equal(e, []string{"a"}, e.Audits())
	})
}

func TestATransactionThatMadeItselfReadOnlyIsNoFailover(t *testing.T) {
	harness.On(t, postgresTargets, func(e *env) {
		holding := harness.NewBarrier(4)
		harness.Together(4, func(int) error {
			return e.Runner.Do(e.Ctx, func(context.Context, *retry.Tx) error { holding.Wait(); return nil })
		})
		n, err := attempts(e, func(ctx context.Context, tx *retry.Tx, _ int) error {
			e.Exec(tx, "SET TRANSACTION READ ONLY")
			return e.Audit(ctx, tx, "a")
		}, retry.MaxAttempts(2))
		requireDriverError(e, err)
		_, idle := e.Connections()
		require.Equal(e, []int{1, 4}, []int{n, idle})
	})
}

func TestSessionsThatDoNotCommitByThemselvesWork(t *testing.T) {
	for _, setting := range []string{"autocommit=0", "completion_type=1", "completion_type=2"} {
		t.Run(setting, func(t *testing.T) {
			harness.On(t, innoDBTargets, func(e *env) {
				e.Accounts(1)
				e.DB = e.Pool(e.Database.With(setting)) // The pool's check shows that the setting is kept.
				e.LimitPool(1)
				e.Use(retry.Config{MaxAttempts: 1})
				for i := range int64(3) {
					require.Equal(e, 4*i, account(e, 1).Balance)
					e.Exec(e.Other, harness.Touch(1))
					require.Equal(e, 4*i+1, account(e, 1).Balance, "the first read left its snapshot open")
					must(e.Lab.Accounts.Modify(e.Ctx, 1, deposit(2), retry.Isolation(sql.LevelReadCommitted)))(e)
					require.ErrorIs(e, errorOf(e.Lab.Accounts.AddBalance(e.Ctx, 2, 1)), sqlock.ErrNotFound)
					e.Exec(e.Runner, harness.Touch(1))
					require.Equal(e, 4*i+4, e.Int("SELECT balance FROM accounts"))
				}
			})
		})
	}
}

func TestATakenKeyIsNamedInEveryLanguage(t *testing.T) {
	harness.On(t, innoDBTargets, func(e *env) {
		const hostileValue = "x' for key 'secret"
		e.Must(e.Audit(e.Ctx, e.Other, hostileValue))
		for _, language := range []string{"en_US", "fr_FR", "de_DE", "ja_JP", "cs_CZ", "hu_HU", "zh_CN"} {
			err := e.RunnerOn(e.Pool(e.Database.With("lc_messages="+language)), retry.Config{}).Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error {
				return e.Audit(ctx, tx, hostileValue)
			})
			var exists *sqlock.ExistsError
			require.ErrorAs(e, err, &exists)
			require.Equal(e, "PRIMARY", exists.Constraint, language)
		}
	})
}

func TestAWriteWhoseRowsAreCutShortByItsContextIsUnknown(t *testing.T) {
	harness.On(t, harness.Only(harness.Plain, sqlock.PostgreSQL, sqlock.MariaDB), func(e *env) {
		const insert = "INSERT INTO tickets (open) VALUES (true), (true) RETURNING id"
		for _, query := range []func(context.Context) *sql.Rows{
			func(ctx context.Context) *sql.Rows { return must(e.Runner.QueryContext(ctx, insert))(e) },
			func(ctx context.Context) *sql.Rows { return must(sqlxRunner(e).QueryxContext(ctx, insert))(e).Rows },
		} {
			ctx, cancel := context.WithCancel(e.Ctx)
			rows := query(ctx)
			cancel()
			e.AwaitInProcess("the connection is given up", func() bool { return e.InUse() == 0 })
			require.ErrorIs(e, drain(rows, nil), sqlock.ErrCommitUnknown)
		}
	})
}

func TestAPreparedWriteWhoseRowsAreCutShortByItsContextStoresNothing(t *testing.T) {
	harness.On(t, harness.Only(harness.Plain, sqlock.PostgreSQL, sqlock.MariaDB), func(e *env) {
		insert := must(e.Runner.PrepareContext(e.Ctx, "INSERT INTO tickets (open) VALUES (true), (true) RETURNING id"))(e)
		defer insert.Close()
		stored := func() int64 { return e.Int("SELECT count(*) FROM tickets") }
		cancelling := func(read func(ctx context.Context, cancel func()) error) error {
			ctx, cancel := context.WithCancel(e.Ctx)
			defer cancel()
			return read(ctx, func() {
				cancel()
				e.AwaitInProcess("the connection is given up", func() bool { return e.InUse() == 0 })
			})
		}
		for rowsRead := range 3 {
			require.ErrorIs(e, cancelling(func(ctx context.Context, cancel func()) error {
				rows := must(insert.QueryContext(ctx))(e)
				for range rowsRead {
					require.True(e, rows.Next())
				}
				cancel()
				return drain(rows, nil)
			}), context.Canceled)
		}
		require.ErrorIs(e, cancelling(func(ctx context.Context, cancel func()) error {
			row := insert.QueryRowContext(ctx)
			cancel()
			return row.Scan(new(int64))
		}), context.Canceled)
		require.Zero(e, stored())

		e.Must(drain(insert.QueryContext(e.Ctx)))
		require.EqualValues(e, 2, stored())
		// A Row reports nothing that happens once its Scan has begun, so by then the write must have committed.
		e.Must(cancelling(func(ctx context.Context, cancel func()) error {
			return insert.QueryRowContext(ctx).Scan(scanning(cancel))
		}))
		require.EqualValues(e, 4, stored())
	})
}

// scanning is a sql.Scanner that calls a function.
type scanning func()

func (s scanning) Scan(any) error {
	s()
	return nil
}

func TestAProcedureThatFailsHalfWayOutsideATransactionIsUnknown(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, innoDBTargets, func(e *env) {
		e.Accounts(1)
		e.Alter("CREATE PROCEDURE pay() BEGIN " + harness.Touch(1) + "; INSERT INTO accounts (id) VALUES (1); END")
		require.ErrorIs(e, errorOf(e.Runner.ExecContext(e.Ctx, "CALL pay()")), sqlock.ErrCommitUnknown)
		require.EqualValues(e, 1, account(e, 1).Balance)
		single := errorOf(e.Runner.ExecContext(e.Ctx, "-- one; only\nINSERT INTO accounts (id, owner) VALUES (1, 'a;b');"))
		require.ErrorIs(e, sqlock.Classify(single), sqlock.ErrExists)
	})
}
