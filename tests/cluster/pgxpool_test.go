//go:build cluster

package cluster

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
)

func TestAPgxpoolLetsGoOfAnOldPrimary(t *testing.T) {
	onReplicas(t, harness.Standard(harness.OnDrivers(harness.Plain, "pgx")), func(r *rig) {
		const size = 30
		address := front(r.T, r.replica.Address())
		config, err := pgxpool.ParseConfig(r.At(address.Address()).DSN)
		r.Must(err)
		config.MaxConns = size
		pool, err := pgxpool.NewWithConfig(r.Ctx, config)
		r.Must(err)
		defer pool.Close()
		r.DB = stdlib.OpenDBFromPool(pool)
		defer r.DB.Close()
		r.DB.SetMaxOpenConns(size) // As the manual advises.
		r.Use(retry.Config{})
		holding := harness.NewBarrier(size)
		harness.Together(size, func(int) error {
			return r.Runner.Do(r.Ctx, func(context.Context, *retry.Tx) error { holding.Wait(); return nil }, retry.ReadOnly())
		})
		require.Zero(r, pool.Stat().AcquiredConns(), "the idle service holds connections of the pgxpool")

		address.Point(r.primary.Address())
		_, err = r.Lab.Accounts.AddBalance(r.Ctx, 1, 1, retry.MaxAttempts(2))
		r.Must(err)
		for range size {
			served, err := port(r.Ctx, r.env, r.Runner)
			r.Must(err)
			require.Equal(r, r.primary.Port, served)
		}
	})
}
