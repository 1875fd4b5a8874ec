package suite

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/hostile"
	"github.com/sqlock/sqlock/tests/lab/money"
)

// Combined transactions do not keep the order in which they came. But each here names
// its tenant's wallet 1, so the order in which their callbacks last ran is the one that they claim.

// A randomTx is a list of steps, which each show their result.
type randomTx struct {
	tenant harness.Tenant
	steps  []func(*hostile.CombinedTx) (string, error)
	// handles is set if the callback goes on after an error.
	handles bool
}

func txStep(random *rand.Rand) func(*hostile.CombinedTx) (string, error) {
	id, delta := 1+random.Int64N(lanesPerTenant), oneOf[int64](random, 0, 1, 7, -9, 30)
	edit, amount := walletEdit(random, id), oneOf(random, "0.1", "2.5", "-2.5", "-5.00", "0.05")
	line := hostile.InsertInvoiceLineParams{Invoice: random.Int64N(60), Label: oneOf(random, "a", `"\`, "é", "")}
	type step = func(*hostile.CombinedTx) (string, error)
	show := func(value any, err error) (string, error) { return shown(value, err), err }
	tame := oneOf[step](random,
		func(tx *hostile.CombinedTx) (string, error) { return show(tx.Wallets.Get(id)) },
		func(tx *hostile.CombinedTx) (string, error) { return show(tx.Wallets.AddUnits(id, delta)) },
		func(tx *hostile.CombinedTx) (string, error) { return show(tx.Wallets.AddCapped(id, delta)) },
		func(tx *hostile.CombinedTx) (string, error) { return show(tx.Wallets.AddCredit(id, amount)) },
		func(tx *hostile.CombinedTx) (string, error) { return show(tx.Purses.AddUnits(id, delta)) },
		func(tx *hostile.CombinedTx) (string, error) { return show(tx.Purses.Modify(id, spend(100*delta))) },
		func(tx *hostile.CombinedTx) (string, error) { tx.InvoiceLines.Insert(line); return "", nil },
	)
	return oneOf(random, tame, tame, tame,
		func(tx *hostile.CombinedTx) (string, error) { return show(tx.Wallets.Modify(id, edit)) },
		func(tx *hostile.CombinedTx) (string, error) {
			tx.InvoiceLines.InsertThen(line, func(stored hostile.InvoiceLine) error {
				tx.Purses.Insert(hostile.InsertPurseParams{ID: 100 + stored.Invoice/2, Balance: money.Cents(int64(stored.Place))})
				return []error{nil, nil, errOwn}[stored.Invoice%3]
			})
			return "", nil
		},
	)
}

// run returns what the callback saw and the call's error, and the clock at the last run of the callback.
func (r randomTx) run(store *hostile.Store, clock *atomic.Int64) (result string, ranAt int64) {
	all := []int64{1, 2, 3}
	err := store.CombinedTx(r.tenant.Ctx, hostile.CombinedKeys{Wallets: all, Purses: all}, func(tx *hostile.CombinedTx) error {
		result, ranAt = "", clock.Add(1)
		for _, step := range r.steps {
			seen, err := step(tx)
			if result += seen + "; "; err != nil && !r.handles {
				return err
			}
		}
		return nil
	})
	return result + shown("", err), ranAt
}

func TestCombinedTransactionsGiveWhatPlainOnesGiveOneAtATime(t *testing.T) {
	harness.On(t, harness.Heavy(t, harness.Plain), func(e *env) {
		tenants, batches := []harness.Tenant{e.NewTenant("a"), e.NewTenant("b")}, new(batchCounter)
		for name, triggers := range triggerSets(e) {
			random := rand.New(rand.NewPCG(*differentialSeed, uint64(len(name))))
			calls := make([]randomTx, map[bool]int{true: 120, false: 40}[name == "none"])
			for i := range calls {
				calls[i] = randomTx{tenant: tenants[i%2], handles: random.IntN(3) == 0}
				for range 1 + random.IntN(3) {
					calls[i].steps = append(calls[i].steps, txStep(random))
				}
			}
			withRows := func(run func()) (rows []any) {
				for i, tenant := range tenants {
					refill(e, tenant, triggers[i])
					tenant.Run("DELETE FROM invoice_lines")
				}
				run()
				for _, tenant := range tenants {
					rows = append(rows, contents(e, tenant), describe(e, e.Other, fmt.Sprintf("SELECT * FROM %s.invoice_lines ORDER BY invoice", tenant.Name)))
				}
				return rows
			}

			var clock atomic.Int64
			fast, plain, ranAt, order := make([]string, len(calls)), make([]string, len(calls)), make([]int64, len(calls)), random.Perm(len(calls))
			fastRows := withRows(func() {
				e.Use(retry.Config{Begin: e.BeginAsTenant, Partition: harness.TenantOf, Observer: batches})
				harness.Together(len(calls), func(i int) error {
					fast[i], ranAt[i] = calls[i].run(hostile.New(e.Runner), &clock)
					return nil
				})
			})
			slices.SortFunc(order, func(a, b int) int { return cmp.Compare(ranAt[a], ranAt[b]) })
			plainRows := withRows(func() {
				store := hostile.New(e.RunnerOn(e.DB, retry.Config{Begin: e.BeginAsTenant, NoPreparedStatements: true}))
				for _, i := range order {
					plain[i], _ = calls[i].run(store, &clock)
				}
			})
			require.Equal(e, plain, fast, "triggers: %s", name)
			require.Equal(e, plainRows, fastRows, "triggers: %s", name)
		}
		require.Greater(e, batches.calls.Load(), int64(60), "too few calls shared a transaction for the test to show anything")
	})
}
