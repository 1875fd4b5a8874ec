package suite

import (
	"context"
	"database/sql/driver"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/handle"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/proxy"
)

func TestTheRunnerKnowsItsDialect(t *testing.T) {
	harness.Each(t, func(e *env) { require.Equal(e, e.Dialect, e.Runner.Dialect()) })
}

func TestAConnectionLostBeforeCommitIsRetried(t *testing.T) {
	harness.Each(t, func(e *env) {
		n, err := attempts(e, func(ctx context.Context, tx *retry.Tx, attempt int) error {
			e.Exec(tx, insertNote("A", attempt))
			if attempt == 1 {
				e.KillSession(tx)
			}
			_, _ = tx.ExecContext(ctx, insertNote("B", attempt))
			return nil
		})
		e.Must(err)
		require.Equal(e, 2, n)
		require.Equal(e, []string{"A2", "B2"}, e.Audits())
	})
}

func TestAConnectionThatDiedInThePoolCostsNoAttempt(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.KillSession(e.Runner)
		e.Must(e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error { return e.Audit(ctx, tx, "a") }, retry.MaxAttempts(1)))
	})
}

func TestALostCommitReplyIsUnknownAndNotRetried(t *testing.T) {
	harness.Each(t, func(e *env) {
		p := e.ThroughProxy(retry.Config{})
		for note, fault := range map[string]proxy.Fault{"arrived": proxy.CutAfter, "lost": proxy.CutBefore} {
			p.Set(proxy.Once(proxy.IsCommit, fault, nil))
			n, err := attempts(e, func(ctx context.Context, tx *retry.Tx, _ int) error {
				tx.AfterCommit(func(context.Context) { e.Error("a hook ran") })
				return e.Audit(ctx, tx, note)
			}, retry.On(driver.ErrBadConn))
			require.Equal(e, 1, n)
			require.ErrorIs(e, err, sqlock.ErrCommitUnknown)
			require.NotErrorIs(e, err, driver.ErrBadConn)
		}
		require.Equal(e, []string{"arrived"}, e.Audits())
	})
}

func TestCancellingDuringCommitStillLearnsTheOutcome(t *testing.T) {
	harness.Each(t, func(e *env) {
		p := e.ThroughProxy(retry.Config{})
		ctx, cancel := context.WithCancel(e.Ctx)
		defer cancel()
		p.Set(proxy.Once(proxy.IsCommit, proxy.Delay, cancel))
		e.Must(e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error { return e.Audit(ctx, tx, "a") }))
		require.Equal(e, []string{"a"}, e.Audits())
	})
}

func TestACommitThatNeverAnswersIsGivenUpAfterTheContext(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		p := e.ThroughProxy(retry.Config{})
		ctx, cancel := context.WithCancel(e.Ctx)
		defer cancel()
		returned := make(chan struct{})
		p.Set(proxy.Once(proxy.IsCommit, proxy.Delay, func() { cancel(); <-returned }))
		err := e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error { return e.Audit(ctx, tx, "a") })
		close(returned)
		require.ErrorIs(e, err, sqlock.ErrCommitUnknown)
		require.NotErrorIs(e, err, context.Canceled)
		e.Await("the connection is released", func() bool { return e.InUse() == 0 })
	})
}

func TestAStatementOutsideATransactionIsSentAtMostOnce(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		p := e.ThroughProxy(retry.Config{})
		p.Set(proxy.Once(proxy.Has(harness.Touch(1)), proxy.CutAfter, nil))
		require.ErrorIs(e, errorOf(e.Runner.ExecContext(e.Ctx, harness.Touch(1))), sqlock.ErrCommitUnknown)
		require.LessOrEqual(e, e.Int("SELECT balance FROM accounts FOR UPDATE"), int64(1))
	})
}

func TestAReadPassesOverAConnectionThatIsCutAsItOpens(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Accounts(1)
		p := e.ThroughProxy(retry.Config{})
		handle.Unwrap(e.Runner).Pool().Backend().CloseIdle(e.Ctx)
		p.Set(proxy.Once(func([]byte) bool { return true }, proxy.CutBefore, nil))
		e.Must(errorOf(e.Lab.Accounts.Get(e.Ctx, 1)))
	})
}
