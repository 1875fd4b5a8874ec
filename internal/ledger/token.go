// Package ledger writes a token in a transaction, so that afterwards the token's
// presence tells whether the transaction committed.
package ledger

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/txn"
)

// The limits on what callers store, in bytes.
const (
	MaxKey     = 1024
	MaxReceipt = 1 << 20
)

// A Token is one attempt's row in sqlock_ledger.
type Token struct {
	// key is the idempotency key, or empty.
	key string
	id  []byte
	// nonce tells this attempt's row from that of a rival with the same key.
	nonce []byte
	// marks are what a repeat of the key has to match.
	marks []mark
	// stamped is no later than the row's created_at, which Prune goes by.
	stamped time.Time
}

// NewToken returns a token for a call with ctx, for an idempotency key or, with none, a unique one.
// The way that a key becomes an id must never change.
func NewToken(ctx context.Context, pool *txn.Pool, key string, request []byte) *Token {
	t := &Token{key: key, nonce: make([]byte, 16)}
	_, _ = rand.Read(t.nonce) // It never returns an error.
	if key != "" {
		sum := sha256.Sum256([]byte(key))
		t.id, t.marks = sum[:], marksOf(ctx, pool, request)
	} else {
		// The time keeps new rows together in the index. No key's id has this length.
		t.id = append(binary.BigEndian.AppendUint64(nil, uint64(time.Now().UnixNano())), t.nonce...)
	}
	return t
}

// A holder is the committed row that has a token.
type holder struct{ nonce, receipt []byte }

// insert adds the token's row, or returns the one that is there.
func (t *Token) insert(ctx context.Context, scope *txn.Scope) (*holder, error) {
	e := scope.Pool().Engine()
	result, err := scope.Exec(ctx, e.Ledger.Insert, t.id, t.nonce)
	if err != nil {
		return nil, e.ExplainMissing(err)
	}
	if inserted, err := result.RowsAffected(); inserted == 1 || err != nil {
		return nil, err
	}
	var h holder
	found, err := scope.Scan(ctx, e.Ledger.Read, []any{t.id}, &h.nonce, &h.receipt)
	if err == nil && !found {
		err = fmt.Errorf("%w: a token was pruned while it was being read", sqlock.ErrConflict)
	}
	return &h, err
}

// Write adds the token to a transaction, and fails if the token's key has committed before. A nil token does nothing.
func (t *Token) Write(ctx context.Context, scope *txn.Scope) error {
	if t == nil {
		return nil
	}
	t.stamped = time.Now()
	err := scope.Call(ctx, func(ctx context.Context, scope *txn.Scope) error {
		h, err := t.insert(ctx, scope)
		switch {
		case err != nil:
			return err
		case h != nil:
			return t.refusal(ctx, scope, h)
		}
		return t.writeMarks(ctx, scope)
	})
	if err == nil && t.key != "" {
		scope.SetKeyID(t.id)
	}
	return err
}

// Postpone queues the token's INSERT to be sent with the transaction's first statement, in place of
// Write, and reports whether it could. Only a token with no key qualifies, since nobody else can have it.
func (t *Token) Postpone(attempt *txn.Attempt) bool {
	if t == nil || t.key != "" {
		return false
	}
	t.stamped = time.Now()
	return attempt.Postpone(attempt.Root().Pool().Engine().Ledger.Insert, t.id, t.nonce)
}

// KeepYoung renews the token's timestamp at the end of a long transaction, so that
// Prune cannot delete the token right after the commit. A nil token does nothing.
func (t *Token) KeepYoung(ctx context.Context, scope *txn.Scope) error {
	if t == nil || time.Since(t.stamped) < restampAfter {
		return nil
	}
	return t.stamp(ctx, scope)
}

func (t *Token) stamp(ctx context.Context, scope *txn.Scope) error {
	t.stamped = time.Now()
	stamp := scope.Pool().Engine().Ledger.Stamp
	_, err := scope.Exec(ctx, stamp, t.id)
	for i := 0; err == nil && i < len(t.marks); i++ {
		_, err = scope.Exec(ctx, stamp, t.marks[i].tokenFor(t.nonce))
	}
	return err
}
