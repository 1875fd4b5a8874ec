package main

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sqlock/sqlock/pgxtx"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
)

// The contenders on native pgx, which only PostgreSQL has.
const (
	beginFunc       = "pgx.BeginFunc"
	pgxForUpdate    = "pgx, FOR UPDATE"
	pgxDo           = "sqlock Do, pgx"
	pgxDoWithLedger = "sqlock Do, ledger, pgx"
)

func onPgx(contender string) string { return contender + ", pgx" }

// addPgxContenders gives them a pool of their own.
func (v *venue) addPgxContenders(ctx context.Context, all map[string]operation) error {
	config, err := pgxpool.ParseConfig(v.server.DSN)
	if err != nil {
		return err
	}
	config.MaxConns = poolSize
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return err
	}
	v.closers = append(v.closers, pool.Close)
	runner, err := pgxtx.New(ctx, pool, retry.Config{})
	if err != nil {
		return err
	}
	settling, err := pgxtx.New(ctx, pool, retry.Config{Ledger: true})
	if err != nil {
		return err
	}
	add, lock, write := v.bind(addOne), v.bind(readAccount+" FOR UPDATE"), v.bind(writeBalance)
	doOn := func(runner *pgxtx.Runner) operation {
		return func(ctx context.Context, id int64) error {
			return runner.Do(ctx, func(ctx context.Context, tx *pgxtx.Tx) error { return errorOf(tx.Exec(ctx, add, id)) })
		}
	}

	all[beginFunc] = func(ctx context.Context, id int64) error {
		return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error { return errorOf(tx.Exec(ctx, add, id)) })
	}
	all[pgxDo], all[pgxDoWithLedger], all[onPgx(handPayment)] = doOn(runner), doOn(settling), handWrittenPaymentOn(pool, postgresLedger)
	all[onPgx(onUsual(handPayment))] = handWrittenPaymentOn(pool, postgresClients)
	all[pgxForUpdate] = func(ctx context.Context, id int64) error {
		return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			var a lab.Account
			if err := tx.QueryRow(ctx, lock, id).Scan(&a.ID, &a.Owner, &a.Balance, &a.Version); err != nil {
				return err
			}
			return errorOf(tx.Exec(ctx, write, a.Balance+1, id))
		})
	}
	for name, call := range generatedCalls(runner.Runner) {
		all[onPgx(name)] = call
	}
	return nil
}
