package suite

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/lease"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/sqlocktest"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/proxy"
)

// underLease runs fn under a lease whose term is too long to end, or to be renewed, during a test.
func underLease(ctx context.Context, e *env, name string, fn func(ctx context.Context) error) error {
	return lease.Hold(ctx, e.Runner, name, time.Hour, func(ctx context.Context, _ int64) error { return fn(ctx) })
}

// tryLease takes a name and gives it up again, as another process would.
func tryLease(e *env, name string) (token int64, err error) {
	err = lease.Hold(e.Ctx, e.RunnerOn(e.Other, retry.Config{}), name, time.Hour, func(_ context.Context, given int64) error {
		token = given
		return nil
	}, pessimistic.NoWait)
	return token, err
}

// endTerm has the server's clock pass a name's term, unknown to its holder.
func endTerm(e *env, name string) {
	id := sha256.Sum256([]byte(name))
	e.Exec(e.Other, "UPDATE sqlock_leases SET expires_at = "+e.Pick("'2001-01-01'", "'2001-01-01'", "0")+" WHERE part = 0 AND id = ?", id[:])
}

func TestALeaseThatTheServerRefusesGivesThatErrorAfterOneTry(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Install()
		e.Alter("ALTER TABLE sqlock_leases ADD CHECK (token = 0)")
		err := lease.Hold(e.Ctx, e.Runner, "a", time.Minute, func(context.Context, int64) error { return nil })
		require.ErrorIs(e, err, sqlock.ErrCheck)
		require.NotErrorIs(e, err, sqlock.ErrUnavailable)
	})
}

func TestALeaseHasOneHolderAtATimeWithRisingTokens(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Install()
		var inside atomic.Bool
		var tokens []int64
		e.Must(errors.Join(harness.Together(6, func(int) error {
			return lease.Hold(e.Ctx, e.Runner, "leader", time.Hour, func(ctx context.Context, token int64) error {
				if inside.Swap(true) {
					return errors.New("two hold the name")
				}
				defer inside.Store(false)
				tokens = append(tokens, token)
				_, err := tryLease(e, "leader")
				if !errors.Is(err, sqlock.ErrLocked) {
					return errors.Join(errors.New("the name was not locked"), err)
				}
				return e.Audit(ctx, e.Runner, fmt.Sprint(token))
			})
		})...))
		require.Equal(e, []int64{1, 2, 3, 4, 5, 6}, tokens)
		require.Len(e, e.Audits(), 6)
	})
}

func TestALeaseIsGivenUpHoweverItsFunctionEnds(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Install()
		require.Equal(e, errOwn, underLease(e.Ctx, e, "job", func(context.Context) error { return errOwn }))
		require.Panics(e, func() { _ = underLease(e.Ctx, e, "job", func(context.Context) error { panic("no") }) })

		ctx, cancel := context.WithCancel(e.Ctx)
		var kept context.Context
		require.ErrorIs(e, underLease(ctx, e, "job", func(ctx context.Context) error {
			cancel()
			kept = context.WithoutCancel(ctx)
			require.ErrorIs(e, errorOf(tryLease(e, "job")), sqlock.ErrLocked, "it is held until the function returns")
			return ctx.Err()
		}), context.Canceled)
		require.ErrorIs(e, e.Audit(kept, e.Runner, "late"), sqlock.ErrLeaseLost)
		require.EqualValues(e, 4, must(tryLease(e, "job"))(e))
	})
}

func TestWaitingForALeaseEndsWithTheContext(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Install()
		e.Must(underLease(e.Ctx, e, "job", func(context.Context) error {
			ctx, cancel := context.WithTimeout(e.Ctx, 20*time.Millisecond)
			defer cancel()
			require.ErrorIs(e, underLease(ctx, e, "job", func(context.Context) error { return errOwn }), context.DeadlineExceeded)
			return nil
		}))
	})
}

func TestLeaseNamesAreExact(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Install()
		long := strings.Repeat("n", 1023)
		names := []string{"job", "JOB", "job ", "jöb", "job\x00", "\xff'; --?", long + "a", long + "b"}
		var holdAll func(ctx context.Context, names []string) error
		holdAll = func(ctx context.Context, names []string) error {
			if len(names) == 0 {
				return e.Audit(ctx, e.Runner, "under all")
			}
			return lease.Hold(ctx, e.Runner, names[0], time.Hour, func(ctx context.Context, _ int64) error { return holdAll(ctx, names[1:]) }, pessimistic.NoWait)
		}
		e.Must(holdAll(e.Ctx, names))
		require.ElementsMatch(e, names, harness.Column[string](e, e.Other, "SELECT name FROM sqlock_leases WHERE part = 0"))
	})
}

func TestHoldRefusesWhatItCannotKeep(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Install()
		never := func(context.Context, int64) error { return errOwn }
		require.ErrorContains(e, lease.Hold(e.Ctx, e.Runner, "", time.Hour, never), "1 to 1024")
		require.ErrorContains(e, lease.Hold(e.Ctx, e.Runner, strings.Repeat("n", 1025), time.Hour, never), "1 to 1024")
		require.ErrorContains(e, lease.Hold(e.Ctx, e.Runner, "job", 30, never), "term is 30ns")
		require.ErrorContains(e, lease.Hold(e.Ctx, e.Runner, "job", time.Hour, never, pessimistic.Shared), "NoWait")
		require.ErrorContains(e, e.Runner.Do(e.Ctx, func(ctx context.Context, _ *retry.Tx) error {
			return lease.Hold(ctx, e.Runner, "job", time.Hour, never)
		}), "cannot run inside one")
		e.Must(underLease(e.Ctx, e, "job", func(ctx context.Context) error {
			for _, runner := range []*retry.Runner{e.Runner, e.RunnerOn(e.Other, retry.Config{})} {
				require.ErrorContains(e, lease.Hold(ctx, runner, "job", time.Hour, never), "same name")
			}
			return nil
		}))

		e.Alter("DROP TABLE sqlock_leases")
		require.ErrorContains(e, lease.Hold(e.Ctx, e.Runner, "job", time.Hour, never), "Install")
	})
}

func renewals(e *env) int64 { return e.Int("SELECT writes FROM sqlock_leases WHERE part = 0") }

func TestRenewalNeitherWaitsForAFencedTransactionNorFailsIt(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Install()
		e.Must(lease.Hold(e.Ctx, e.Runner, "job", 2*time.Second, func(ctx context.Context, _ int64) error {
			joined := joinTransaction(ctx, e) // It has the fence's lock from now on.
			defer joined.rollBack()
			before := renewals(e)
			return errors.Join(harness.Together(2, func(i int) error {
				return e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
					err := errorOf(tx.ExecContext(ctx, "SELECT count(*) FROM accounts"))
					e.Await("the term is renewed", func() bool { return renewals(e) > before })
					return errors.Join(err, e.Audit(ctx, tx, fmt.Sprint(i)))
				}, retry.MaxAttempts(1), retry.Isolation(snapshotLevels[i]))
			})...)
		}))
		require.Len(e, e.Audits(), 2)
	})
}

func TestAHolderThatCannotRenewIsToldBeforeAnotherHasTheName(t *testing.T) {
	harness.On(t, harness.Direct(harness.Plain), func(e *env) {
		e.Install()
		p := e.ThroughProxy(retry.Config{})
		other := e.RunnerOn(e.Other, retry.Config{})
		err := lease.Hold(e.Ctx, e.Runner, "job", time.Second, func(ctx context.Context, first int64) error {
			p.Set(&proxy.Rule{Choose: func([]byte) proxy.Fault { return proxy.CutBefore }})
			defer p.Set(nil)
			return lease.Hold(e.Ctx, other, "job", time.Hour, func(_ context.Context, second int64) error {
				// The write looks at the clock itself, so this holds even if the holder's timer is late.
				require.ErrorIs(e, e.Audit(context.WithoutCancel(ctx), e.Runner, "late"), sqlock.ErrLeaseLost)
				require.Equal(e, []any{sqlock.ErrLeaseLost, first + 1}, []any{context.Cause(ctx), second})
				return nil
			})
		})
		require.ErrorIs(e, err, sqlock.ErrLeaseLost)
	})
}

func TestARenewalFindsThatTheNameHasAnotherHolder(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Install()
		err := lease.Hold(e.Ctx, e.Runner, "job", 1500*time.Millisecond, func(ctx context.Context, _ int64) error {
			e.Await("another has taken the name", func() bool { endTerm(e, "job"); return errorOf(tryLease(e, "job")) == nil })
			<-ctx.Done()
			return ctx.Err()
		})
		require.ErrorIs(e, err, sqlock.ErrLeaseLost)
		require.ErrorIs(e, err, context.Canceled, "the function's own error is kept")
	})
}

func TestALeaseWhoseReplyIsLostIsNotTakenTwice(t *testing.T) {
	harness.On(t, harness.Direct(harness.Plain), func(e *env) {
		e.Install()
		p := e.ThroughProxy(retry.Config{})
		for i, fault := range []proxy.Fault{proxy.CutBefore, proxy.CutAfter} {
			var struck atomic.Bool
			p.Set(proxy.Once(func(sent []byte) bool { return proxy.Has("SKIP LOCKED")(sent) && !struck.Swap(true) }, fault, nil))
			e.Must(lease.Hold(e.Ctx, e.Runner, "job", time.Hour, func(ctx context.Context, token int64) error {
				require.Equal(e, []any{true, int64(i + 1)}, []any{struck.Load(), token})
				return e.Audit(ctx, e.Runner, fmt.Sprint(token))
			}, pessimistic.NoWait))
		}
	})
}

func TestALeaseWorksInATestThatIsRolledBack(t *testing.T) {
	harness.On(t, harness.Standard(harness.Plain), func(e *env) {
		e.Install()
		e.Run("the test", func(t *testing.T) {
			runner := sqlocktest.RolledBack(t, e.DB, retry.Config{})
			var tokens []int64
			for range 2 {
				require.NoError(t, lease.Hold(e.Ctx, runner, "job", time.Second, func(ctx context.Context, token int64) error {
					tokens = append(tokens, token)
					require.ErrorIs(t, lease.Hold(e.Ctx, runner, "job", time.Second, func(context.Context, int64) error { return nil }, pessimistic.NoWait), sqlock.ErrLocked)
					return e.Audit(ctx, runner, fmt.Sprint(token))
				}))
			}
			require.Equal(t, []int64{1, 2}, tokens)
		})
		require.Empty(e, e.Audits())
		require.Zero(e, e.Int("SELECT count(*) FROM sqlock_leases"))
	})
}

func TestTheFunctionDoesNotBeginOnceItsTermIsOver(t *testing.T) {
	harness.On(t, harness.Direct(pqTargets), func(e *env) {
		e.Install()
		const term = 20 * time.Millisecond
		p := e.ThroughProxy(retry.Config{MaxAttempts: 2})
		// The link is slower than the term is long.
		p.Set(&proxy.Rule{Hold: func() { time.Sleep(term) }, Choose: func([]byte) proxy.Fault { return proxy.Delay }})
		require.ErrorContains(e, lease.Hold(e.Ctx, e.Runner, "job", term, func(context.Context, int64) error { return errOwn }), "longer to answer than the lease's term")
	})
}
