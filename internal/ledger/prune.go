package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/sqlock/sqlock/internal/txn"
)

// PruneBatch is the most that one call of Prune deletes.
const PruneBatch = 500

// Prune deletes a batch of old tokens. It passes over rows that are in use, and
// at READ COMMITTED it locks no gap that a writer needs.
func Prune(ctx context.Context, pool *txn.Pool, age time.Duration) (deleted int64, err error) {
	err = pool.Run(ctx, sql.TxOptions{Isolation: sql.LevelReadCommitted}, func(ctx context.Context, scope *txn.Scope) error {
		result, err := scope.Exec(ctx, fmt.Sprintf(pool.Engine().Ledger.Prune, age.Microseconds(), PruneBatch))
		if err == nil {
			deleted, err = result.RowsAffected()
		}
		return err
	})
	if err != nil {
		return 0, ExplainMissing(err, pool.Engine())
	}
	return deleted, nil
}
