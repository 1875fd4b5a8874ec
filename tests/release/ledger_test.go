package release

import (
	"context"
	"crypto/sha256"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func hash(text string) []byte {
	sum := sha256.Sum256([]byte(text))
	return sum[:]
}

// useKeyAsTheFirstRelease sends the statements with which that release takes a key. It returns the receipt of one that is taken.
func useKeyAsTheFirstRelease(e *harness.Env, key string) (receipt []byte, taken bool) {
	insert := e.Pick("INSERT INTO sqlock_ledger (token, nonce, created_at) VALUES ($1, $2, clock_timestamp()) ON CONFLICT DO NOTHING",
		"INSERT IGNORE INTO sqlock_ledger (token, nonce, created_at) VALUES (?, ?, UTC_TIMESTAMP(6))")
	result, err := e.Other.ExecContext(e.Ctx, insert, hash(key), hash("its nonce")[:16])
	e.Must(err)
	inserted, err := result.RowsAffected()
	e.Must(err)
	return harness.Column[[]byte](e, e.Other, "SELECT receipt FROM sqlock_ledger WHERE token = ?", hash(key))[0], inserted == 0
}

func TestKeysWithARequestShareTheTableWithTheFirstRelease(t *testing.T) {
	harness.On(t, harness.Plain, func(e *harness.Env) {
		e.InstallAll()
		once := func(key, body string) (bool, error) {
			_, replayed, err := retry.Once(e.Ctx, e.Runner, key, []byte(body), func(context.Context, *retry.Tx) (string, error) { return "paid", nil })
			return replayed, err
		}
		_, err := once("new", "body")
		e.Must(err)
		receipt, taken := useKeyAsTheFirstRelease(e, "new")
		require.Equal(e, []any{`"paid"`, true}, []any{string(receipt), taken})

		// This is the stored form of a request, which every later release must read.
		const request = "SELECT r.receipt FROM sqlock_ledger k JOIN sqlock_ledger r ON r.token = k.nonce AND r.nonce = k.nonce AND r.created_at >= k.created_at WHERE k.token = ?"
		require.Equal(e, [][]byte{hash("body")}, harness.Column[[]byte](e, e.Other, request, hash("new")))

		// The first release prunes the key alone, and uses it again. The old hash must not count for that.
		e.Exec(e.Other, "DELETE FROM sqlock_ledger WHERE token = ?", hash("new"))
		_, taken = useKeyAsTheFirstRelease(e, "new")
		require.False(e, taken)
		_, err = once("new", "another body")
		require.ErrorIs(e, err, sqlock.ErrAlreadyApplied)
	})
}
