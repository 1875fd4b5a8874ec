package faults

import (
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/combined"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/lab/gen/untriggered"
)

// A call is a repository call on account 1. Seen is the row that its caller last saw.
type call struct {
	method string
	amount int64
	seen   lab.Account
}

// A reply has only the balance for AddBalance.
type reply struct {
	row lab.Account
	err error
}

// apply is what a call does when nothing else runs.
func (c call) apply(row lab.Account) (next lab.Account, refusal error) {
	switch next = row; c.method {
	case "Get":
		return row, nil
	case "Update":
		if row.Version != c.seen.Version {
			return row, sqlock.ErrStale
		}
		next.Balance = c.amount
	case "Patch":
		if row.Balance != c.seen.Balance {
			return row, sqlock.ErrCondition
		}
		next.Balance = c.amount
	default:
		next.Balance += c.amount
	}
	next.Version++
	return next, nil
}

var accountModel = porcupine.NondeterministicModel{
	Init: func() []any { return []any{lab.Account{ID: 1, Version: 1}} },
	Step: func(state, input, output any) []any {
		c, got := input.(call), output.(reply)
		next, refusal := c.apply(state.(lab.Account))
		switch {
		case errors.Is(got.err, sqlock.ErrCommitUnknown):
			return []any{state, next}
		case errors.Is(got.err, sqlock.ErrStale), errors.Is(got.err, sqlock.ErrCondition):
			if errors.Is(got.err, refusal) {
				return []any{state}
			}
		case got.err != nil:
			return []any{state}
		case refusal == nil && (got.row == next || c.method == "Add" && got.row.Balance == next.Balance):
			return []any{next}
		}
		return nil
	},
}

func (c call) run(e *env) (r reply) {
	A, accounts := lab.AccountColumns, e.Lab.Accounts
	modify, add := accounts.Modify, accounts.AddBalance
	if combining := combined.New(e.Runner).Accounts; c.amount%3 > 0 {
		modify, add = combining.Modify, combining.AddBalance
	}
	switch c.method {
	case "Get":
		r.row, r.err = accounts.Get(e.Ctx, 1)
	case "Update":
		r.row, r.err = accounts.Update(e.Ctx, lab.Account{ID: 1, Balance: c.amount, Version: c.seen.Version})
	case "Patch":
		r.row, r.err = accounts.Patch(e.Ctx, 1, A.Balance.Is(c.seen.Balance), A.Balance.To(c.amount))
	case "Modify":
		if c.amount%2 == 0 {
			row, err := untriggered.New(e.Runner).Accounts.Modify(e.Ctx, 1, func(a *untriggered.Account) error { a.Balance += c.amount; return nil })
			return reply{row, err}
		}
		r.row, r.err = modify(e.Ctx, 1, func(a *lab.Account) error { a.Balance += c.amount; return nil })
	case "CombinedTx":
		r.err = combined.New(e.Runner).CombinedTx(e.Ctx, combined.CombinedKeys{Accounts: []int64{1, 2}}, func(tx *combined.CombinedTx) (err error) {
			r.row, err = tx.Accounts.Modify(1, func(a *lab.Account) error { a.Balance += c.amount; return nil })
			return err
		})
		if r.err != nil {
			r.row = lab.Account{}
		}
	default:
		r.row.Balance, r.err = add(e.Ctx, 1, c.amount)
	}
	return r
}

// record makes random calls from several clients, and returns their history.
func record(each int, run func(call) reply) (history []porcupine.Operation) {
	var mu sync.Mutex
	start := time.Now()
	harness.Together(5, func(client int) error {
		random, seen := rand.New(rand.NewPCG(*seed, uint64(client))), lab.Account{Version: 1}
		for range each {
			c := call{[]string{"Get", "Update", "Patch", "Modify", "Add", "CombinedTx"}[random.IntN(6)], 1 + random.Int64N(1e6), seen}
			op := porcupine.Operation{ClientId: client, Input: c, Call: int64(time.Since(start))}
			got := run(c)
			if op.Output, op.Return = got, int64(time.Since(start)); errors.Is(got.err, sqlock.ErrCommitUnknown) {
				op.Return = math.MaxInt64 // Its COMMIT may arrive at any time.
			}
			if got.row.Version > 0 {
				seen = got.row
			}
			mu.Lock()
			history = append(history, op)
			mu.Unlock()
		}
		return nil
	})
	return history
}

func linearizable(history []porcupine.Operation) porcupine.CheckResult {
	return porcupine.CheckOperationsTimeout(accountModel.ToModel(), history, time.Minute)
}

// requireSubstance rules out a history that is linearizable only because its calls failed.
func requireSubstance(e *env, history []porcupine.Operation, settled bool) {
	written := 0
	for _, op := range history {
		switch err := op.Output.(reply).err; {
		case err == nil && op.Input.(call).method != "Get":
			written++
		case errors.Is(err, sqlock.ErrCommitUnknown):
			require.False(e, settled, err)
		case !errors.Is(err, sqlock.ErrStale) && !errors.Is(err, sqlock.ErrCondition):
			e.Must(err)
		}
	}
	require.Greater(e, written, len(history)/8)
}

func TestHistoriesUnderFaultsAreLinearizable(t *testing.T) {
	// Each unknown doubles the search, so the history without the ledger is short.
	for name, each := range map[string]int{"ledger": 80, "no ledger": 12} {
		t.Run(name, func(t *testing.T) {
			harness.On(t, harness.Plain, func(e *env) {
				faults := prepare(e, retry.Config{Ledger: name == "ledger"})
				history := record(each, func(c call) reply { return c.run(e) })
				require.Equal(e, porcupine.Ok, linearizable(history))
				requireSubstance(e, history, name == "ledger")
				e.Logf("%d calls, %d faults at COMMIT", len(history), faults.struck.Load())
			})
		})
	}
}

func TestHistoriesExposeNaiveClients(t *testing.T) {
	naive := map[string]func(*env, call) reply{
		"retries a lost commit": func(e *env, c call) (r reply) {
			_ = retryingUnknowns(func() error { r = c.run(e); return r.err })
			return r
		},
		"drops the version check": func(e *env, c call) (r reply) {
			if c.method != "Update" {
				return c.run(e)
			}
			r.row, r.err = e.Lab.Accounts.Patch(e.Ctx, 1, lab.AccountColumns.Balance.To(c.amount))
			return r
		},
	}
	for name, run := range naive {
		t.Run(name, func(t *testing.T) {
			harness.On(t, harness.Plain, func(e *env) {
				prepare(e, retry.Config{Ledger: name == "drops the version check"})
				require.Equal(e, porcupine.Illegal, linearizable(record(60, func(c call) reply { return run(e, c) })))
			})
		})
	}
}
