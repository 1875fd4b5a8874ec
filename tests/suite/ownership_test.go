package suite

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
)

func TestADirectSessionIsKnownAsOursWithNothingLeftOnIt(t *testing.T) {
	harness.On(t, innoDBTargets, func(e *env) {
		const mark = "SELECT COALESCE(@sqlock_session, '')"
		ctx, cancel := context.WithCancel(e.Ctx)
		defer cancel()
		joined := joinTransaction(ctx, e)
		defer joined.rollBack()
		for _, ctx := range []context.Context{ctx, joined.ctx} {
			var left string
			e.Must(e.Runner.QueryRowContext(ctx, mark).Scan(&left))
			require.Empty(e, left)
		}
	})
}

// A pooler releases a session's locks before it gives the session to another client.
func TestARelayedSessionThatHasLostItsMarkIsNotEnded(t *testing.T) {
	harness.On(t, innoDBTargets, func(e *env) {
		e.Accounts(1)
		e.ThroughProxy(retry.Config{})
		holder := e.Hold(harness.Touch(1))
		ctx, cancel := context.WithCancel(e.Ctx)
		wait := harness.Go(func() error {
			return e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
				_, _ = tx.ExecContext(ctx, "DO RELEASE_ALL_LOCKS()")
				return errorOf(tx.ExecContext(ctx, harness.Touch(1)))
			})
		})
		e.AwaitWaiters(1)
		cancel()
		require.ErrorIs(e, wait(), context.Canceled)
		account(e, 1) // An orphan is ended before the next call.
		require.EqualValues(e, 1, e.Waiters())
		e.Must(holder.Rollback())
	})
}
