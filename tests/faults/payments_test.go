package faults

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/load"
)

const funds = 10

// payNth makes the nth payment, with a key if keyed. One that is refused for want of money counts as failed.
func payNth(e *env, n int64, keyed bool) error {
	p := load.NthPayment(n, funds)
	if keyed {
		return p.Make(e.Ctx, e.Runner, retry.IdempotencyKey(p.Reference))
	}
	return p.Make(e.Ctx, e.Runner)
}

func TestCombinedPaymentsKeepTheBooksThroughCutConnections(t *testing.T) {
	for _, settler := range []string{"ledger", "keys", "nothing"} {
		t.Run(settler, func(t *testing.T) {
			harness.On(t, harness.Heavy(t, harness.Plain), func(e *env) {
				e.Install()
				load.OpenFunds(e, funds)
				faults, told := unleash(e.ThroughProxy(retry.Config{Ledger: settler == "ledger"}), true), new(load.Tally)
				told.Drive(func() bool { return faults.struck.Load() < 15 }, func(n int64) error {
					err := payNth(e, n, settler == "keys")
					if err != nil && !errors.Is(err, sqlock.ErrCommitUnknown) && !errors.Is(err, sqlock.ErrCondition) {
						e.Error(err)
					}
					return err
				})
				e.Must(told.Check(load.Audit(e)))
				require.Positive(e, told.Applied.Load())
				require.Equal(e, settler == "nothing", told.Unknown.Load() > 0, told)
			})
		})
	}
}
