package main

import (
	"context"
	"database/sql"
	"errors"

	_ "modernc.org/sqlite"

	"github.com/sqlock/sqlock/retry"
)

const (
	poolOfOne = "a pool of one, prepared"
	immediate = "BEGIN IMMEDIATE, prepared"
)

var sqliteScenarios = []scenario{
	{"64 callers, 3,000 rows", 1, 64, accounts, []string{poolOfOne, immediate, do, modify, crowdedModify}, increments},
	{"64 callers, a hot row", 1, 64, 1, []string{poolOfOne, immediate, do, modify, combinedModify}, increments},
	{"1 caller, 3,000 rows", 1, 1, accounts, []string{poolOfOne, do, modify, crowdedModify}, increments},
}

// sqliteContenders each read a row and then write it, in one transaction.
func (v *venue) sqliteContenders(ctx context.Context, runner *retry.Runner) (map[string]operation, error) {
	all := generatedCalls(runner)
	all[do] = func(ctx context.Context, id int64) error {
		return runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
			a, err := scan(tx.QueryRowContext(ctx, readAccount, id))
			//sqlock:ignore this runs only on SQLite
			return errors.Join(err, errorOf(tx.ExecContext(ctx, writeBalance, a.Balance+1, id)))
		})
	}
	for name, size := range map[string]int{poolOfOne: 1, immediate: poolSize} {
		own, err := open(v.server.With("_txlock=immediate"))
		if err != nil {
			return nil, err
		}
		v.closers = append(v.closers, own.close)
		own.db.SetMaxOpenConns(size)
		read, write := own.prepare(ctx, readAccount), own.prepare(ctx, writeBalance)
		v.errs = append(v.errs, own.errs...)
		all[name] = func(ctx context.Context, id int64) error {
			return own.inTx(ctx, nil, func(tx *sql.Tx) error {
				a, err := scan(tx.StmtContext(ctx, read).QueryRowContext(ctx, id))
				return errors.Join(err, errorOf(tx.StmtContext(ctx, write).ExecContext(ctx, a.Balance+1, id)))
			})
		}
	}
	return all, errors.Join(v.errs...)
}
