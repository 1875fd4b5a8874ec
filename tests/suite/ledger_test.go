package suite

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/sqlocktest"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/proxy"
)

func withLedger(e *env, config retry.Config) *proxy.Proxy {
	e.Install()
	config.Ledger = true
	return e.ThroughProxy(config)
}

// auditOnce runs one Do that writes a note, and counts its runs and its hook's.
func auditOnce(ctx context.Context, e *env, note string, opts ...retry.Option) (runs, hooks int, err error) {
	err = e.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
		runs++
		tx.AfterCommit(func(context.Context) { hooks++ })
		return e.Audit(ctx, tx, note)
	}, opts...)
	return runs, hooks, err
}

func TestTheLedgerSettlesALostCommit(t *testing.T) {
	harness.Each(t, func(e *env) {
		p := withLedger(e, retry.Config{})
		for fault, wantRuns := range map[proxy.Fault]int{proxy.CutAfter: 1, proxy.CutBefore: 2} {
			p.Set(proxy.Once(proxy.IsCommit, fault, nil))
			runs, hooks, err := auditOnce(e.Ctx, e, fmt.Sprint(wantRuns))
			e.Must(err)
			require.Equal(e, []int{wantRuns, 1}, []int{runs, hooks})
		}
		require.Equal(e, []string{"1", "2"}, e.Audits())
	})
}

func TestSettlingWaitsForACommitInFlightAndOutlivesTheContext(t *testing.T) {
	harness.Each(t, func(e *env) {
		p := withLedger(e, retry.Config{})
		ctx, cancel := context.WithCancel(e.Ctx)
		defer cancel()
		p.Set(proxy.Once(proxy.IsCommit, proxy.DeliverLate, func() { <-ctx.Done() }))
		var runs int
		wait := harness.Go(func() (err error) { runs, _, err = auditOnce(ctx, e, "late"); return err })
		e.AwaitWaiters(1)
		cancel() // It also lets the COMMIT through.
		e.Must(wait())
		require.Equal(e, 1, runs)
	})
}

func TestSettlingGivesUpAtItsBoundAndNeverGuesses(t *testing.T) {
	harness.Each(t, func(e *env) {
		p := withLedger(e, retry.Config{SettleTimeout: 100 * time.Millisecond})
		deliver := make(chan struct{})
		p.Set(proxy.Once(proxy.IsCommit, proxy.DeliverLate, func() { <-deliver }))
		runs, hooks, err := auditOnce(e.Ctx, e, "late")
		close(deliver)
		require.ErrorIs(e, err, sqlock.ErrCommitUnknown)
		require.NotErrorIs(e, err, context.DeadlineExceeded)
		require.Equal(e, []int{1, 0}, []int{runs, hooks})
		e.Await("the COMMIT arrives after all", func() bool { return len(e.Audits()) == 1 && e.InUse() == 0 })
	})
}

func TestEveryGeneratedWriteIsSettledAndNoReadLeavesAToken(t *testing.T) {
	harness.Each(t, func(e *env) {
		p := withLedger(e, retry.Config{Begin: func(context.Context, *retry.Tx) error { return nil }})
		accounts := e.Lab.Accounts
		writes := []func() error{
			func() error { return errorOf(accounts.Insert(e.Ctx, lab.InsertAccountParams{ID: 1})) },
			func() error { return errorOf(accounts.Update(e.Ctx, account(e, 1))) },
			func() error { return errorOf(accounts.Modify(e.Ctx, 1, deposit(1))) },
			func() error { return errorOf(accounts.Patch(e.Ctx, 1, lab.AccountColumns.Balance.Add(1))) },
			func() error {
				return errorOf(accounts.Put(e.Ctx, lab.InsertAccountParams{ID: 1}, lab.AccountColumns.Balance.Add(1)))
			},
			func() error { return errorOf(accounts.AddBalance(e.Ctx, 1, 1)) },
			func() error { return errorOf(accounts.InsertMany(e.Ctx, []lab.InsertAccountParams{{ID: 2}})) },
			func() error { return accounts.DeleteByKey(e.Ctx, 2) },
		}
		for i, write := range writes {
			p.Set(proxy.Once(proxy.IsCommit, proxy.CutAfter, nil))
			require.NoError(e, write(), i)
		}
		require.Equal(e, lab.Account{ID: 1, Balance: 4, Version: 6}, account(e, 1))
		require.EqualValues(e, len(writes), e.Int("SELECT count(*) FROM sqlock_ledger"))
	})
}

func TestOneOfManyCallersWithAKeyCommits(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Install()
		e.Accounts(1)
		runners := []*retry.Runner{e.Runner, e.RunnerOn(e.Pool(e.Database.Server), retry.Config{})}
		for _, level := range []sql.IsolationLevel{sql.LevelReadCommitted, sql.LevelRepeatableRead} {
			var runs atomic.Int32
			errs := harness.Together(12, func(i int) error {
				return runners[i%2].Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error {
					if _, err := tx.ExecContext(ctx, harness.Touch(1)); err != nil || runs.Add(1) == 1 {
						return errors.Join(err, errOwn) // The first to get the key fails, and frees it.
					}
					return tx.SetReceipt([]byte{0, byte(i)})
				}, retry.IdempotencyKey("it's ? "+level.String()), retry.Isolation(level))
			})
			require.Equal(e, []int{1, 1, 10}, []int{count(errs, errOwn), count(errs, nil), count(errs, sqlock.ErrAlreadyApplied)})
			for _, err := range errs {
				if applied, ok := errors.AsType[*sqlock.AlreadyAppliedError](err); ok {
					require.Equal(e, "it's ? "+level.String(), applied.Key)
					require.NoError(e, errs[applied.Receipt[1]], "the receipt is the winner's")
				}
			}
		}
		require.EqualValues(e, 2, account(e, 1).Balance)
	})
}

func TestSettlingTellsARivalsCommitFromItsOwn(t *testing.T) {
	harness.Each(t, func(e *env) {
		rival, begun := e.Runner, 0
		p := withLedger(e, retry.Config{Partition: harness.OneTenant, Begin: func(ctx context.Context, _ *retry.Tx) error {
			if begun++; begun != 2 { // The second transaction is the one that settles.
				return nil
			}
			return rival.Do(ctx, func(_ context.Context, tx *retry.Tx) error { return tx.SetReceipt([]byte("rival")) }, retry.IdempotencyKey("k"))
		}})
		p.Set(proxy.Once(proxy.IsCommit, proxy.CutBefore, nil))
		_, hooks, err := auditOnce(e.Ctx, e, "ours", retry.IdempotencyKey("k"))
		require.Equal(e, &sqlock.AlreadyAppliedError{Key: "k", Receipt: []byte("rival")}, err)
		require.Zero(e, hooks)
		require.Empty(e, e.Audits())
	})
}

func TestAnInnerDoHonoursItsKey(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Install()
		e.Accounts(1)
		e.Must(e.Runner.Do(e.Ctx, func(ctx context.Context, outer *retry.Tx) error {
			e.Must(outer.SetReceipt([]byte("kept")))
			require.Equal(e, errOwn, e.Runner.Do(ctx, func(context.Context, *retry.Tx) error {
				e.Must(outer.SetReceipt([]byte("dropped")))
				return errOwn
			}, retry.IdempotencyKey("inner")))
			must(e.Lab.Accounts.AddBalance(ctx, 1, 1, retry.IdempotencyKey("inner")))(e)
			require.ErrorIs(e, errorOf(e.Lab.Accounts.Modify(ctx, 1, deposit(1), retry.IdempotencyKey("inner"))), sqlock.ErrAlreadyApplied)
			return nil
		}, retry.IdempotencyKey("outer")))
		_, _, err := auditOnce(e.Ctx, e, "a", retry.IdempotencyKey("outer"))
		require.Equal(e, &sqlock.AlreadyAppliedError{Key: "outer", Receipt: []byte("kept")}, err)
		require.EqualValues(e, 1, account(e, 1).Balance)
	})
}

func TestKeysAndReceiptsPastTheirLimitsAreRefused(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Install()
		store := func(size int, opts ...retry.Option) error {
			return e.Runner.Do(e.Ctx, func(_ context.Context, tx *retry.Tx) error { _ = tx.SetReceipt(make([]byte, size)); return nil }, opts...)
		}
		longest := retry.IdempotencyKey(strings.Repeat("k", 1024))
		require.ErrorContains(e, store(0, retry.IdempotencyKey("")), "1 to 1024")
		require.ErrorContains(e, store(0, retry.IdempotencyKey(strings.Repeat("k", 1025))), "1 to 1024")
		require.ErrorContains(e, store(0, longest, retry.ReadOnly()), "ReadOnly")
		require.ErrorContains(e, store(0), "needs a Do with the IdempotencyKey")
		require.ErrorContains(e, store(1<<20+1, longest), "at most 1048576")
		e.Must(store(1<<20, longest))
		applied, _ := errors.AsType[*sqlock.AlreadyAppliedError](store(0, longest))
		require.Len(e, applied.Receipt, 1<<20)
	})
}

func TestPruneForgetsOnlyOldTokensAndWaitsForNobody(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Install()
		e.Accounts(1200)
		use := func(key string) error { _, _, err := auditOnce(e.Ctx, e, key, retry.IdempotencyKey(key)); return err }
		e.Must(use("old"))
		e.Exec(e.Other, e.Pick("INSERT INTO sqlock_ledger SELECT int8send(id), '', NULL, now() FROM accounts", "INSERT INTO sqlock_ledger SELECT id, '', NULL, UTC_TIMESTAMP() FROM accounts",
			"INSERT INTO sqlock_ledger SELECT CAST(id AS BLOB), x'', NULL, unixepoch() * 1000000 FROM accounts"))
		e.Exec(e.Other, "UPDATE sqlock_ledger SET created_at = created_at - "+e.Pick("INTERVAL '61' MINUTE", "INTERVAL '61' MINUTE", "3660000000"))
		e.Must(use("young"))

		require.ErrorContains(e, errorOf(e.Runner.Prune(e.Ctx, 29*time.Minute)), "at least 30m")
		require.Zero(e, must(e.Runner.Prune(e.Ctx, 2*time.Hour))(e))
		prune := func(ctx context.Context, _ *retry.Tx) error {
			require.EqualValues(e, 1201, must(e.Runner.Prune(ctx, time.Hour))(e))
			return nil
		}
		if e.SQLite() { // It waits for the one writer, as everything does.
			e.Must(prune(e.Ctx, nil))
		} else {
			e.Must(e.Runner.Do(e.Ctx, prune, retry.IdempotencyKey("open")))
		}
		require.ErrorIs(e, use("young"), sqlock.ErrAlreadyApplied)
		require.ErrorIs(e, use("old"), sqlock.ErrExists, "the key is free, so its callback runs again")
	})
}

func TestAKeysTokenIsItsSHA256(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Install()
		token := sha256.Sum256([]byte("order-1"))
		e.Exec(e.Other, "INSERT INTO sqlock_ledger (token, nonce, receipt, created_at) VALUES (?, 'n', 'r', '2026-01-01 00:00:00')", token[:])
		_, _, err := auditOnce(e.Ctx, e, "a", retry.IdempotencyKey("order-1"))
		require.Equal(e, &sqlock.AlreadyAppliedError{Key: "order-1", Receipt: []byte("r")}, err)
	})
}

func TestAMissingLedgerSaysWhatToRun(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, harness.Plain, func(e *env) {
		e.Alter("DROP TABLE IF EXISTS sqlock_ledger")
		e.Use(retry.Config{Ledger: true})
		runs, _, err := auditOnce(e.Ctx, e, "a")
		require.ErrorContains(e, err, "sqlock schema --engine "+string(e.Dialect))
		require.Zero(e, runs)
		e.Must(errors.Join(harness.Together(3, func(int) error { return e.Runner.Install(e.Ctx) })...))
		must(e.Runner.Prune(e.Ctx, time.Hour))(e)
	})
}

func TestForcedFaultsActLikeRealOnes(t *testing.T) {
	harness.Each(t, func(e *env) {
		sqlocktest.Force(e.T, e.Runner, sqlocktest.LostConnection, 1)
		sqlocktest.Force(e.T, e.Runner, sqlocktest.LostCommitReply, 2)
		runs, _, err := auditOnce(e.Ctx, e, "a")
		require.ErrorIs(e, err, sqlock.ErrCommitUnknown)
		require.Equal(e, 2, runs)
		require.Equal(e, []string{"a"}, e.Audits())
	})
}
