package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/sqlock/sqlock/internal/txn"
)

// pruneBatch is the most that one statement deletes.
const pruneBatch = 500

// Prune deletes a batch of old tokens and keys, and counts them. It passes over rows
// that are in use, and at READ COMMITTED it locks no gap that a writer needs.
func Prune(ctx context.Context, pool *txn.Pool, age time.Duration) (deleted int64, more bool, err error) {
	statements := pool.Engine().Ledger
	var requests int64
	err = pool.Run(ctx, sql.TxOptions{Isolation: sql.LevelReadCommitted}, func(ctx context.Context, scope *txn.Scope) (err error) {
		deleted, err = deleteRows(ctx, scope, fmt.Sprintf(statements.Prune, age.Microseconds(), pruneBatch))
		if err != nil {
			return err
		}
		// A request's row is no older than its key's row. So if a request is older than every key, its key has been pruned.
		var oldestKey string
		if _, err := scope.Scan(ctx, statements.OldestKey, nil, &oldestKey); err != nil {
			return err
		}
		requests, err = deleteRows(ctx, scope, fmt.Sprintf(statements.PruneRequests, age.Microseconds(), pruneBatch), oldestKey)
		return err
	})
	if err != nil {
		return 0, false, pool.Engine().ExplainMissing(err)
	}
	return deleted, deleted == pruneBatch || requests == pruneBatch, nil
}

func deleteRows(ctx context.Context, scope *txn.Scope, statement string, args ...any) (int64, error) {
	result, err := scope.Exec(ctx, scope.Pool().Engine().Syntax.AllowJoin(statement), args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
