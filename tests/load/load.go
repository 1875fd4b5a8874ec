// Package load raises counters from many callers, and compares the total with what they were told.
package load

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/combined"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/lab/gen/untriggered"
)

// Accounts is how many Increment needs.
const Accounts = 4

// ways is how many Increment has. It is a prime, so that callers who choose by n too still meet them all.
const ways = 11

// Increment adds 1 to an account, in a way that n chooses.
func Increment(ctx context.Context, runner *retry.Runner, n int64) (err error) {
	store, combining := lab.New(runner), combined.New(runner)
	switch id := n/ways%Accounts + 1; n % ways {
	case 0, 6:
		_, err = store.Accounts.AddBalance(ctx, id, 1)
	case 1:
		_, err = store.Accounts.Modify(ctx, id, func(a *lab.Account) error { a.Balance++; return nil })
	case 2, 7:
		_, err = combining.Accounts.AddBalance(ctx, 1, 1)
	case 3:
		_, err = combining.Accounts.Modify(ctx, 1, func(a *lab.Account) error { a.Balance++; return nil })
	case 4, 8:
		_, err = untriggered.New(runner).Accounts.Modify(ctx, id, func(a *untriggered.Account) error { a.Balance++; return nil })
	case 5, 9:
		err = combining.CombinedTx(ctx, combined.CombinedKeys{Accounts: []int64{1, id}}, func(tx *combined.CombinedTx) error {
			_, debit := tx.Accounts.AddBalance(1, -1)
			_, credit := tx.Accounts.AddBalance(id, 2)
			return errors.Join(debit, credit)
		})
	default:
		err = store.Tx(ctx, func(ctx context.Context, tx *lab.Tx) error {
			_, err := tx.ExecContext(ctx, "UPDATE accounts SET balance = balance + 1, version = version + 1 WHERE id = 1")
			return err
		})
	}
	return err
}

// A Tally counts what the callers of increments were told.
type Tally struct {
	Applied, Unknown, Failed atomic.Int64
	lastFailure              atomic.Pointer[error]
}

// Note counts a call's outcome.
func (t *Tally) Note(err error) {
	switch {
	case err == nil:
		t.Applied.Add(1)
	case errors.Is(err, sqlock.ErrCommitUnknown):
		t.Unknown.Add(1)
	default:
		t.Failed.Add(1)
		t.lastFailure.Store(&err)
	}
}

func (t *Tally) String() string {
	counts := fmt.Sprintf("%d applied, %d unknown, %d failed", t.Applied.Load(), t.Unknown.Load(), t.Failed.Load())
	if last := t.lastFailure.Load(); last != nil {
		return fmt.Sprintf("%s, the last with: %v", counts, *last)
	}
	return counts
}

// Check is the promise, as a bound on the counter.
func (t *Tally) Check(counter int64) error {
	if counter < t.Applied.Load() || counter > t.Applied.Load()+t.Unknown.Load() {
		return fmt.Errorf("the counter is %d after %v", counter, t)
	}
	return nil
}

// Drive calls increment from several workers for as long as more says.
func (t *Tally) Drive(more func() bool, increment func(n int64) error) {
	var calls atomic.Int64
	harness.Together(8, func(int) error {
		for more() {
			t.Note(increment(calls.Add(1)))
		}
		return nil
	})
}

// Times is true n times.
func Times(n int64) func() bool {
	var calls atomic.Int64
	return func() bool { return calls.Add(1) <= n }
}

// Total locks the rows, so it waits for any COMMIT that is still on its way.
func Total(e *harness.Env) (sum int64) {
	for _, balance := range harness.Column[int64](e, e.Other, "SELECT balance FROM accounts FOR UPDATE") {
		sum += balance
	}
	return sum
}

// During keeps the load up while each event happens, with 100 more calls applied before and after each.
func (t *Tally) During(e *harness.Env, increment func(n int64) error, events ...func()) {
	var done atomic.Bool
	wait := harness.Go(func() error {
		t.Drive(func() bool { return !done.Load() }, increment)
		return nil
	})
	defer func() { done.Store(true); _ = wait() }()
	for _, event := range append(events, func() {}) {
		target := t.Applied.Load() + 100
		e.Await("the load has got going", func() bool { return t.Applied.Load() >= target })
		event()
	}
}
