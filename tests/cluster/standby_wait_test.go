//go:build cluster

package cluster

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
)

// A cancel request ends the wait for a standby, and the statement then succeeds with a warning. A failover would lose it.
func TestAWriteThatIsCancelledWhileItWaitsForItsStandbyIsUnknown(t *testing.T) {
	// Only the sessions that ask for it wait for the standby, which never comes.
	server := harness.StartServer(t, sqlock.PostgreSQL, "-c", "synchronous_standby_names=absent", "-c", "synchronous_commit=local")
	harness.Across(t, harness.Only(harness.Plain, sqlock.PostgreSQL), func(t *testing.T, target harness.Target) {
		e := harness.NewBreakableEnv(t, target, server.Server)
		runner := e.RunnerOn(openServer(e, e.Front.With("synchronous_commit=on")), retry.Config{})
		ctx, cancel := context.WithCancel(e.Ctx)
		wait := harness.Go(func() error { return e.Audit(ctx, runner, "local only") })
		e.Await("the write waits for the standby", func() bool {
			return e.Int("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND datname = current_database()") == 1
		})
		cancel()
		require.ErrorIs(e, wait(), sqlock.ErrCommitUnknown)
	})
}
