package pessimistic

import (
	"context"
	"errors"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/txn"
)

func takeAdvisory(ctx context.Context, scope *txn.Scope, key int64, wait bool) error {
	answer, err := engine.TakeAdvisory(ctx, scope, key, wait)
	switch {
	case err != nil:
		return err
	case answer == engine.OnStandby:
		return scope.Demoted()
	case answer == engine.NeedsReadCommitted:
		return errors.New("sqlock: on PostgreSQL a named lock needs READ COMMITTED, or its holder would not see what the last one wrote; pass retry.Isolation(sql.LevelReadCommitted)")
	case answer == engine.Taken:
		return errTaken
	}
	return nil
}
