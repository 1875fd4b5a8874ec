package repo

import (
	"context"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/txn"
)

// An attempt that restarts for an old snapshot reserves rows for each of its claims, by locking them before the callback.
// The claims then take those rows if they can, since a row that they locked only now would restart the attempt again.
// After a write they choose anew, since that may have put another row first.

// lockFree locks the rows to claim.
func (c claim) lockFree(ctx context.Context, scope *txn.Scope) ([]any, error) {
	return c.takeRows(ctx, scope, func() ([]any, error) {
		if reserved := c.reserved(scope); reserved != nil && len(*reserved) >= c.limit && !scope.HasWritten() {
			among := c
			among.only, among.Index = *reserved, c.layout.KeyIndex // The claim's own index would lock other rows on the way.
			if rows, err := among.selectFree(ctx, scope); err != nil || len(rows) == c.limit {
				return rows, err
			}
		}
		return c.selectFree(ctx, scope)
	})
}

func (c claim) reserve(ctx context.Context, scope *txn.Scope) error {
	reserved := c.reserved(scope)
	if len(*reserved)+c.limit > maxKeys(c.key) {
		return nil
	}
	further := c
	further.except = *reserved
	rows, err := c.takeRows(ctx, scope, func() ([]any, error) { return further.selectFree(ctx, scope) })
	if err != nil {
		return err
	}
	keys, err := c.keysOf(rows)
	*reserved = append(*reserved, keys...)
	return err
}

// reserved returns the keys that the attempt has reserved in the table. It returns nil if the attempt is no restart.
func (c claim) reserved(scope *txn.Scope) *[][]any {
	a := scope.Attempt()
	if a.Options().Restarts == 0 {
		return nil
	}
	return a.Root().Attach(c.plan, func() (any, func()) { return new([][]any), func() {} }).(*[][]any)
}

func (c claim) takeRows(ctx context.Context, scope *txn.Scope, take func() ([]any, error)) (rows []any, _ error) {
	describe := func() txn.Lock {
		keys, err := c.keysOf(rows)
		return txn.Lock{Names: c.lockNames(nil, keys, engine.Lock{}), Unnamed: err != nil, Retake: c.reserve}
	}
	err := scope.TakeLock(ctx, describe, func() (err error) {
		rows, err = take()
		return err
	})
	return rows, err
}

func (c claim) selectFree(ctx context.Context, scope *txn.Scope) ([]any, error) {
	return c.query(ctx, scope, c.pick(c.statement("SELECT ", c.list)), nil)
}
