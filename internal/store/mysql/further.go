package mysql

import (
	"context"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// In a caller's transaction, a plain read would also fix the snapshot before the wait for the lock, and hide what the
// lock's last holder wrote. A shared lock that needs only the key's own index does neither. The savepoint gives that lock up
// again, unless the transaction has already used a table.
func (innoDB) Resolve(ctx context.Context, scope *txn.Scope, s store.Search, by *table.FurtherKey, keys [][]any, lock engine.Lock, again bool) (matches []*store.Match, current bool, err error) {
	if scope.Attempt().Options().Private && !again {
		matches, err = s.Find(ctx, scope, keys)
		return matches, false, err
	}
	locks := by.Index.Covering || again
	if locks {
		lock = engine.Lock{Shared: true, NoWait: lock.NoWait, SkipLocked: lock.SkipLocked}
	} else {
		peeked, err := scope.Peek(ctx, func() (err error) {
			matches, err = s.Find(ctx, scope, keys)
			return err
		})
		if peeked || err != nil {
			return matches, false, err
		}
		// One row has no order to keep, so it can be locked through this index at once.
		avoids, err := scope.AvoidsSnapshot(ctx)
		if err != nil {
			return nil, false, err
		}
		locks = avoids && len(keys) == 1
	}
	if locks {
		s.Only = nil // The index does not have it.
		s.Lock = s.LockClause(lock)
	}
	err = store.TryInSavepoint(ctx, scope, func(ctx context.Context, scope *txn.Scope) (keep bool, err error) {
		matches, err = s.Find(ctx, scope, keys)
		return false, err
	})
	if err != nil {
		scope.Note(err)
		return nil, false, err
	}
	return matches, s.Lock != "", nil
}
