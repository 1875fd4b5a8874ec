package interleave

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/pgxtest"
	"github.com/sqlock/sqlock/sqlocktest"
	"github.com/sqlock/sqlock/tests/harness"
)

type nativeActor = func(context.Context, *pgxpool.Pool) error

func (s site) nativeScenario(schema string, actors ...nativeActor) sqlocktest.Scenario[*pgxpool.Pool] {
	return sqlocktest.Scenario[*pgxpool.Pool]{Server: pgxtest.OnPool(s.server.DSN), Actors: actors, Schema: func(ctx context.Context, pool *pgxpool.Pool) error {
		_, err := pool.Exec(ctx, schema)
		return err
	}}
}

func TestNativeBatchesAndCopiesAreSteps(t *testing.T) {
	on(t, harness.NativeOnly(harness.Plain), func(s site) {
		open := func(id int, lock string) nativeActor {
			return func(ctx context.Context, pool *pgxpool.Pool) error {
				return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
					var n int
					batch := new(pgx.Batch)
					batch.Queue("SELECT balance FROM accounts WHERE id = $1"+lock, 1)
					batch.Queue("SELECT count(*) FROM accounts").QueryRow(func(row pgx.Row) error { return row.Scan(&n) })
					if err := tx.SendBatch(ctx, batch).Close(); err != nil { // the batch
						return err
					}
					if n > 2 {
						return errRefused
					}
					_, err := tx.CopyFrom(ctx, pgx.Identifier{"accounts"}, []string{"id", "balance"}, pgx.CopyFromRows([][]any{{id, 0}})) // the copy
					return err
				})
			}
		}
		failure := requireRace(s, s.nativeScenario(accounts, open(3, ""), open(4, "")))
		s.Log(failure)
		requireBlames(s, failure, "drivers_test.go", "the batch", "the copy")
		requireSafe(s, s.nativeScenario(accounts, open(3, " FOR UPDATE"), open(4, " FOR UPDATE")))
		requireSafe(s, s.nativeScenario(accounts, open(3, ""), open(3, ""))) // One COPY waits for the other's key.
	})
}

func TestANativeActorMayWriteWhileItsRowsAreOpen(t *testing.T) {
	on(t, harness.NativeOnly(harness.Plain), func(s site) {
		raiseAll := func(update string) nativeActor {
			return func(ctx context.Context, pool *pgxpool.Pool) error {
				var id, balance int
				rows, _ := pool.Query(ctx, "SELECT id, balance FROM accounts ORDER BY id")
				_, err := pgx.ForEachRow(rows, []any{&id, &balance}, func() error {
					_, err := pool.Exec(ctx, update, id, balance)
					return err
				})
				return err
			}
		}
		racy, mended := raiseAll("UPDATE accounts SET balance = $2 + 1 WHERE id = $1"), raiseAll("UPDATE accounts SET balance = balance + 1 WHERE id = $1 AND $2 > 0")
		requireRace(s, s.nativeScenario(accounts, racy, racy))
		requireSafe(s, s.nativeScenario(accounts, mended, mended))
	})
}

func TestLibPQsCopyIsOneStep(t *testing.T) {
	on(t, harness.OnDrivers(harness.Plain, "postgres"), func(s site) {
		load := inTx(sql.LevelDefault, func(ctx context.Context, tx *sql.Tx) error {
			copying, err := tx.PrepareContext(ctx, "COPY accounts (id, balance) FROM STDIN")
			for _, row := range [][]any{{3, 0}, {4, 0}, nil} {
				if err == nil {
					_, err = copying.ExecContext(ctx, row...)
				}
			}
			return errors.Join(err, copying.Close())
		})
		loads := s.scenario(accounts, load, load)
		loads.Check = func(ctx context.Context, db *sql.DB) error {
			return db.QueryRowContext(ctx, "SELECT 1 FROM accounts HAVING count(*) = 4").Scan(new(int))
		}
		require.Equal(s, 4, requireSafe(s, loads).Schedules)
	})
}

func TestPreparedStatementsAndColumnTypesWorkAsOnTheDriver(t *testing.T) {
	on(t, standardTargets, func(s site) {
		withdraw := func(ctx context.Context, db *sql.DB) error {
			read, err := db.PrepareContext(ctx, s.sql("SELECT balance, 'x' FROM accounts WHERE id = ?"))
			if err != nil {
				return err
			}
			defer read.Close()
			rows, err := read.QueryContext(ctx, 1)
			if err != nil {
				return err
			}
			defer rows.Close()
			var balance int
			if types, err := rows.ColumnTypes(); err != nil || types[0].DatabaseTypeName() != s.pick("INT8", "BIGINT") || !rows.Next() {
				return errors.Join(errRefused, err)
			}
			if err := rows.Scan(&balance, new(sql.RawBytes)); err != nil {
				return err
			}
			_, err = db.ExecContext(ctx, s.sql("UPDATE accounts SET balance = ? WHERE id = 1"), balance-10)
			return err
		}
		require.Equal(s, "A1 B2 A1", requireRace(s, s.scenario(accounts, withdraw, withdraw)).Replay)
	})
}
