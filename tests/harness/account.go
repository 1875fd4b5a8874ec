package harness

import (
	"context"
	"os"
	"testing"

	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/tests/rowsonly"
)

// With this set to true, every test's runner uses RowsOnlyAccount.
const rowsOnlyVariable = "SQLOCK_TEST_ROWS_ONLY"

func rowsOnly() bool { return os.Getenv(rowsOnlyVariable) == "true" }

// RowsOnlyAccount returns the test's database as reached by an account that may only
// read and write rows, there and in its tenants. MySQL shows it no triggers.
func (e *Env) RowsOnlyAccount() scratch.Server {
	e.NotOnSQLite("there are no accounts")
	server, drop, err := rowsonly.Create(e.Ctx, e.Database)
	e.Must(err)
	e.Cleanup(func() {
		if e.Own == nil { // The test may have broken a server of its own, which goes with it.
			e.Must(e.Database.Run(context.WithoutCancel(e.Ctx), drop))
		}
	})
	return server
}

// NeedsMoreRights comes first in a test whose runner does more than read and write rows. It keeps the full account.
// Merging on MySQL counts, since that has to see that a table has no triggers.
func NeedsMoreRights(t *testing.T) {
	if rowsOnly() {
		t.Setenv(rowsOnlyVariable, "")
	}
}
