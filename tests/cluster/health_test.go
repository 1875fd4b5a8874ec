//go:build cluster

package cluster

import (
	"context"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/replica"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/proxy"
	"github.com/sqlock/sqlock/tests/servers"
)

// silence holds back what matches, and closes nothing, until the test ends.
func silence(t *testing.T, door *proxy.Proxy, rule func(hold func()) *proxy.Rule) {
	door.Set(rule(func() { <-t.Context().Done() }))
}

func always(hold func()) *proxy.Rule {
	return &proxy.Rule{Choose: func([]byte) proxy.Fault { return proxy.Delay }, Hold: hold}
}

func once(text string) func(func()) *proxy.Rule {
	return func(hold func()) *proxy.Rule { return proxy.Once(proxy.Has(text), proxy.Delay, hold) }
}

func TestAReplicaIsLeftOutUntilItIsBack(t *testing.T) {
	onReplicas(t, harness.Plain, func(r *rig) {
		unused, err := servers.FreePort()
		r.Must(err)
		door := front(r.T, "127.0.0.1:"+strconv.Itoa(unused))
		r.use(open(r.env, door.Address()))
		r.expect(replica.Eventual(), 0, false)
		door.Point(r.replica.Address())
		r.awaitServed(replica.Eventual(), 0)

		// It goes silent, and closes nothing.
		release := make(chan struct{})
		door.Set(always(func() { <-release }))
		for range 20 {
			r.expect(replica.Eventual(), 0, false)
		}
		close(release)
		r.awaitServed(replica.Eventual(), 0)

		// It dies under the callback.
		door.Set(proxy.Once(proxy.Has("accounts"), proxy.CutBefore, nil))
		r.Must(r.set.Read(r.Ctx, replica.Eventual(), func(ctx context.Context, tx *retry.Tx) error {
			return tx.QueryRowContext(ctx, "SELECT count(*) FROM accounts").Scan(new(int))
		}))
	})
}

func TestThePrimaryAnswersWithinADeadlineWhileAReplicaIsSilent(t *testing.T) {
	onReplicas(t, harness.Plain, func(r *rig) {
		door := front(r.T, r.replica.Address())
		r.use(open(r.env, door.Address()))
		silence(r.T, door, always)
		for range 4 {
			ctx, cancel := context.WithTimeout(r.Ctx, time.Second)
			r.Must(r.set.Read(ctx, replica.Eventual(), nothing))
			cancel()
		}
	})
}

func TestOneStuckConnectionDoesNotKeepAReplicaOut(t *testing.T) {
	onReplicas(t, harness.Plain, func(r *rig) {
		door := front(r.T, r.replica.Address())
		r.use(open(r.env, door.Address()))
		silence(r.T, door, once(""))
		r.expect(replica.Eventual(), 0, false)
		r.awaitServed(replica.Eventual(), 0)
	})
}

func TestEveryWayToFindNoPrimaryIsRetried(t *testing.T) {
	onReplicas(t, postgresTargets, func(r *rig) {
		for setting, fail := range map[string]func(*proxy.Proxy){
			"connect_timeout=1":               func(door *proxy.Proxy) { silence(r.T, door, always) },
			"target_session_attrs=read-write": func(door *proxy.Proxy) { door.Point(r.replica.Address()) },
		} {
			door := front(r.T, r.primary.Address())
			db := openServer(r.env, r.At(door.Address()).With(setting))
			db.SetMaxIdleConns(0)
			runner := r.RunnerOn(db, retry.Config{MaxAttempts: 2})
			if r.Native {
				r.Twin(db).Reset()
			}
			fail(door)
			require.ErrorContains(r, runner.Do(r.Ctx, nothing), "gave up after 2 attempts", setting)
		}

		config, err := pgx.ParseConfig(r.replica.DSN)
		r.Must(err)
		config.LookupFunc = func(context.Context, string) ([]string, error) { return nil, &net.DNSError{IsNotFound: true} }
		unresolved := stdlib.OpenDB(*config)
		defer unresolved.Close()
		r.use(unresolved)
		r.expect(replica.Eventual(), 0, false)
	})
}
