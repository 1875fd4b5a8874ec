package suite

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/lease"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
)

// pooledTargets skips the test unless this is the suite's run through PgBouncer.
func pooledTargets(t *testing.T) []harness.Target {
	if len(harness.Direct(harness.Plain)) > 0 {
		t.Skip("make test-pooler runs it")
	}
	return harness.PooledTargets
}

// behindPooler puts a pooler with so many server sessions between the test's runner and its server.
func behindPooler(e *env, sessions int, settings ...string) {
	db := must(e.Open(harness.StartPgBouncer(e.T, e.Database.Server, sessions).With(settings...)))(e)
	e.Cleanup(func() { _ = db.Close() })
	db.SetMaxIdleConns(16)
	e.DB = db
	e.Use(retry.Config{})
}

// forEachDSN runs a test behind a pooler with a plain DSN, and with each setting that changes how the driver sends arguments.
func forEachDSN(t *testing.T, test func(e *env, settings ...string)) {
	harness.On(t, pooledTargets(t), func(e *env) { test(e) })
	for driver, settings := range map[string][]string{
		"postgres": {"binary_parameters=yes"},
		"pgx":      {"default_query_exec_mode=describe_exec", "default_query_exec_mode=exec", "description_cache_capacity=0"},
	} {
		for _, setting := range settings {
			t.Run(setting, func(t *testing.T) {
				harness.On(t, harness.OnDrivers(harness.PooledTargets, driver), func(e *env) { test(e, setting) })
			})
		}
	}
}

func TestDifferentStatementsRacingThroughTwoSessionsKeepTheirOwnArgumentsAndRows(t *testing.T) {
	const rows = 40
	forEachDSN(t, func(e *env, settings ...string) {
		e.Accounts(rows)
		e.Exec(e.Other, "INSERT INTO tallies (id) SELECT id FROM accounts")
		e.InstallAll()
		behindPooler(e, 2, settings...)
		echo := must(e.Runner.PrepareContext(e.Ctx, "SELECT $1::bigint + 2000"))(e)
		defer echo.Close()

		expect := func(want, got int64, err error) error {
			if err == nil && got != want {
				return fmt.Errorf("got %d for %d", got, want)
			}
			return err
		}
		calls := []func(id int64) error{
			func(id int64) error {
				account, err := e.Lab.Accounts.Get(e.Ctx, id)
				return expect(id, account.ID, err)
			},
			func(id int64) error { return errorOf(e.Lab.Accounts.Modify(e.Ctx, id, deposit(1))) },
			func(id int64) error {
				return errorOf(e.Runner.ExecContext(e.Ctx, "DELETE FROM tallies WHERE id = $1", -id))
			},
			func(id int64) (err error) {
				var got int64
				err = e.Runner.QueryRowContext(e.Ctx, "SELECT $1::bigint + 1000", id).Scan(&got)
				return expect(id+1000, got, err)
			},
			func(id int64) error {
				var got int64
				err := echo.QueryRowContext(e.Ctx, id).Scan(&got)
				return expect(id+2000, got, err)
			},
			func(id int64) error {
				return lease.Hold(e.Ctx, e.Runner, fmt.Sprint(id), time.Minute, func(context.Context, int64) error { return nil })
			},
		}
		if e.Native {
			calls = append(calls, func(id int64) error {
				var got int64
				batch := new(pgx.Batch)
				batch.Queue("SELECT $1::bigint + 3000", id).QueryRow(func(row pgx.Row) error { return row.Scan(&got) })
				err := e.PGX.SendBatch(e.Ctx, batch).Close()
				return expect(id+3000, got, err)
			})
		}
		e.Must(errors.Join(harness.Together(len(calls), func(i int) (err error) {
			for id := int64(1); id <= rows && err == nil; id++ {
				err = calls[i](id)
			}
			return err
		})...))
		require.EqualValues(e, rows, e.Int("SELECT count(*) FROM tallies"))
		require.EqualValues(e, rows, e.Int("SELECT count(*) FROM accounts WHERE balance = 1"))
	})
}

func TestBehindAPoolerArgumentsKeepTheirTypesAndThePoolItsSettings(t *testing.T) {
	harness.On(t, pooledTargets(t), func(e *env) {
		behindPooler(e, 1)
		var name string
		e.Must(e.Runner.QueryRowContext(e.Ctx, "SELECT $1::jsonb ->> 'name'", []byte(`{"name": "bytes"}`)).Scan(&name))
		require.Equal(e, "bytes", name)
		if !e.Native {
			return
		}
		var upper int32
		span := pgtype.Range[int32]{Lower: 1, Upper: 5, LowerType: pgtype.Inclusive, UpperType: pgtype.Exclusive, Valid: true}
		e.Must(e.PGX.QueryRow(e.Ctx, "SELECT $1::jsonb ->> 'Name', upper($2::int4range)", struct{ Name string }{"struct"}, span).Scan(&name, &upper))
		require.Equal(e, []any{"struct", int32(5)}, []any{name, upper})

		for _, conn := range e.Twin(e.DB).AcquireAllIdle(e.Ctx) {
			defer conn.Release()
			require.Equal(e, pgx.QueryExecModeCacheStatement, conn.Conn().Config().DefaultQueryExecMode)
		}
	})
}

func TestBehindAPoolerAJoinedTransactionWorksOrNamesTheSetting(t *testing.T) {
	harness.On(t, pooledTargets(t), func(e *env) {
		e.Accounts(1)
		behindPooler(e, 1)
		for range 2 { // Two clients prepare one statement on the one session.
			conn := must(e.DB.Conn(e.Ctx))(e)
			defer conn.Close()
			own := must(conn.BeginTx(e.Ctx, nil))(e)
			ctx, _ := e.Runner.Join(e.Ctx, own)
			if account, err := e.Lab.Accounts.Get(ctx, 1); err != nil {
				require.ErrorContains(e, err, "default_query_exec_mode=cache_describe")
			} else {
				require.EqualValues(e, 1, account.ID)
			}
			e.Must(own.Rollback())
		}
	})
}
