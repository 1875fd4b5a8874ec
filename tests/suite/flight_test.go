package suite

import (
	"database/sql"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/handle"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/native"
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

func TestOnPgxBeginAndTheTokenTravelWithARepositorysFirstStatement(t *testing.T) {
	onNative(t, harness.Direct(nativeTargets), func(e *nativeEnv) {
		e.Install()
		p := e.ThroughProxy(retry.Config{Ledger: true})
		e.LimitPool(1)
		store := native.New(e.Runner)
		for name, c := range map[string]struct {
			trips int64
			call  func() error
		}{
			"Add": {2, func() error { return errorOf(store.Tills.AddVisits(e.Ctx, 1, 1)) }},
			"CombinedTx": {3, func() error {
				return store.CombinedTx(e.Ctx, native.CombinedKeys{Tills: []int64{1}}, func(tx *native.CombinedTx) error { return errorOf(tx.Tills.AddVisits(1, 1)) })
			}},
		} {
			// Some runs also prepare statements, or ask the catalog.
			fewest := int64(math.MaxInt64)
			for range 8 {
				before := p.Sends.Load()
				e.Must(c.call())
				fewest = min(fewest, p.Sends.Load()-before)
			}
			require.Equal(e, c.trips, fewest, name)
		}
		require.Equal(e, []int64{16, 16}, []int64{e.Int("SELECT visits FROM tills"), e.Int("SELECT count(*) FROM sqlock_ledger")})

		// A first statement that cannot be prepared leaves no transaction open, and no doubt.
		e.Alter("ALTER TABLE hosts RENAME TO others")
		err := errorOf(store.Hosts.Insert(e.Ctx, native.InsertHostParams{}))
		require.ErrorContains(e, err, "hosts")
		require.NotErrorIs(e, err, sqlock.ErrCommitUnknown)
	})
}
