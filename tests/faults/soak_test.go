package faults

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/lab/gen/untriggered"
	"github.com/sqlock/sqlock/tests/load"
)

var (
	soakFor = flag.Duration("soak", 0, "how long TestSoak runs; make soak sets it")
	// Bounding the rate keeps the ledger and the machine's load modest over a long run.
	soakPause = 100 * time.Millisecond
)

// A sample is the test process's use of what could leak.
type sample struct{ heapKiB, goroutines, connections int }

// TestSoak mixes cut and silent connections, deadlines, repeated keys and server crashes, on all servers at once.
func TestSoak(t *testing.T) {
	if *soakFor == 0 {
		t.Skip("make soak runs it")
	}
	targets := slices.DeleteFunc(slices.Clone(harness.Plain), func(t harness.Target) bool { return t.Driver == "pgx" })
	harness.OnOwnServers(t, targets, nil, func(e *env) {
		e.Ctx = context.WithoutCancel(e.Ctx) // It would end after a few minutes.
		e.Install()
		e.Accounts(load.Accounts)
		load.OpenFunds(e, funds)
		var pools []*env
		var faults []*chaos
		var unsettled []*retry.Runner
		for _, target := range harness.Only(harness.Plain, e.Dialect) {
			client := *e
			client.Target = target
			if target.Driver == "postgres" {
				client.Settings = []string{"connect_timeout=5"} // As the manual advises, for silence while it connects.
			}
			faults = append(faults, unleashWithSilence(client.ThroughProxy(retry.Config{Ledger: true, SettleTimeout: 2 * time.Minute}), 2000))
			pools = append(pools, &client)
			// With no ledger, writes can commit by themselves. This runner's are counted apart, since some stay unknown.
			unsettled = append(unsettled, client.RunnerOn(client.DB, retry.Config{}))
		}

		var done atomic.Bool
		told, paid, unsure := new(load.Tally), new(load.Tally), new(load.Tally)
		e.Exec(e.Other, "INSERT INTO accounts (id) VALUES (?)", unsettledAccount)
		running := harness.Go(func() error {
			told.Drive(func() bool { return !done.Load() }, func(n int64) error {
				pool := int(n/7) % len(pools)
				paid.Note(soakPayment(e.Ctx, pools[pool].Runner, n))
				unsure.Note(soakUnsettled(e.Ctx, unsettled[pool]))
				return soakCall(e.Ctx, pools[pool].Runner, n)
			})
			return nil
		})
		const periods = 20
		var samples []sample
		for range periods {
			e.Own.Kill()
			e.Must(e.Own.Restart(e.Ctx))
			time.Sleep(*soakFor / periods)
			samples = append(samples, measure(pools))
		}
		done.Store(true)
		_ = running()

		e.Other.SetMaxIdleConns(0)
		var struck, silenced int64
		for _, c := range faults {
			struck += c.struck.Load()
			silenced += c.silenced.Load()
		}
		early, late := peak(samples[:periods/2]), peak(samples[periods/2:])
		e.Logf("%v; counter %d; %d faults at COMMIT; %d silences; %d crashes; peaks by half: %+v, %+v", told, load.Total(e), struck, silenced, periods, early, late)
		e.Logf("payments: %v; with no ledger: %v", paid, unsure)
		apart := e.Int("SELECT balance FROM accounts WHERE id = ? FOR UPDATE", unsettledAccount)
		e.Must(unsure.Check(apart))
		require.Equal(e, []int64{load.Total(e) - apart, 0}, []int64{told.Applied.Load(), told.Unknown.Load()})
		require.Equal(e, []int64{load.Audit(e), 0}, []int64{paid.Applied.Load(), paid.Unknown.Load()})
		require.LessOrEqual(e, late.heapKiB, early.heapKiB*3/2)
		require.LessOrEqual(e, late.goroutines, early.goroutines*3/2)
		require.LessOrEqual(e, late.connections, early.connections+8)
	})
}

const unsettledAccount = 100

func soakUnsettled(ctx context.Context, runner *retry.Runner) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return errorOf(untriggered.New(runner).Accounts.Modify(ctx, unsettledAccount, func(a *untriggered.Account) error { a.Balance++; return nil }))
}

func soakPayment(ctx context.Context, runner *retry.Runner, n int64) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	p := load.NthPayment(n, funds)
	return p.Make(ctx, runner, retry.IdempotencyKey(p.Reference))
}

func soakCall(ctx context.Context, runner *retry.Runner, n int64) error {
	time.Sleep(rand.N(2 * soakPause))
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	switch n % 7 {
	case 0:
		ctx, cancel := context.WithTimeout(ctx, rand.N(10*time.Millisecond))
		defer cancel()
		return load.Increment(ctx, runner, n)
	case 1:
		// Seven calls later the same key comes again.
		_, err := lab.New(runner).Accounts.AddBalance(ctx, 1, 1, retry.IdempotencyKey(fmt.Sprint(n/14)))
		return err
	}
	return load.Increment(ctx, runner, n)
}

func measure(pools []*env) sample {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	s := sample{heapKiB: int(memory.HeapAlloc >> 10), goroutines: runtime.NumGoroutine()}
	for _, e := range pools {
		inUse, idle := e.Connections()
		s.connections += inUse + idle
	}
	return s
}

func peak(samples []sample) (most sample) {
	for _, s := range samples {
		most = sample{max(most.heapKiB, s.heapKiB), max(most.goroutines, s.goroutines), max(most.connections, s.connections)}
	}
	return most
}
