package suite

import (
	"context"
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/pgxtest"
	"github.com/sqlock/sqlock/pgxtx"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/sqlocktest"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/books"
	"github.com/sqlock/sqlock/tests/lab/gen/club"
	"github.com/sqlock/sqlock/tests/lab/gen/native"
	"github.com/sqlock/sqlock/tests/lab/gen/nativedb"
	"github.com/sqlock/sqlock/tests/load"
)

// rolledBack runs a user's test, and then checks that it has left nothing.
func (c *clubEnv) rolledBack(config retry.Config, test func(e *env, runner *retry.Runner, store *club.Store)) {
	c.Run("a user's test", func(t *testing.T) {
		own := *c.env
		own.T = t
		var runner *retry.Runner
		if c.PGX != nil {
			runner = pgxtest.RolledBack(t, c.Twin(c.DB), config).Runner
		} else {
			runner = sqlocktest.RolledBack(t, c.DB, config)
		}
		test(&own, runner, club.New(runner))
	})
	require.Zero(c, c.Int("SELECT (SELECT count(*) FROM members) + (SELECT count(*) FROM profiles) + (SELECT count(*) FROM events)"))
}

func TestARolledBackRunnerBehavesAsIfEachCallCommitted(t *testing.T) {
	harness.NeedsMoreRights(t)
	inClub(t, harness.All, func(c *clubEnv, _ *env) {
		c.rolledBack(retry.Config{Ledger: true}, func(e *env, runner *retry.Runner, store *club.Store) {
			e.Exec(runner, "INSERT INTO events (what) VALUES ('first')")
			e.Must(runner.Install(e.Ctx))
			m := must(store.Members.Insert(e.Ctx, newMember(1)))(e)
			require.ErrorIs(e, errorOf(store.Members.Insert(e.Ctx, newMember(1))), sqlock.ErrExists)
			bad := errorOf(runner.ExecContext(e.Ctx, "UPDATE members SET missing = 1"))
			requireDriverError(e, bad)
			require.NotErrorIs(e, bad, sqlock.ErrCommitUnknown)

			sqlocktest.Force(e.T, runner, sqlocktest.Conflict, 1)
			var seenByHook string
			e.Must(store.Tx(e.Ctx, func(ctx context.Context, tx *club.Tx) error {
				tx.AfterCommit(func(ctx context.Context) { seenByHook = must(store.Members.Get(ctx, m.ID))(e).Balance })
				require.ErrorContains(e, errorOf(store.Members.Get(retry.Detach(ctx), m.ID)), "retry.Detach inside a transaction")
				return errorOf(tx.Members.AddBalance(ctx, m.ID, "1"))
			}, retry.Isolation(sql.LevelSerializable), retry.LockTimeout(time.Second), retry.IdempotencyKey("k")))
			require.Equal(e, "1.0000", seenByHook)
			require.ErrorIs(e, errorOf(store.Members.AddBalance(e.Ctx, m.ID, "1", retry.IdempotencyKey("k"))), sqlock.ErrAlreadyApplied)
			e.Must(runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error { return pessimistic.LockName(ctx, tx, "a") }))

			e.Must(errors.Join(harness.Together(8, func(int) error { return errorOf(store.Members.AddBalance(e.Ctx, m.ID, "1")) })...))
			require.Equal(e, []string{"9.0000"}, harness.Column[string](e, runner, "SELECT balance FROM members"))
			require.Zero(e, e.Int("SELECT count(*) FROM members"))

			ending := e.Pick("COMMIT", "CREATE TABLE more (id int)", "END")
			require.ErrorContains(e, errorOf(runner.ExecContext(e.Ctx, ending)), "would end the transaction")
			require.Error(e, runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error { return errorOf(tx.ExecContext(ctx, ending)) }))
		})
	})
}

func TestARolledBackRunnerChecksDeferredConstraintsAndUndoesSetLocal(t *testing.T) {
	inClub(t, harness.Only(harness.Direct(harness.Plain), sqlock.PostgreSQL), func(c *clubEnv, e *env) {
		e.Alter("ALTER TABLE events ALTER what SET DEFAULT current_setting('app.region', true);" +
			"ALTER TABLE seats ADD CONSTRAINT profiles_place_key FOREIGN KEY (holder) REFERENCES members DEFERRABLE") // It shares a deferred one's name.
		e.LimitPool(1)
		e.Exec(e.Runner, "SET app.region = 'north'; SET work_mem = '5MB'") // As a hook of the pool would.
		defer func() { e.Exec(e.Runner, "RESET ALL") }()
		c.rolledBack(retry.Config{}, func(e *env, runner *retry.Runner, store *club.Store) {
			place := sql.NullInt32{Int32: 1, Valid: true}
			must(store.Profiles.Insert(e.Ctx, club.InsertProfileParams{Handle: "a", Place: place}))(e)
			for _, mended := range []bool{false, true} {
				err := store.Tx(e.Ctx, func(ctx context.Context, tx *club.Tx) error {
					must(tx.Profiles.Insert(ctx, club.InsertProfileParams{Handle: "b", Place: place}))(e)
					e.Exec(tx, "SET LOCAL work_mem = '9MB'; SELECT set_config('app.tenant', 'x', true), set_config('app.region', 'south', true)")
					if mended {
						e.Must(tx.Profiles.DeleteByKey(ctx, "a"))
					}
					e.Exec(tx, "SET LOCAL ROLE pg_read_all_data")
					return nil
				})
				require.Equal(e, !mended, errors.Is(err, sqlock.ErrExists), "%v", err)
			}
			const settings = "SELECT concat_ws(' ', current_setting('work_mem'), current_setting('app.region'), current_setting('role'), current_setting('app.tenant'))"
			require.Equal(e, []string{"5MB north none "}, harness.Column[string](e, runner, settings))
			require.ErrorIs(e, sqlock.Classify(errorOf(runner.ExecContext(e.Ctx, "INSERT INTO profiles (handle, place) VALUES ('c', 1)"))), sqlock.ErrExists)
			require.ErrorContains(e, store.Events.With(retry.ReadOnly()).Append(e.Ctx, club.InsertEventParams{}), "read-only")
			e.Must(store.Events.Append(e.Ctx, club.InsertEventParams{}))
		})
	})
}

func TestARolledBackRunnerServesNativePgx(t *testing.T) {
	onNative(t, nativeTargets, func(e *nativeEnv) {
		e.Run("a user's test", func(t *testing.T) {
			runner := pgxtest.RolledBack(t, e.Twin(e.DB), retry.Config{})
			q, first := nativedb.New(runner), int64(0)
			for name, write := range noteWriters {
				require.ErrorContains(t, write(e.Ctx, q, first, "refused"), "notes_text_check", name)
				require.NoError(t, write(e.Ctx, q, first, "good"), name)
				first += 2
			}
			require.NoError(t, runner.Do(e.Ctx, func(ctx context.Context, tx *pgxtx.Tx) error {
				require.NotNil(t, tx.PGX().Conn())
				return pgx.BeginFunc(ctx, tx.PGX(), func(pgx.Tx) error { return errorOf(native.New(runner.Runner).Tills.AddCoins(ctx, 1, 1)) })
			}))
		})
		require.Equal(e, []int64{0, 0}, []int64{int64(len(e.notes())), e.coins()})
	})
}

// A usersTest keeps what is reported to it.
type usersTest struct {
	testing.TB
	cleanups []func()
	errors   []any
}

func (r *usersTest) Cleanup(f func())  { r.cleanups = append(r.cleanups, f) }
func (r *usersTest) Error(args ...any) { r.errors = append(r.errors, args...) }

func TestARolledBackRunnerThatHasLostItsTransactionWritesNoMoreAndFailsTheTest(t *testing.T) {
	harness.NeedsMoreRights(t)
	inClub(t, innoDBTargets, func(_ *clubEnv, e *env) {
		e.Alter("CREATE PROCEDURE finish() COMMIT")
		test := &usersTest{TB: e.T}
		runner := sqlocktest.RolledBack(test, e.DB, retry.Config{})
		require.Error(e, errorOf(runner.ExecContext(e.Ctx, "CALL finish()")))
		require.ErrorContains(e, club.New(runner).Events.Append(e.Ctx, club.InsertEventParams{}), "RolledBack runner is lost")
		test.cleanups[0]()
		require.Len(e, test.errors, 1)
		require.Zero(e, e.Int("SELECT count(*) FROM events"))
	})
}

func TestACombinedTransactionMeetsForcedFaultsAndIsRolledBackWithItsTest(t *testing.T) {
	harness.On(t, harness.Standard(harness.Plain), func(e *env) {
		withFunds(e, 2)
		e.Run("a user's test", func(t *testing.T) {
			runner, p, runs := sqlocktest.RolledBack(t, e.DB, retry.Config{}), load.NthPayment(0, 2), 0
			sqlocktest.Force(t, runner, sqlocktest.Conflict, 1)
			counted := combinedCall{keys: p.Keys(), fn: func(tx *books.CombinedTx) error { runs++; return p.In(tx) }}
			require.NoError(t, counted.runOn(e.Ctx, runner))
			require.ErrorIs(t, p.Make(e.Ctx, runner), sqlock.ErrExists)
			require.Equal(t, 2, runs)
		})
		require.Zero(e, load.Audit(e))
	})
}
