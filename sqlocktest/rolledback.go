package sqlocktest

import (
	"context"
	"database/sql"
	"testing"

	"github.com/sqlock/sqlock/internal/backend/stdsql"
	"github.com/sqlock/sqlock/internal/handle"
	core "github.com/sqlock/sqlock/internal/runner"
	"github.com/sqlock/sqlock/internal/sandbox"
	"github.com/sqlock/sqlock/retry"
)

// RolledBack returns a runner on a real database whose work is undone when the test ends.
//
// Each outermost call is a savepoint that behaves as a commit would: an error that the
// caller handles does no harm, deferred constraints are checked, SET LOCAL is undone, and hooks run.
//
// It is for tests of logic, not of contention. Calls take turns on one connection, locks last
// until the test ends, and [retry.Detach] inside a transaction is refused. Only the runner sees the work, and db does not.
func RolledBack(t testing.TB, db *sql.DB, config retry.Config) *retry.Runner {
	t.Helper()
	if db == nil {
		t.Fatal("sqlocktest: RolledBack needs a *sql.DB, not nil")
	}
	runner, end, err := sandbox.New(context.Background(), stdsql.NewPool(db), core.Config[retry.Tx](config))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := end(); err != nil {
			t.Error(err)
		}
	})
	return handle.New[retry.Runner](runner)
}
