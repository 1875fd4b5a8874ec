package suite

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/pgxtx"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/sqlocktest"
	"github.com/sqlock/sqlock/sqlxtx"
	"github.com/sqlock/sqlock/tests/harness"
)

// payOnce adds 1 to account 1, and gives the body as its result.
func payOnce(ctx context.Context, e *env, key, body string) (result string, replayed bool, err error) {
	return retry.Once(ctx, e.Runner, key, []byte(body), func(ctx context.Context, _ *retry.Tx) (string, error) {
		return body, errorOf(e.Lab.Accounts.AddBalance(ctx, 1, 1))
	})
}

func failureOf[T any](_ T, _ bool, err error) error { return err }

func eachWithLedger(t *testing.T, targets []harness.Target, test func(e *env)) {
	harness.On(t, targets, func(e *env) {
		e.Install()
		e.Accounts(1)
		test(e)
	})
}

func TestOneKeyRacedWithTwoBodiesAppliesOnce(t *testing.T) {
	eachWithLedger(t, harness.All, func(e *env) {
		results, replays := make([]string, 16), make([]bool, 16)
		errs := harness.Together(16, func(i int) (err error) {
			results[i], replays[i], err = payOnce(e.Ctx, e, "k", fmt.Sprint(i%2))
			return err
		})
		require.Equal(e, []int{8, 8, 0}, []int{count(errs, nil), count(errs, sqlock.ErrKeyReused), count(errs, sqlock.ErrAlreadyApplied)})
		first := 0
		for i, err := range errs {
			if err == nil {
				require.Equal(e, fmt.Sprint(i%2), results[i])
			}
			if err == nil && !replays[i] {
				first++
			}
		}
		require.Equal(e, []int64{1, 1}, []int64{int64(first), account(e, 1).Balance})
	})
}

func TestBodiesMatchIfEitherSideHasNone(t *testing.T) {
	eachWithLedger(t, harness.Plain, func(e *env) {
		add := func(opts ...retry.Option) error { return errorOf(e.Lab.Accounts.AddBalance(e.Ctx, 1, 1, opts...)) }
		e.Must(errors.Join(add(retry.IdempotencyKey("bare")), add(retry.IdempotencyKey("tied"), retry.ForRequest(nil))))
		require.ErrorIs(e, add(retry.IdempotencyKey("bare"), retry.ForRequest([]byte("any"))), sqlock.ErrAlreadyApplied)
		require.ErrorIs(e, add(retry.IdempotencyKey("tied")), sqlock.ErrAlreadyApplied)
		require.ErrorIs(e, add(retry.ForRequest([]byte{}), retry.IdempotencyKey("tied")), sqlock.ErrAlreadyApplied)
		require.ErrorIs(e, add(retry.IdempotencyKey("tied"), retry.ForRequest([]byte("other"))), sqlock.ErrKeyReused)
		require.ErrorContains(e, add(retry.ForRequest(nil)), "needs the IdempotencyKey")
		require.ErrorIs(e, failureOf(payOnce(e.Ctx, e, "bare", "")), sqlock.ErrAlreadyApplied, "there is no receipt to replay")
		require.EqualValues(e, 2, account(e, 1).Balance)
	})
}

func TestOnceRollsBackWhatItCouldNotReplay(t *testing.T) {
	eachWithLedger(t, harness.Plain, func(e *env) {
		for message, fn := range map[string]func(context.Context, *retry.Tx) (float64, error){
			"cannot store its result": func(context.Context, *retry.Tx) (float64, error) { return math.NaN(), nil },
			"cannot call SetReceipt": func(ctx context.Context, _ *retry.Tx) (float64, error) {
				_ = e.Runner.Do(ctx, func(_ context.Context, inner *retry.Tx) error { return inner.SetReceipt([]byte("2")) })
				return 1, nil
			},
			// The inner key is the outer's own, and its receipt is not yet there.
			"has been applied already": func(ctx context.Context, _ *retry.Tx) (float64, error) { return 1, failureOf(payOnce(ctx, e, "k", "")) },
		} {
			_, replayed, err := retry.Once(e.Ctx, e.Runner, "k", nil, func(ctx context.Context, tx *retry.Tx) (float64, error) {
				must(e.Lab.Accounts.AddBalance(ctx, 1, 1))(e)
				return fn(ctx, tx)
			})
			require.ErrorContains(e, err, message)
			require.False(e, replayed)
		}
		require.Zero(e, account(e, 1).Balance+e.Int("SELECT count(*) FROM sqlock_ledger"))

		e.Must(failureOf(payOnce(e.Ctx, e, "inner", "theirs")))
		_, replayed, err := retry.Once(e.Ctx, e.Runner, "outer", nil, func(ctx context.Context, _ *retry.Tx) (string, error) {
			return "", errorOf(e.Lab.Accounts.AddBalance(ctx, 1, 1, retry.IdempotencyKey("inner")))
		})
		require.ErrorIs(e, err, sqlock.ErrAlreadyApplied)
		require.False(e, replayed)
		asNumber := func(context.Context, *retry.Tx) (int, error) { return 0, errOwn }
		require.ErrorIs(e, failureOf(retry.Once(e.Ctx, e.Runner, "inner", []byte("theirs"), asNumber)), sqlock.ErrAlreadyApplied)
		require.ErrorContains(e, failureOf(retry.Once(e.Ctx, e.Runner, "k", nil, asNumber, retry.IdempotencyKey("other"))), "as arguments")
	})
}

func TestOnceSettlesALostReplyAndReplaysOnEveryKindOfRunner(t *testing.T) {
	eachWithLedger(t, harness.Plain, func(e *env) {
		sqlocktest.Force(e.T, e.Runner, sqlocktest.LostCommitReply, 1)
		result, replayed, err := payOnce(e.Ctx, e, "k", "body")
		require.Equal(e, []any{"body", false, nil}, []any{result, replayed, err})
		result, replayed, err = sqlxtx.Once(e.Ctx, sqlxRunner(e), "k", []byte("body"), func(context.Context, *sqlxtx.Tx) (string, error) { return "", errOwn })
		require.Equal(e, []any{"body", true, nil}, []any{result, replayed, err})
		if e.PGX != nil {
			result, replayed, err = pgxtx.Once(e.Ctx, e.PGX, "k", []byte("body"), func(context.Context, *pgxtx.Tx) (string, error) { return "", errOwn })
			require.Equal(e, []any{"body", true, nil}, []any{result, replayed, err})
		}
	})
}

func TestARequestsHashIsPrunedNoEarlierThanItsKey(t *testing.T) {
	eachWithLedger(t, harness.Plain, func(e *env) {
		e.Must(errors.Join(failureOf(payOnce(e.Ctx, e, "held", "a")), failureOf(payOnce(e.Ctx, e, "free", "b"))))
		e.Exec(e.Other, "UPDATE sqlock_ledger SET created_at = created_at - "+e.Pick("INTERVAL '2' HOUR", "INTERVAL '2' HOUR", "7200000000"))
		token := harness.Column[[]byte](e, e.Other, "SELECT token FROM sqlock_ledger WHERE receipt = ?", []byte(`"a"`))[0]
		holder := e.Hold()
		e.Exec(holder, "SELECT 1 FROM sqlock_ledger WHERE token = ? FOR UPDATE", token)
		require.EqualValues(e, 1, must(e.Runner.Prune(e.Ctx, time.Hour))(e))
		e.Must(holder.Rollback())
		require.ErrorIs(e, failureOf(payOnce(e.Ctx, e, "held", "other")), sqlock.ErrKeyReused)

		e.Must(failureOf(payOnce(e.Ctx, e, "free", "other"))) // Its old hash is still there, and means nothing.
		require.EqualValues(e, 1, must(e.Runner.Prune(e.Ctx, time.Hour))(e))
		require.EqualValues(e, 2, e.Int("SELECT count(*) FROM sqlock_ledger"))
	})
}
