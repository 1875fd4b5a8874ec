package suite

import (
	"database/sql"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/handle"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
)

func TestAFlightRunsInOrderUntilAStatementFails(t *testing.T) {
	harness.On(t, harness.Direct(harness.Plain), func(e *env) {
		e.Accounts(1)
		p := e.ThroughProxy(retry.Config{})
		conn := must(handle.Unwrap(e.Runner).Pool().Backend().Pin(e.Ctx))(e)
		defer conn.Release()
		tx := must(conn.Begin(e.Ctx, sql.TxOptions{}))(e)
		defer func() { e.Must(tx.Rollback(e.Ctx)) }()
		add := backend.Statement{Text: e.SQL("UPDATE accounts SET balance = balance + ? WHERE id = 1"), Args: []any{5}}
		read := backend.Statement{Text: "SELECT balance FROM accounts", Limit: 1}
		must(tx.Send(e.Ctx, add, read))(e)

		before := p.Sends.Load()
		replies := must(tx.Send(e.Ctx, add, read))(e)
		var balance int64
		e.Must(replies[1].Rows[0].Scan(&balance))
		require.Equal(e, []int64{1, 10}, []int64{must(replies[0].Result.RowsAffected())(e), balance})
		if e.Native {
			require.EqualValues(e, 1, p.Sends.Load()-before)
		}
		requireDriverError(e, errorOf(tx.Send(e.Ctx, backend.Statement{Text: "INSERT INTO accounts (id) VALUES (1)"}, read)))
	})
}
