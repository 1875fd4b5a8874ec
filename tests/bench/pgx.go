package main

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sqlock/sqlock/pgxtx"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/lab/gen/combined"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
)

// The contenders on native pgx, which only PostgreSQL has.
const (
	beginFunc         = "pgx.BeginFunc"
	pgxForUpdate      = "pgx, FOR UPDATE"
	pgxDo             = "sqlock Do, pgx"
	pgxModify         = "sqlock Modify, pgx"
	pgxCombinedModify = "sqlock combined Modify, pgx"
)

// addPgxContenders gives them a pool of their own, which the caller must close.
func (v *venue) addPgxContenders(ctx context.Context, dsn string, all map[string]operation) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(dsn)
	if err != nil {
		return nil, err
	}
	config.MaxConns = poolSize
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	runner, err := pgxtx.New(ctx, pool, retry.Config{})
	if err != nil {
		pool.Close()
		return nil, err
	}
	add, lock, write := v.bind(addOne), v.bind(readAccount+" FOR UPDATE"), v.bind(writeBalance)
	store, combining := lab.New(runner.Runner), combined.New(runner.Runner)

	all[beginFunc] = func(ctx context.Context, id int64) error {
		return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error { return errorOf(tx.Exec(ctx, add, id)) })
	}
	all[pgxDo] = func(ctx context.Context, id int64) error {
		return runner.Do(ctx, func(ctx context.Context, tx *pgxtx.Tx) error { return errorOf(tx.Exec(ctx, add, id)) })
	}
	all[pgxForUpdate] = func(ctx context.Context, id int64) error {
		return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			var a lab.Account
			if err := tx.QueryRow(ctx, lock, id).Scan(&a.ID, &a.Owner, &a.Balance, &a.Version); err != nil {
				return err
			}
			return errorOf(tx.Exec(ctx, write, a.Balance+1, id))
		})
	}
	all[pgxModify] = func(ctx context.Context, id int64) error { return errorOf(store.Accounts.Modify(ctx, id, deposit)) }
	all[pgxCombinedModify] = func(ctx context.Context, id int64) error { return errorOf(combining.Accounts.Modify(ctx, id, deposit)) }
	return pool, nil
}
