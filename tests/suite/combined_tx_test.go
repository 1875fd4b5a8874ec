package suite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/observe"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/books"
	"github.com/sqlock/sqlock/tests/load"
)

// commitCounter counts the transactions that commit, the calls that batches among them had, and the batches that failed.
type commitCounter struct {
	commits, combined, largest, failedBatches atomic.Int64
	mu                                        sync.Mutex
	// waits has the Queue events that say how a call went.
	waits []observe.Event
}

// went counts the calls that have gone a way, for a reason with this text in it.
func (c *commitCounter) went(way observe.Way, reason string) (calls int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, event := range c.waits {
		if event.Way == way && strings.Contains(event.Reason, reason) {
			calls++
		}
	}
	return calls
}

// String is for the message of a failed test.
func (c *commitCounter) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	calls := map[string]int{}
	for _, event := range c.waits {
		calls[fmt.Sprintf("%s %s (%s)", event.Table, event.Way, event.Reason)]++
	}
	return fmt.Sprint(calls)
}

func (*commitCounter) Start(ctx context.Context) context.Context { return ctx }

func (c *commitCounter) Observe(_ context.Context, event observe.Event) {
	switch {
	case event.Kind == observe.Queue && event.Way != "":
		c.mu.Lock()
		defer c.mu.Unlock()
		c.waits = append(c.waits, event)
	case event.Outcome != observe.OK && event.Kind == observe.Batch:
		c.failedBatches.Add(1)
	case event.Outcome != observe.OK:
	case event.Kind == observe.Attempt:
		c.commits.Add(1)
	case event.Kind == observe.Batch:
		c.combined.Add(int64(event.Calls))
		c.largest.Store(max(c.largest.Load(), int64(event.Calls)))
	}
}

// withFunds opens funds, and has the runner count its commits.
func withFunds(e *env, funds int) *commitCounter {
	counter := new(commitCounter)
	e.Install()
	e.Use(retry.Config{Observer: counter})
	load.OpenFunds(e, funds)
	return counter
}

// A combinedCall is one call of CombinedTx.
type combinedCall struct {
	keys books.CombinedKeys
	fn   func(*books.CombinedTx) error
	opts []retry.Option
}

func paying(p load.Payment, opts ...retry.Option) combinedCall {
	return combinedCall{p.Keys(), p.In, opts}
}

func payments(n, funds int64) (calls []combinedCall) {
	for i := range n {
		calls = append(calls, paying(load.NthPayment(i, funds)))
	}
	return calls
}

func onFunds(fn func(*books.CombinedTx) error, ids ...int64) combinedCall {
	return combinedCall{keys: books.CombinedKeys{Funds: ids}, fn: fn}
}

func (c combinedCall) run(ctx context.Context, e *env) error { return c.runOn(ctx, e.Runner) }

func (c combinedCall) runOn(ctx context.Context, runner *retry.Runner) (err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("panic: %v", panicked)
		}
	}()
	return books.New(runner).CombinedTx(ctx, c.keys, c.fn, c.opts...)
}

// occupyLane keeps combined transactions queued until it is released. Its own ends with one commit, and has no row.
func occupyLane(e *env) (release func()) {
	return harness.OccupyWith(e, func(hold func() error) error {
		return books.New(e.Runner).CombinedTx(e.Ctx, books.CombinedKeys{}, func(*books.CombinedTx) error { return hold() })
	})
}

func enqueueAll(e *env, calls []combinedCall) (waits []func() error) {
	for _, c := range calls {
		wait := harness.Enqueue(e.Ctx, e, func(ctx context.Context) (any, error) { return nil, c.run(ctx, e) })
		waits = append(waits, func() error { return errorOf(wait()) })
	}
	return waits
}

func awaitAll(waits []func() error) (errs []error) {
	for _, wait := range waits {
		errs = append(errs, wait())
	}
	return errs
}

// inOneBatch lines up calls in order, lets them go at once, and returns their errors.
func inOneBatch(e *env, calls ...combinedCall) []error {
	release := occupyLane(e)
	waits := enqueueAll(e, calls)
	release()
	return awaitAll(waits)
}

// eachWay runs a test with calls that share a batch, with calls that run singly, and with calls inside a transaction.
func eachWay(t *testing.T, test func(e *env, run func(...combinedCall) []error)) {
	oneByOne := func(run func(combinedCall) error) func(...combinedCall) []error {
		return func(calls ...combinedCall) (errs []error) {
			for _, c := range calls {
				errs = append(errs, run(c))
			}
			return errs
		}
	}
	ways := map[string]func(*env) func(...combinedCall) []error{
		"batch": func(e *env) func(...combinedCall) []error {
			return func(calls ...combinedCall) []error { return inOneBatch(e, calls...) }
		},
		"singly": func(e *env) func(...combinedCall) []error {
			return oneByOne(func(c combinedCall) error {
				c.opts = append(slices.Clone(c.opts), retry.Isolation(sql.LevelReadCommitted)) // No batch takes a call with a level.
				return c.run(e.Ctx, e)
			})
		},
		"inside": func(e *env) func(...combinedCall) []error {
			return oneByOne(func(c combinedCall) (err error) {
				e.Must(e.Runner.Do(e.Ctx, func(ctx context.Context, _ *retry.Tx) error { err = c.run(ctx, e); return nil }))
				return err
			})
		},
	}
	for name, way := range ways {
		t.Run(name, func(t *testing.T) {
			// Only a batch has statements of its own that a driver could take differently.
			targets := harness.Plain
			if name != "batch" {
				targets = slices.Concat(harness.NativeOnly(harness.Plain), innoDBTargets)
			}
			harness.On(t, targets, func(e *env) {
				withFunds(e, 4)
				test(e, way(e))
			})
		})
	}
}

func fund(e *env, id int64) books.Fund { return must(books.New(e.Runner).Funds.Get(e.Ctx, id))(e) }

func TestQueuedPaymentsShareOneCommit(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.Each(t, func(e *env) {
		counter, calls := withFunds(e, 20), payments(30, 20)
		for i := 0; i < len(calls); i += 2 {
			calls[i].opts = []retry.Option{retry.IdempotencyKey(fmt.Sprint(i)), retry.MaxAttempts(1)}
		}
		e.Must(errors.Join(inOneBatch(e, calls...)...))
		require.EqualValues(e, 2, counter.commits.Load(), "one is that of the call that held the queue: %v", counter)
		require.Equal(e, 31, counter.went(observe.Merged, "")+counter.went(observe.InTurn, "the engine"))
		require.EqualValues(e, 30, load.Audit(e))
		require.EqualValues(e, 31, fund(e, load.Fees).Version)
	})
}

func TestACombinedCallThatFailsLeavesNoTrace(t *testing.T) {
	eachWay(t, func(e *env, run func(...combinedCall) []error) {
		var hooks atomic.Int64
		after := func(reference string, ending func(*books.CombinedTx) error) combinedCall {
			p := load.Payment{Reference: reference, From: 1, To: 2, Units: 1}
			return combinedCall{keys: p.Keys(), fn: func(tx *books.CombinedTx) error {
				tx.AfterCommit(func(context.Context) { hooks.Add(1) })
				return errors.Join(p.In(tx), ending(tx))
			}}
		}
		succeed := func(*books.CombinedTx) error { return nil }
		inThen := func(then func(*books.CombinedTx) error) func(*books.CombinedTx) error {
			return func(tx *books.CombinedTx) error {
				tx.Transfers.InsertThen(books.InsertTransferParams{Reference: "then", Amount: "0"}, func(books.Transfer) error { return then(tx) })
				return nil
			}
		}
		failures := map[string]combinedCall{
			errOwn.Error():      after("a", func(*books.CombinedTx) error { return errOwn }),
			"panic: early":      after("b", func(*books.CombinedTx) error { panic("early") }),
			"late":              after("c", inThen(func(*books.CombinedTx) error { return errors.New("late") })),
			"panic: in then":    after("d", inThen(func(*books.CombinedTx) error { panic("in then") })),
			"may only insert":   after("e", inThen(func(tx *books.CombinedTx) error { _, _ = tx.Funds.Get(1); return nil })),
			"not among the key": after("f", func(tx *books.CombinedTx) error { _, _ = tx.Funds.Get(3); return nil }),
			"IdempotencyKey":    after("g", func(tx *books.CombinedTx) error { _ = tx.SetReceipt(nil); return nil }),
			"only edit its row": after("h", func(tx *books.CombinedTx) error {
				return errorOf(tx.Funds.Modify(1, func(*books.Fund) error { _, _ = tx.Funds.AddMoves(1, 1); return nil }))
			}),
			sqlock.ErrExists.Error():   after("first", succeed),
			"bound on balance":         paying(load.Payment{Reference: "i", From: 1, To: 2, Units: load.Opening}),
			sqlock.ErrNotFound.Error(): paying(load.Payment{Reference: "j", From: 1, To: 404, Units: 1}),
			sqlock.ErrCheck.Error():    after("k", func(tx *books.CombinedTx) error { _, _ = tx.Funds.AddMoves(1, -4); return nil }),
		}
		e.Must(run(after("first", succeed))[0])
		var calls []combinedCall
		var wanted []string
		for text, failure := range failures {
			calls, wanted = append(calls, failure, after(fmt.Sprint(len(calls)), succeed)), append(wanted, text, "")
		}
		for i, err := range run(calls...) {
			if wanted[i] == "" {
				e.Must(err)
			} else {
				require.ErrorContains(e, err, wanted[i])
			}
		}
		require.EqualValues(e, []int64{13, 13}, []int64{load.Audit(e), hooks.Load()})
	})
}

func TestACombinedCallSeesItsOwnWritesAsTheServerStoresThem(t *testing.T) {
	eachWay(t, func(e *env, run func(...combinedCall) []error) {
		var seen [3]books.Fund
		setting := func(i int, balance, label string) combinedCall {
			return onFunds(func(tx *books.CombinedTx) (err error) {
				id := int64(i + 1)
				if _, err := tx.Funds.Modify(id, func(f *books.Fund) error { f.Balance, f.Label = balance, label; return nil }); err != nil {
					panic(err) // sqlock's own reason to run the call again must not reach the caller so.
				}
				if _, err := tx.Funds.AddMoves(id, -4000000000); !errors.Is(err, sqlock.ErrOverflow) {
					return fmt.Errorf("a handled refusal was %w", err)
				}
				_, _ = tx.Funds.AddMoves(id, -3)
				seen[i], err = tx.Funds.Get(id)
				return err
			}, 1, 2, 3)
		}
		e.Must(errors.Join(run(setting(0, "1.5", `a"b\c,{}`), setting(1, "0.005", "ok"), setting(2, "7", "é"))...))
		require.Equal(e, [3]books.Fund{
			{ID: 1, Label: `a"b\c,{}`, Balance: "1.50", Moves: -3, Version: 3},
			{ID: 2, Label: "ok", Balance: "0.01", Moves: -3, Version: 3},
			{ID: 3, Label: "é", Balance: "7.00", Moves: -3, Version: 3},
		}, seen)
		require.Equal(e, seen, [3]books.Fund{fund(e, 1), fund(e, 2), fund(e, 3)})
	})
}

func TestTwoSpellingsOfAKeyAreOneRowInACombinedCall(t *testing.T) {
	eachWay(t, func(e *env, run func(...combinedCall) []error) {
		e.Exec(e.Other, "INSERT INTO shelves (room, place, gone) VALUES ('attic', 1, false), ('attic', 2, false), ('cellar', 1, true)")
		first, other, gone := books.ShelfKey{Room: "attic", Place: 1}, books.ShelfKey{Room: e.Pick("attic  ", "ATTIC"), Place: 1}, books.ShelfKey{Room: "cellar", Place: 1}
		var counts []int32
		adding := func(keys ...books.ShelfKey) combinedCall {
			return combinedCall{keys: books.CombinedKeys{Shelves: keys, Funds: []int64{1}}, fn: func(tx *books.CombinedTx) error {
				for _, key := range keys {
					count, err := tx.Shelves.AddItems(key, 1)
					if err != nil {
						return err
					}
					counts = append(counts, count)
				}
				return nil
			}}
		}
		errs := run(adding(first, other, first), adding(other, books.ShelfKey{Room: "attic", Place: 2}), adding(gone))
		e.Must(errors.Join(errs[:2]...))
		require.ErrorIs(e, errs[2], sqlock.ErrNotFound)
		require.Equal(e, []int32{1, 2, 3, 4, 1}, counts)
		require.Equal(e, []int64{4, 1, 0}, harness.Column[int64](e, e.Other, "SELECT items FROM shelves ORDER BY room, place"))
	})
}

func TestACombinedCallCanInsertARowThatItNames(t *testing.T) {
	eachWay(t, func(e *env, run func(...combinedCall) []error) {
		opening := onFunds(func(tx *books.CombinedTx) error {
			if _, err := tx.Funds.Get(9); errors.Is(err, sqlock.ErrNotFound) {
				tx.Funds.Insert(books.InsertFundParams{ID: 9})
			}
			return errorOf(tx.Funds.AddMoves(9, 1))
		}, 1, 9)
		e.Must(run(opening)[0]) // A missing row cannot be locked, so racers for it could get ErrExists.
		e.Must(errors.Join(run(opening, opening)...))
		require.EqualValues(e, 3, fund(e, 9).Moves)
	})
}

func TestCombinedInsertsKeepTheOrderOfTheCallsAndOfEachCall(t *testing.T) {
	harness.NeedsMoreRights(t)
	eachWay(t, func(e *env, run func(...combinedCall) []error) {
		if !e.SQLite() {
			e.Alter("ALTER TABLE postings ADD FOREIGN KEY (fund_id) REFERENCES funds (id)")
		}
		// Each digit posts to a fund, and each letter opens the fund with its code.
		inserting := func(script string) combinedCall {
			return onFunds(func(tx *books.CombinedTx) error {
				for i, step := range script {
					if step >= 'a' && strings.IndexRune(script, step) == i {
						tx.Funds.Insert(books.InsertFundParams{ID: int64(step)})
					} else if step >= 'a' {
						tx.Postings.Insert(books.InsertPostingParams{FundID: int64(step), Amount: "0", Balance: "0"})
					} else {
						tx.Postings.Insert(books.InsertPostingParams{FundID: int64(step - '0'), Amount: "0", Balance: "0"})
					}
				}
				return nil
			}, load.Fees)
		}
		e.Must(errors.Join(run(inserting("1aa2"), inserting("bb"), inserting("3"), inserting("4cc"))...))
		require.Equal(e, []int64{1, 'a', 2, 'b', 3, 4, 'c'}, harness.Column[int64](e, e.Other, "SELECT fund_id FROM postings ORDER BY id"))
	})
}

func TestIdempotencyKeysHoldInACombinedCall(t *testing.T) {
	harness.NeedsMoreRights(t)
	eachWay(t, func(e *env, run func(...combinedCall) []error) {
		var n atomic.Int64
		keyed := func(key, body string, outcome error) combinedCall {
			p := load.NthPayment(n.Add(1), 4)
			return combinedCall{p.Keys(), func(tx *books.CombinedTx) error {
				if err := errors.Join(tx.SetReceipt([]byte(p.Reference)), outcome); err != nil {
					return err
				}
				return p.In(tx)
			}, []retry.Option{retry.IdempotencyKey(key), retry.ForRequest([]byte(body))}}
		}
		receipt := func(err error) string {
			applied, ok := errors.AsType[*sqlock.AlreadyAppliedError](err)
			require.True(e, ok, err)
			return string(applied.Receipt)
		}
		errs := run(keyed("a", "x", nil), keyed("a", "x", nil), keyed("a", "y", nil), keyed("b", "x", errOwn), keyed("b", "y", nil), keyed("c", "x", errOwn))
		e.Must(errors.Join(errs[0], errs[4]))
		require.Equal(e, "payment 1", receipt(errs[1]))
		require.ErrorIs(e, errs[2], sqlock.ErrKeyReused)
		require.Equal(e, 2, count(errs, errOwn))

		errs = run(keyed("b", "y", nil), keyed("b", "y", nil), keyed("c", "z", nil))
		require.Equal(e, []string{"payment 5", "payment 5"}, []string{receipt(errs[0]), receipt(errs[1])})
		e.Must(errs[2])
		require.EqualValues(e, 3, load.Audit(e))
		require.ErrorIs(e, e.Runner.Do(e.Ctx, func(context.Context, *retry.Tx) error { return nil }, retry.IdempotencyKey("c"), retry.ForRequest([]byte("x"))), sqlock.ErrKeyReused)
	})
}

func TestACombinedCallThatIsKeptPastItsCallbackPanics(t *testing.T) {
	eachWay(t, func(e *env, run func(...combinedCall) []error) {
		var kept *books.CombinedTx
		e.Must(run(onFunds(func(tx *books.CombinedTx) error { kept = tx; return nil }, 1))[0])
		require.Panics(e, func() { kept.Transfers.Insert(books.InsertTransferParams{}) })
	})
}
