package suite

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
)

func TestAUsersStatementThatAMigrationOutdatedRunsAgain(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.LimitPool(1) // The connection has the statement's old form.
		e.Accounts(1)
		const write = "UPDATE accounts SET balance = balance + 1 WHERE id = $1 RETURNING *"
		query := e.Pick(write, "SELECT * FROM accounts WHERE id = ?")
		ways := []func(ctx context.Context) error{
			func(ctx context.Context) error { return drain(e.Runner.QueryContext(ctx, query, 1)) },
			func(ctx context.Context) error { return e.Runner.QueryRowContext(ctx, query, 1).Err() },
		}
		if e.Native {
			ways = append(ways, func(ctx context.Context) error {
				rows, _ := e.PGX.Query(ctx, query, 1)
				rows.Close()
				return rows.Err()
			})
		}
		for i, way := range ways {
			e.Must(way(e.Ctx))
			e.Alter(fmt.Sprintf("ALTER TABLE accounts ADD alone%d int", i))
			e.Must(way(e.Ctx))
			e.Alter(fmt.Sprintf("ALTER TABLE accounts ADD inside%d int", i))
			e.Must(e.Runner.Do(e.Ctx, func(ctx context.Context, _ *retry.Tx) error { return way(ctx) }))
		}
		if e.Postgres() {
			require.EqualValues(e, 3*len(ways), e.Int("SELECT balance FROM accounts"))
		}
	})
}

func TestATableThatIsRebuiltAfterTheSnapshotIsReadInTheNextAttempt(t *testing.T) {
	harness.On(t, mysqlTargets, func(e *env) {
		e.Accounts(1)
		n := must(attempts(e, func(ctx context.Context, tx *retry.Tx, attempt int) error {
			if e.Exec(tx, "SELECT * FROM audits"); attempt == 1 {
				e.Alter("ALTER TABLE accounts FORCE, ALGORITHM = COPY")
			}
			return errorOf(e.Lab.Accounts.Get(ctx, 1))
		}))(e)
		require.Equal(e, 2, n)
	})
}
