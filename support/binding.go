package support

import (
	"context"

	"github.com/sqlock/sqlock/internal/handle"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/retry"
)

// A binding says where generated methods run.
type binding struct {
	runner *retry.Runner
	// scope is set on those of a Tx, which use it whatever the context.
	scope *txn.Scope
}

func (b binding) pool() *txn.Pool { return handle.Unwrap[txn.Pool](b.runner) }

// joined returns the transaction that a call with ctx runs in, if any.
func (b binding) joined(ctx context.Context) *txn.Scope {
	if b.scope != nil {
		return b.scope
	}
	return txn.From(ctx, b.pool().DB)
}

// readsAlone reports whether a read needs no transaction.
func (b binding) readsAlone(ctx context.Context) bool {
	return !b.pool().AlwaysBegin && b.joined(ctx) == nil
}

// transact calls fn in the caller's transaction, or else in one of its own.
func (b binding) transact(ctx context.Context, opts []retry.Option, fn txn.Func) error {
	scope := b.joined(ctx)
	if scope != nil && len(opts) == 0 {
		return scope.Call(ctx, fn)
	}
	if scope != nil {
		ctx = scope.Context(ctx)
	}
	return b.runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
		own := handle.Unwrap[txn.Scope](tx)
		if scope == nil {
			own.Attempt().Private = true
		}
		return own.Call(ctx, fn)
	}, opts...)
}
