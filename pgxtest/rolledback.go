// Package pgxtest helps to test code that uses package pgxtx. Package sqlocktest's Force works on its runner too.
package pgxtest

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sqlock/sqlock/internal/backend/pgxnative"
	"github.com/sqlock/sqlock/internal/handle"
	"github.com/sqlock/sqlock/internal/runner"
	"github.com/sqlock/sqlock/internal/sandbox"
	"github.com/sqlock/sqlock/pgxtx"
	"github.com/sqlock/sqlock/retry"
)

// RolledBack returns a runner on a real database whose work is undone when the test ends.
// It is sqlocktest.RolledBack for a pgxpool, and has the same limits.
func RolledBack(t testing.TB, pool *pgxpool.Pool, config retry.Config) *pgxtx.Runner {
	t.Helper()
	if pool == nil {
		t.Fatal("pgxtest: RolledBack needs a *pgxpool.Pool, not nil")
	}
	core, end, err := sandbox.New(context.Background(), pgxnative.NewPool(pool), runner.Config[retry.Tx](config))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := end(); err != nil {
			t.Error(err)
		}
	})
	return &pgxtx.Runner{Runner: handle.New[retry.Runner](core)}
}
