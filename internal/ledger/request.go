package ledger

import (
	"bytes"
	"context"
	"crypto/sha256"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/txn"
)

// The hash of a request has a row of its own, since the key's row has no column for it. That row's
// token is the nonce of the key's row, so it can never pass for that of a later use of the key.

// HashRequest returns what is stored of a request's body. The way that it does so must never change.
func HashRequest(body []byte) []byte {
	sum := sha256.Sum256(body)
	return sum[:]
}

// writeRequest follows the insert of the key's row, so its own is no older.
func (t *Token) writeRequest(ctx context.Context, scope *txn.Scope) error {
	if t.request == nil {
		return nil
	}
	_, err := scope.Exec(ctx, scope.Pool().Engine().Ledger.InsertRequest, t.nonce, t.nonce, t.request)
	return err
}

// refusal returns the error for a key that another transaction has committed.
func (t *Token) refusal(ctx context.Context, scope *txn.Scope, h *holder) error {
	if t.request != nil {
		var theirs []byte
		found, err := scope.Scan(ctx, scope.Pool().Engine().Ledger.Read, []any{h.nonce}, new([]byte), &theirs)
		if err != nil {
			return err
		}
		if found && !bytes.Equal(theirs, t.request) {
			return sqlock.ErrKeyReused
		}
	}
	return &sqlock.AlreadyAppliedError{Key: t.key, Receipt: h.receipt}
}
