package repo

import (
	"context"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// Get reads a row.
func (t Table) Get(ctx context.Context, pointer, model any) error {
	key, err := t.keyAt(pointer)
	if err != nil {
		return err
	}
	if t.readsAlone(ctx) {
		return t.lookUp(ctx, "Get", key, model)
	}
	return t.read(ctx, "Get", model, func(ctx context.Context, scope *txn.Scope) error {
		if err := scope.BeforeRead(ctx); err != nil {
			return err
		}
		return t.rows.Get(ctx, scope, key, model)
	})
}

// readsAlone reports whether a read needs no transaction.
func (t Table) readsAlone(ctx context.Context) bool {
	return t.options == nil && t.binding().ReadsAlone(ctx)
}

// lookUp reads a row with no transaction.
func (t Table) lookUp(ctx context.Context, operation string, key table.Key, model any) error {
	pool := t.runner.Pool()
	clock := pool.Observer().StartCall(ctx, t.rows.Name, operation)
	err := t.rows.Lookup(ctx, pool, key, model)
	clock.EndIn(nil, err)
	return value.ResetOn(model, sqlock.Classify(err))
}

// read runs work, which fills a model and writes nothing.
func (t Table) read(ctx context.Context, operation string, model any, work txn.Func) error {
	c := t.call(operation, work)
	c.Own.ReadOnly = t.runner.HasLedger() // A read needs no token.
	return value.ResetOn(model, c.Run(ctx))
}
