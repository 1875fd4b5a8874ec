package repo

import (
	"context"
	"errors"

	"github.com/sqlock/sqlock/internal/txn"
)

// inSavepoint runs sqlock's own statements, which are undone if fn fails.
func inSavepoint(ctx context.Context, scope *txn.Scope, fn txn.Func) error {
	return scope.Savepoint(ctx, func(ctx context.Context, scope *txn.Scope) error { return scope.Call(ctx, fn) })
}

var errUndo = errors.New("sqlock: undoing statements that were only a trial")

// tryInSavepoint is like inSavepoint, but fn can also have its statements undone without failing, by not keeping them.
func tryInSavepoint(ctx context.Context, scope *txn.Scope, fn func(context.Context, *txn.Scope) (keep bool, err error)) error {
	err := inSavepoint(ctx, scope, func(ctx context.Context, scope *txn.Scope) error {
		if keep, err := fn(ctx, scope); keep || err != nil {
			return err
		}
		return errUndo
	})
	if errors.Is(err, errUndo) && !scope.Failed() { // If the rollback has failed, so has the scope.
		return nil
	}
	return err
}
