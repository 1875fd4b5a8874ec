package suite

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/hostile"
	"github.com/sqlock/sqlock/tests/proxy"
)

func TestBeginRunsForEveryKindOfStatementOutsideDo(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.LimitPool(1) // On MySQL the connection keeps the last tenant's database.
		tenants := twoTenants(e)
		e.AddHostileTables()
		e.Use(retry.Config{Begin: e.BeginAsTenant, Partition: harness.TenantOf})
		const read = "SELECT units FROM wallets"
		prepared := must(e.Runner.PrepareContext(e.Ctx, read))(e)
		defer prepared.Close()

		ways := map[string]func(ctx context.Context, units *int64) error{
			"QueryRow": func(ctx context.Context, units *int64) error { return e.Runner.QueryRowContext(ctx, read).Scan(units) },
			"prepared": func(ctx context.Context, units *int64) error { return prepared.QueryRowContext(ctx).Scan(units) },
			"Join": func(ctx context.Context, units *int64) error {
				own := must(e.DB.BeginTx(ctx, nil))(e)
				ctx, _ = e.Runner.Join(ctx, own)
				return errors.Join(e.Runner.QueryRowContext(ctx, read).Scan(units), own.Commit())
			},
		}
		if e.Native {
			ways["batch"] = func(ctx context.Context, units *int64) error {
				batch := new(pgx.Batch)
				batch.Queue(read).QueryRow(func(row pgx.Row) error { return row.Scan(units) })
				return e.PGX.SendBatch(ctx, batch).Close()
			}
			ways["pgx"] = func(ctx context.Context, units *int64) error { return e.PGX.QueryRow(ctx, read).Scan(units) }
		}
		for name, way := range ways {
			must(hostile.New(e.Runner).Wallets.Get(tenants[1].Ctx, 1))(e)
			var units int64
			require.NoError(e, way(tenants[0].Ctx, &units), name)
			require.EqualValues(e, 1000, units, name)
		}

		must(hostile.New(e.Runner).Wallets.Get(tenants[1].Ctx, 1))(e)
		must(e.Runner.ExecContext(tenants[0].Ctx, "UPDATE wallets SET units = 7"))(e)
		require.EqualValues(e, 7, e.Int("SELECT units FROM "+tenants[0].Name+".wallets"))
		require.EqualValues(e, 5, e.Int("SELECT units FROM "+tenants[1].Name+".wallets"))
	})
}

func TestWithBeginAStatementThatCannotHaveATransactionIsRefused(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Accounts(1)
		e.Use(retry.Config{Begin: func(context.Context, *retry.Tx) error { return nil }})
		_, err := e.Runner.ExecContext(e.Ctx, e.Pick("VACUUM accounts", "TRUNCATE accounts", "VACUUM"))
		require.ErrorContains(e, err, "run it on the pool itself")
		require.EqualValues(e, 1, e.Int("SELECT count(*) FROM accounts"))
	})
}

func TestIfBeginFailsNoStatementRuns(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Use(retry.Config{Begin: func(context.Context, *retry.Tx) error { return errOwn }})
		require.ErrorIs(e, e.Audit(e.Ctx, e.Runner, "alone"), errOwn)

		own := must(e.DB.BeginTx(e.Ctx, nil))(e)
		ctx, _ := e.Runner.Join(e.Ctx, own)
		require.ErrorIs(e, e.Audit(ctx, e.Runner, "joined"), errOwn)
		require.ErrorIs(e, own.Commit(), sql.ErrTxDone)

		e.Use(retry.Config{Begin: func(context.Context, *retry.Tx) error { panic(errOwn) }})
		require.PanicsWithValue(e, errOwn, func() { _ = e.Audit(e.Ctx, e.Runner, "panicked") })
		require.Empty(e, e.Audits())
	})
}

func TestWithBeginOnlyAWriteIsUnknownIfItsCommitIsNotAnswered(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		p := e.ThroughProxy(retry.Config{Begin: func(context.Context, *retry.Tx) error { return nil }})
		p.Set(proxy.Once(proxy.IsCommit, proxy.CutAfter, nil))
		require.ErrorIs(e, e.Audit(e.Ctx, e.Runner, "once"), sqlock.ErrCommitUnknown)
		p.Set(proxy.Once(proxy.IsCommit, proxy.CutAfter, nil))
		require.NotErrorIs(e, e.Runner.QueryRowContext(e.Ctx, "SELECT 1").Scan(new(int)), sqlock.ErrCommitUnknown)
		require.Equal(e, []string{"once"}, e.Audits())
	})
}
