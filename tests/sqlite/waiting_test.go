package sqlite

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/lease"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/combined"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/load"
)

// takeTurn has a transaction of the runner keep the write lock until release.
func takeTurn(e *env) (release func() error) {
	gate := harness.NewGate()
	wait := harness.Go(func() error {
		return e.Runner.Do(e.Ctx, func(context.Context, *retry.Tx) error { gate.Pass(); return nil })
	})
	<-gate.Reached
	return func() error { gate.Open(); return wait() }
}

func TestWritersGoInTheOrderInWhichTheyCameAndHoldNoConnectionMeanwhile(t *testing.T) {
	inBothJournals(t, func(e *env) {
		release := takeTurn(e)
		var came, went []int
		var waits []func() error
		for i := range 40 {
			came, waits = append(came, i), append(waits, harness.Go(func() error {
				return e.Runner.Do(e.Ctx, func(context.Context, *retry.Tx) error { went = append(went, i); return nil }, retry.MaxAttempts(1))
			}))
			e.AwaitWaiters(int64(i + 1))
		}
		require.Equal(e, 1, e.DB.Stats().InUse)
		require.ErrorIs(e, errorOf(e.Lab.Accounts.Get(e.Ctx, 1)), sqlock.ErrNotFound, "a reader waits for nobody")
		e.Must(release())
		for _, wait := range waits {
			e.Must(wait())
		}
		require.Equal(e, came, went)
	})
}

func TestReadersAndWritersOnAPlainDSNNeverSeeThatTheFileIsBusy(t *testing.T) {
	inBothJournals(t, func(e *env) {
		e.Accounts(load.Accounts)
		e.Must(errors.Join(harness.Together(24, func(worker int) error {
			for call := range 12 {
				err := errors.Join(increment(e.Ctx, e.Runner, int64(worker+call)), errorOf(e.Lab.Accounts.Get(e.Ctx, 1)),
					e.Runner.QueryRowContext(e.Ctx, "SELECT sum(balance) FROM accounts").Scan(new(int64)),
					e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error { return errorOf(tx.Accounts.Get(ctx, 2)) }, retry.ReadOnly()))
				if err != nil {
					return err
				}
			}
			return nil
		})...))
		require.EqualValues(e, 24*12, load.Total(e))
	})
}

func TestAWaitForTheWriteLockHeedsTheContextAndLockTimeout(t *testing.T) {
	inBothJournals(t, func(e *env) {
		e.Accounts(1)
		calls := map[string]func(ctx context.Context, opts ...retry.Option) error{
			"Do": func(ctx context.Context, opts ...retry.Option) error {
				return e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error { return errorOf(tx.ExecContext(ctx, addOne)) }, opts...)
			},
			"a counter": func(ctx context.Context, opts ...retry.Option) error {
				return errorOf(e.Lab.Accounts.AddBalance(ctx, 1, 1, opts...))
			},
			"a combined counter": func(ctx context.Context, opts ...retry.Option) error {
				return errorOf(combined.New(e.Runner).Accounts.AddBalance(ctx, 1, 1, opts...))
			},
		}
		for _, hold := range []func() func() error{func() func() error { return takeTurn(e) }, func() func() error { return e.Hold().Rollback }} {
			for name, call := range calls {
				before, release := load.Total(e), hold()
				require.ErrorIs(e, call(e.Ctx, retry.LockTimeout(10*time.Millisecond)), sqlock.ErrLocked, name)
				e.AwaitWaiters(0)

				ctx, cancel := context.WithCancel(e.Ctx)
				cancelled := harness.Go(func() error { return call(ctx) })
				e.AwaitWaiters(1)
				cancel()
				require.ErrorIs(e, cancelled(), context.Canceled, name)
				e.AwaitWaiters(0)

				patient := harness.Go(func() error { return call(e.Ctx) })
				e.AwaitWaiters(1)
				e.Must(errors.Join(release(), patient()))
				require.Equal(e, before+1, load.Total(e), name)
			}
		}
	})
}

func TestARunnerThatIsNeverIdleLetsAnotherProcessIn(t *testing.T) {
	inBothJournals(t, func(e *env) {
		e.Accounts(load.Accounts)
		other := lab.New(e.RunnerOn(e.Pool(plain(e)), retry.Config{}))
		var tally load.Tally
		tally.During(e, func(n int64) error { return increment(e.Ctx, e.Runner, n) }, func() {
			for range 3 {
				tally.Note(errorOf(other.Accounts.AddBalance(e.Ctx, 1, 1)))
			}
		})
		require.Zero(e, tally.Failed.Load(), &tally)
		require.Equal(e, tally.Applied.Load(), load.Total(e))
	})
}

func TestWithoutWALACommitThatAReaderBlocksStoresNothing(t *testing.T) {
	inJournal(t, "delete", func(e *env) {
		e.Accounts(2)
		rows := must(e.Other.QueryContext(e.Ctx, "SELECT id FROM accounts"))(e)
		defer rows.Close()
		require.True(e, rows.Next())
		err := errorOf(e.Lab.Accounts.AddBalance(e.Ctx, 1, 1, retry.LockTimeout(10*time.Millisecond)))
		require.ErrorIs(e, err, sqlock.ErrLocked)
		require.ErrorContains(e, err, "journal_mode=WAL")
		e.Must(errors.Join(rows.Err(), rows.Close()))
		require.EqualValues(e, 1, must(e.Lab.Accounts.AddBalance(e.Ctx, 1, 1))(e))
	})
}

func TestALeasesRenewalGoesBeforeTheWritersThatWait(t *testing.T) {
	const callers = 10
	inJournal(t, "wal", func(e *env) {
		e.Install()
		expiry := func() int64 { return e.Int("SELECT max(expires_at) FROM sqlock_leases") }
		e.Must(lease.Hold(e.Ctx, e.Runner, "leader", 6*time.Second, func(context.Context, int64) error {
			release := takeTurn(e)
			before := expiry()
			var ahead atomic.Int64
			queue := harness.Go(func() error {
				return errors.Join(harness.Together(callers, func(int) error {
					return e.Runner.Do(e.Ctx, func(context.Context, *retry.Tx) error {
						if expiry() == before {
							ahead.Add(1)
						}
						return nil
					})
				})...)
			})
			e.AwaitWaiters(callers + 1)
			e.Must(errors.Join(release(), queue()))
			require.Zero(e, ahead.Load())
			return nil
		}))
	})
}

func TestAJoinedTransactionTakesTheWriteLockOrSaysThatItIsTooLate(t *testing.T) {
	inJournal(t, "wal", func(e *env) {
		e.Accounts(1)
		deferred := e.Pool(e.Database.With("_txlock=deferred"))
		own := must(deferred.BeginTx(e.Ctx, nil))(e)
		ctx, _ := e.Runner.Join(e.Ctx, own)
		must(e.Lab.Accounts.Get(ctx, 1))(e)
		require.True(e, e.AccountIsLocked(1))
		e.Must(own.Rollback())

		own = must(deferred.BeginTx(e.Ctx, nil))(e)
		require.Equal(e, []int64{0}, harness.Column[int64](e, own, "SELECT balance FROM accounts"))
		e.Exec(e.Other, addOne)
		ctx, _ = e.Runner.Join(e.Ctx, own)
		require.ErrorIs(e, errorOf(e.Lab.Accounts.AddBalance(ctx, 1, 1)), sqlock.ErrConflict)
		_ = own.Rollback()

		holder, own := e.Hold(), must(deferred.BeginTx(e.Ctx, nil))(e)
		ctx, _ = e.Runner.Join(e.Ctx, own)
		ctx, cancel := context.WithCancel(ctx)
		wait := harness.Go(func() error { return errorOf(e.Lab.Accounts.AddBalance(ctx, 1, 1)) })
		e.AwaitWaiters(1)
		cancel()
		require.ErrorIs(e, wait(), context.Canceled)
		_ = own.Rollback()

		own = must(deferred.BeginTx(e.Ctx, nil))(e)
		ctx, _ = e.Runner.Join(e.Ctx, own)
		require.ErrorContains(e, errorOf(e.Lab.Accounts.AddBalance(ctx, 1, 1, retry.LockTimeout(10*time.Millisecond))), "for 10ms")
		_ = own.Rollback()
		e.Must(holder.Rollback())
		require.EqualValues(e, 1, load.Total(e))
	})
}
