package faults

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/load"
)

func prepare(e *env, config retry.Config) *chaos {
	e.Accounts(load.Accounts)
	if config.Ledger {
		e.Install()
	}
	return unleash(e.ThroughProxy(config), config.Ledger)
}

func TestWithTheLedgerEveryCutCommitIsSettled(t *testing.T) {
	harness.On(t, harness.Heavy(t, harness.Plain), func(e *env) {
		faults, told := prepare(e, retry.Config{Ledger: true}), new(load.Tally)
		told.Drive(load.Times(2000), func(n int64) error { return load.Increment(e.Ctx, e.Runner, n) })
		require.GreaterOrEqual(e, faults.struck.Load(), int64(200))
		require.Equal(e, "2000 applied, 0 unknown, 0 failed", told.String())
		require.EqualValues(e, 2000, load.Total(e))
	})
}

func TestWithoutTheLedgerOnlyTheUnknownsAreInDoubt(t *testing.T) {
	harness.On(t, harness.Heavy(t, harness.Plain), func(e *env) {
		prepare(e, retry.Config{})
		told := new(load.Tally)
		told.Drive(load.Times(2000), func(n int64) error { return load.Increment(e.Ctx, e.Runner, n) })
		require.GreaterOrEqual(e, told.Unknown.Load(), int64(200))
		e.Must(told.Check(load.Total(e)))
	})
}

// retryingUnknowns is the naive client that takes a lost COMMIT for a failed one.
func retryingUnknowns(call func() error) error {
	for {
		if err := call(); !errors.Is(err, sqlock.ErrCommitUnknown) {
			return err
		}
	}
}

func TestTheTotalExposesAClientThatRetriesALostCommit(t *testing.T) {
	harness.On(t, harness.Heavy(t, harness.Plain), func(e *env) {
		prepare(e, retry.Config{})
		told := new(load.Tally)
		told.Drive(load.Times(200), func(n int64) error {
			return retryingUnknowns(func() error { return load.Increment(e.Ctx, e.Runner, n) })
		})
		require.Error(e, told.Check(load.Total(e)))
	})
}

func TestTheTotalExposesAClientThatDropsTheVersionCheck(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Accounts(1)
		told, bothHaveRead := new(load.Tally), harness.NewBarrier(2)
		harness.Together(2, func(int) error {
			row, err := e.Lab.Accounts.Get(e.Ctx, 1)
			if bothHaveRead.Wait(); err == nil {
				_, err = e.Lab.Accounts.Patch(e.Ctx, 1, lab.AccountColumns.Balance.To(row.Balance+1))
			}
			told.Note(err)
			return nil
		})
		require.Error(e, told.Check(load.Total(e)))
	})
}

func TestTheTotalsHoldWhenTheServerIsKilled(t *testing.T) {
	harness.OnOwnServers(t, harness.Heavy(t, harness.Plain), nil, func(e *env) {
		e.Accounts(load.Accounts)
		e.Install()
		load.OpenFunds(e, funds)
		var paid load.Tally
		var references atomic.Int64
		for _, ledger := range []bool{true, false} {
			before, told := load.Total(e), new(load.Tally)
			unleash(e.ThroughProxy(retry.Config{Ledger: ledger}), ledger)
			crash := func() {
				e.Own.Kill()
				e.Must(e.Own.Restart(e.Ctx))
			}
			told.During(e, func(n int64) error {
				if n%3 == 0 {
					paid.Note(payNth(e, references.Add(1), n%2 == 0))
				}
				return load.Increment(e.Ctx, e.Runner, n)
			}, crash, crash)
			e.Other.SetMaxIdleConns(0) // Its connections died with the server.
			e.Must(paid.Check(load.Audit(e)))
			e.Must(told.Check(load.Total(e) - before))
			require.False(e, ledger && told.Unknown.Load() > 0, told)
			e.Logf("ledger %v: %v", ledger, told)
		}
	})
}
