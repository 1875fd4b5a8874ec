package suite

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/tracelog"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/lease"
	"github.com/sqlock/sqlock/pgxtx"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
)

// acquireCounter counts the requests that a pgxpool gets. The embedded tracer logs nothing.
type acquireCounter struct {
	tracelog.TraceLog
	atomic.Int64
}

func (c *acquireCounter) TraceAcquireStart(ctx context.Context, _ *pgxpool.Pool, _ pgxpool.TraceAcquireStartData) context.Context {
	c.Add(1)
	return ctx
}

func (*acquireCounter) TraceAcquireEnd(context.Context, *pgxpool.Pool, pgxpool.TraceAcquireEndData) {}

// onOneConnection returns two runners that share one connection, and a count that rises with each request that finds it taken.
func onOneConnection(e *env) (first, second *retry.Runner, requests func() int64) {
	if !e.Native {
		e.LimitPool(1)
		return e.Runner, e.RunnerOn(e.DB, retry.Config{}), func() int64 { return e.DB.Stats().WaitCount }
	}
	config, counter := e.Twin(e.DB).Config(), new(acquireCounter)
	config.MaxConns, config.ConnConfig.Tracer = 1, counter
	pool := must(pgxpool.NewWithConfig(e.Ctx, config))(e)
	e.Cleanup(pool.Close)
	newRunner := func() *retry.Runner { return must(pgxtx.New(e.Ctx, pool, retry.Config{}))(e).Runner }
	return newRunner(), newRunner(), counter.Load
}

func TestARenewalGoesBeforeTheCallersThatFillItsPool(t *testing.T) {
	const callers = 40
	harness.On(t, harness.Plain, func(e *env) {
		e.Install()
		own, other, requests := onOneConnection(e)
		e.Must(lease.Hold(e.Ctx, own, "leader", 6*time.Second, func(context.Context, int64) error {
			gate := harness.NewGate()
			occupant := harness.Go(func() error {
				return own.Do(e.Ctx, func(context.Context, *retry.Tx) error { gate.Pass(); return nil })
			})
			<-gate.Reached
			renewed, asked := renewals(e), requests()
			var ahead atomic.Int64
			queue := harness.Go(func() error {
				return errors.Join(harness.Together(callers, func(i int) error {
					return []*retry.Runner{own, other}[i%2].Do(e.Ctx, func(context.Context, *retry.Tx) error {
						if renewals(e) == renewed {
							ahead.Add(1)
						}
						return nil
					})
				})...)
			})
			e.AwaitInProcess("a renewal waits beside the callers", func() bool { return requests() > asked+callers })
			gate.Open()
			e.Must(errors.Join(occupant(), queue()))
			require.Zero(e, ahead.Load(), "callers went before the renewal")
			return nil
		}))
	})
}

func TestCallersDoNotWaitForARenewalThatIsSlowToGetItsConnection(t *testing.T) {
	harness.On(t, harness.NativeOnly(harness.Plain), func(e *env) {
		e.Install()
		type renewalKey struct{}
		var holding atomic.Bool
		stalled := harness.NewGate()
		config, counter := e.Twin(e.DB).Config(), new(acquireCounter)
		config.MaxConns, config.ConnConfig.Tracer = 3, counter // Two renewals can be under way.
		config.PrepareConn = func(ctx context.Context, _ *pgx.Conn) (bool, error) {
			if holding.Load() && ctx.Value(renewalKey{}) != nil {
				stalled.Pass()
			}
			return true, nil
		}
		pool := must(pgxpool.NewWithConfig(e.Ctx, config))(e)
		defer pool.Close()
		runner := must(pgxtx.New(e.Ctx, pool, retry.Config{}))(e).Runner
		_ = lease.Hold(context.WithValue(e.Ctx, renewalKey{}, true), runner, "leader", 3*time.Second, func(context.Context, int64) error {
			defer stalled.Open()
			taken := []*pgxpool.Conn{must(pool.Acquire(e.Ctx))(e), must(pool.Acquire(e.Ctx))(e), must(pool.Acquire(e.Ctx))(e)}
			asked := counter.Load()
			holding.Store(true)
			e.AwaitInProcess("a renewal waits", func() bool { return counter.Load() > asked })
			for _, conn := range taken {
				conn.Release()
			}
			<-stalled.Reached
			e.Must(e.Audit(e.Ctx, runner, "not held up"))
			return nil
		})
		require.Len(e, e.Audits(), 1)
	})
}
