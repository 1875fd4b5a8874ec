package retry

import (
	"context"

	"github.com/sqlock/sqlock/internal/runner"
	"github.com/sqlock/sqlock/internal/txn"
)

// Do runs fn in a transaction, and commits if fn returns nil and none of its
// statements failed. An error, a panic or [runtime.Goexit] rolls back.
//
// After [sqlock.ErrConflict], [sqlock.ErrStale], a connection lost before COMMIT
// or a server that has become read-only, it waits briefly and runs fn again in a
// new transaction. Rows that were stale are locked first, so that the next attempt
// wins. If the same stale version is sent twice in a row it came from outside fn,
// and Do gives up.
//
// The context that fn gets carries the transaction. A Do made with it becomes a
// savepoint: it can fail and leave the transaction usable, and never retries.
func (r *Runner) Do(ctx context.Context, fn func(ctx context.Context, tx *Tx) error, opts ...Option) error {
	o, err := runner.Collect(opts)
	if err != nil {
		return err
	}
	return r.core().Do(ctx, o, func(ctx context.Context, scope *txn.Scope) error {
		return explainForeignStatement(fn(ctx, newTx(scope)))
	})
}

// Value is [Runner.Do] for a callback with a result. It returns the result of
// the attempt that committed, and the zero value with any error.
func Value[T any](ctx context.Context, runner *Runner, fn func(ctx context.Context, tx *Tx) (T, error), opts ...Option) (T, error) {
	var result, zero T
	err := runner.Do(ctx, func(ctx context.Context, tx *Tx) (err error) {
		result, err = fn(ctx, tx)
		return err
	}, opts...)
	if err != nil {
		return zero, err
	}
	return result, nil
}
