package repo

import (
	"context"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// Get reads a row.
//
//go:noinline
func (t Table) Get(ctx context.Context, pointer, model any) error {
	return t.do(ctx, func(u *use) error {
		key, err := u.keyAt(pointer)
		if err != nil {
			return err
		}
		switch alone, err := u.readsAlone(ctx); {
		case err != nil:
			return value.ResetOn(model, err)
		case alone:
			return u.lookUp(ctx, "Get", key, model)
		}
		return u.read(ctx, "Get", model, func(ctx context.Context, scope *txn.Scope) error {
			if err := scope.BeforeRead(ctx); err != nil {
				return err
			}
			return u.rows.Get(ctx, scope, key, model)
		})
	})
}

// readsAlone reports whether a read needs no transaction. Under a lease it asks the catalog, and sets u.readWrites.
func (u *use) readsAlone(ctx context.Context) (_ bool, err error) {
	if u.options != nil || !u.binding().ReadsAlone(ctx) {
		return false, nil
	}
	u.readWrites, err = u.runner.Pool().FencesReadOf(ctx, u.rows.Quoted)
	return !u.readWrites, sqlock.Classify(err)
}

// lookUp reads a row with no transaction.
func (u *use) lookUp(ctx context.Context, operation string, key table.Key, model any) error {
	pool := u.runner.Pool()
	clock := pool.Observer().StartCall(ctx, u.rows.Name, operation)
	u.running = true
	err := u.confirmAlone(ctx)
	if err == nil {
		err = u.rows.Lookup(ctx, pool, key, model)
	}
	clock.EndIn(nil, err)
	return value.ResetOn(model, sqlock.Classify(err))
}

// read runs work, which fills a model and writes nothing.
func (u *use) read(ctx context.Context, operation string, model any, work txn.Func) error {
	c := u.call(operation, work)
	c.Own.ReadOnly = u.runner.HasLedger() && !u.readWrites // A read needs no token.
	return value.ResetOn(model, c.Run(ctx))
}
