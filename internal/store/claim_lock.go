package store

import (
	"context"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/snapshot"
	"github.com/sqlock/sqlock/internal/txn"
)

// An attempt that restarts for an old snapshot reserves rows for each of its claims, by locking them before the callback.
// The claims then take those rows if they can, since a row that they locked only now would restart the attempt again.
// After a write they choose anew, since that may have put another row first.

// LockFree locks the rows to claim.
func (c Claim) LockFree(ctx context.Context, scope *txn.Scope) ([]any, error) {
	return c.takeRows(ctx, scope, func() ([]any, error) {
		if reserved := c.reserved(scope); reserved != nil && len(*reserved) >= c.Limit && !scope.HasWritten() && c.only == nil {
			if rows, err := c.Among(*reserved).selectFree(ctx, scope); err != nil || len(rows) == c.Limit {
				return rows, err
			}
		}
		return c.selectFree(ctx, scope)
	})
}

func (c Claim) reserve(ctx context.Context, scope *txn.Scope) error {
	reserved := c.reserved(scope)
	if len(*reserved)+c.Limit > MaxKeys(c.Key) {
		return nil
	}
	further := c
	further.except = *reserved
	rows, err := c.takeRows(ctx, scope, func() ([]any, error) { return further.selectFree(ctx, scope) })
	if err != nil {
		return err
	}
	keys, err := c.KeysOf(rows)
	*reserved = append(*reserved, keys...)
	return err
}

// reserved returns the keys that the attempt has reserved in the table. It returns nil if the attempt is no restart.
func (c Claim) reserved(scope *txn.Scope) *[][]any {
	a := scope.Attempt()
	if a.Options().Restarts == 0 {
		return nil
	}
	return a.Root().Attach(c.Catalog, func() (any, func()) { return new([][]any), func() {} }).(*[][]any)
}

func (c Claim) takeRows(ctx context.Context, scope *txn.Scope, take func() ([]any, error)) (rows []any, _ error) {
	describe := func() snapshot.Lock {
		keys, err := c.KeysOf(rows)
		return snapshot.Lock{Names: c.lockNames(nil, keys, engine.Lock{}), Unnamed: err != nil, Retake: scope.Pool().Retaking(c.reserve)}
	}
	err := scope.TakeLock(ctx, describe, func() (err error) {
		rows, err = take()
		return err
	})
	return rows, err
}

func (c Claim) selectFree(ctx context.Context, scope *txn.Scope) ([]any, error) {
	return c.Pick(c.Statement("SELECT ", c.List)).Models(ctx, scope, nil)
}
