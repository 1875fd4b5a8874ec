package ledger

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/txn"
)

// A mark is a hash that a repeat of a key has to match: that of its request, or of its partition's name.
//
// It has a row of its own, since the key's row has no column for it. That row's token has 16 bytes and comes from the
// nonce of the key's row, so it can never be mistaken for a mark of a later use of the key. None of this may ever change.
type mark struct {
	hash     []byte
	tokenFor func(nonce []byte) []byte
}

func requestToken(nonce []byte) []byte { return nonce }

func partitionToken(nonce []byte) []byte {
	return Hash(slices.Concat([]byte("partition"), nonce))[:len(nonce)]
}

// Hash returns what is stored of a request's body, or of a partition's name.
func Hash(body []byte) []byte {
	sum := sha256.Sum256(body)
	return sum[:]
}

// marksOf returns the marks of a call with ctx. request is a Hash, or nil.
func marksOf(ctx context.Context, pool *txn.Pool, request []byte) (marks []mark) {
	if request != nil {
		marks = append(marks, mark{request, requestToken})
	}
	if pool.NamesPartitions() {
		marks = append(marks, mark{Hash([]byte(pool.PartitionOf(ctx))), partitionToken})
	}
	return marks
}

var errKeyWithoutPartition = errors.New("sqlock: Config.Begin may pick a tenant, so an idempotency key could get another tenant's receipt; " +
	"set Config.Partition to a function that names the tenant, or that returns \"\" if there are no tenants")

// AllowKeys returns an error if idempotency keys could not keep their promise on a pool.
func AllowKeys(pool *txn.Pool) error {
	if pool.HasBegin() && !pool.NamesPartitions() {
		return errKeyWithoutPartition
	}
	return pool.Engine().RequireRecognized("an idempotency key")
}

// writeMarks runs after the key's row is inserted, so that no mark is older than its key. Prune then keeps it as long as the key.
func (t *Token) writeMarks(ctx context.Context, scope *txn.Scope) error {
	for _, m := range t.marks {
		if _, err := scope.Exec(ctx, scope.Pool().Engine().Ledger.InsertMark, m.tokenFor(t.nonce), t.nonce, m.hash); err != nil {
			return err
		}
	}
	return nil
}

// refusal returns the error for a key that another transaction has committed. A mark that either side lacks matches.
func (t *Token) refusal(ctx context.Context, scope *txn.Scope, h *holder) error {
	for _, m := range t.marks {
		var theirs []byte
		found, err := scope.Scan(ctx, scope.Pool().Engine().Ledger.Read, []any{m.tokenFor(h.nonce)}, new([]byte), &theirs)
		if err != nil {
			return err
		}
		if found && !bytes.Equal(theirs, m.hash) {
			return sqlock.ErrKeyReused
		}
	}
	return &sqlock.AlreadyAppliedError{Key: t.key, Receipt: h.receipt}
}
