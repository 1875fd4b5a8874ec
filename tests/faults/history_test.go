package faults

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/history"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
)

// record makes random calls from several clients, and returns their history.
func record(each int, run func(history.Call) history.Reply) []porcupine.Operation {
	recorder := history.NewRecorder(*seed)
	harness.Together(5, func(id int) error {
		next := recorder.Client(id)
		for range each {
			next(run)
		}
		return nil
	})
	return recorder.History()
}

// requireSubstance rules out a history that is linearizable only because its calls failed.
func requireSubstance(e *env, calls []porcupine.Operation, settled bool) {
	written := 0
	for _, op := range calls {
		switch err := op.Output.(history.Reply).Err; {
		case err == nil && op.Input.(history.Call).Method != "Get":
			written++
		case errors.Is(err, sqlock.ErrCommitUnknown):
			require.False(e, settled, err)
		case !errors.Is(err, sqlock.ErrStale) && !errors.Is(err, sqlock.ErrCondition):
			e.Must(err)
		}
	}
	require.Greater(e, written, len(calls)/8)
}

func TestHistoriesUnderFaultsAreLinearizable(t *testing.T) {
	// Each unknown doubles the search. So the history without the ledger is short, and the faults end after this many.
	const mostUnknowns = 8
	for name, each := range map[string]int{"ledger": 80, "no ledger": 12} {
		t.Run(name, func(t *testing.T) {
			harness.On(t, harness.Plain, func(e *env) {
				faults := prepare(e, retry.Config{Ledger: name == "ledger"})
				unharmed := e.RunnerOn(e.Pool(e.Front), retry.Config{})
				var unknowns atomic.Int64
				calls := record(each, func(c history.Call) history.Reply {
					if unknowns.Load() >= mostUnknowns {
						return c.Run(e.Ctx, unharmed)
					}
					reply := c.Run(e.Ctx, e.Runner)
					if errors.Is(reply.Err, sqlock.ErrCommitUnknown) {
						unknowns.Add(1)
					}
					return reply
				})
				require.Equal(e, porcupine.Ok, history.Linearizable(calls))
				requireSubstance(e, calls, name == "ledger")
				e.Logf("%d calls, %d faults at COMMIT, %d unknown", len(calls), faults.struck.Load(), unknowns.Load())
			})
		})
	}
}

func TestHistoriesExposeNaiveClients(t *testing.T) {
	naive := map[string]func(*env, history.Call) history.Reply{
		"retries a lost commit": func(e *env, c history.Call) (r history.Reply) {
			_ = retryingUnknowns(func() error { r = c.Run(e.Ctx, e.Runner); return r.Err })
			return r
		},
		"drops the version check": func(e *env, c history.Call) (r history.Reply) {
			if c.Method != "Update" {
				return c.Run(e.Ctx, e.Runner)
			}
			r.Row, r.Err = e.Lab.Accounts.Patch(e.Ctx, 1, lab.AccountColumns.Balance.To(c.Amount))
			return r
		},
	}
	for name, run := range naive {
		t.Run(name, func(t *testing.T) {
			harness.On(t, harness.Heavy(t, harness.Plain), func(e *env) {
				prepare(e, retry.Config{Ledger: name == "drops the version check"})
				require.Equal(e, porcupine.Illegal, history.Linearizable(record(60, func(c history.Call) history.Reply { return run(e, c) })))
			})
		})
	}
}
