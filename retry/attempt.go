package retry

import (
	"context"

	"github.com/sqlock/sqlock/internal/ledger"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/observe"
)

type callback = func(ctx context.Context, tx *Tx) error

// attempt runs fn once, as the nth attempt, and settles its COMMIT if need be.
func (r *Runner) attempt(ctx context.Context, n int, o options, stale []txn.StaleRow, fn callback) (*txn.Attempt, error) {
	var token *ledger.Token
	if o.key != "" || r.config.Ledger && !o.begin.ReadOnly {
		token = ledger.NewToken(o.key)
	}
	begin := r.pool().Begin
	if o.route != nil {
		begin = o.route
	}
	attempt, err := begin(ctx, o.begin)
	if err != nil {
		return nil, err
	}
	attempt.Uncached = o.uncached
	err = attempt.Run(func(ctx context.Context, scope *txn.Scope) error {
		if err := r.begin(ctx, scope); err != nil {
			return err
		}
		if err := o.limitLockWaits(ctx, scope); err != nil {
			return err
		}
		// The token comes before any lock, so that a hot row is not held while it is written.
		return withToken(ctx, scope, token, func() error {
			if err := scope.LockStale(ctx, stale); err != nil {
				return err
			}
			if err := fn(ctx, newTx(scope)); err != nil {
				return err
			}
			return scope.Attempt().Inject(r.pool().Injected(n))
		})
	})
	if token != nil && attempt.Doubt != nil {
		settling := r.pool().Watch(ctx, observe.Event{Kind: observe.Settle, Attempts: n})
		err = r.settle(ctx, token, attempt.Doubt)
		settling.End(err)
	}
	return attempt, err
}

// join runs fn as an inner Do.
func join(ctx context.Context, outer *txn.Scope, o options, fn callback) error {
	var token *ledger.Token
	if o.key != "" {
		token = ledger.NewToken(o.key)
	}
	return outer.Savepoint(ctx, func(ctx context.Context, scope *txn.Scope) error {
		if err := scope.Require(ctx, o.begin); err != nil {
			return err
		}
		if err := o.limitLockWaits(ctx, scope); err != nil {
			return err
		}
		return withToken(ctx, scope, token, func() error { return fn(ctx, newTx(scope)) })
	})
}

func (r *Runner) begin(ctx context.Context, scope *txn.Scope) error {
	if r.config.Begin == nil {
		return nil
	}
	return r.config.Begin(ctx, newTx(scope))
}

func (o options) limitLockWaits(ctx context.Context, scope *txn.Scope) error {
	if o.lockTimeout == 0 {
		return nil
	}
	return scope.SetLockTimeout(ctx, o.lockTimeout)
}
