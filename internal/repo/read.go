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
		if u.readsAlone(ctx) {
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

// readsAlone reports whether a read needs no transaction.
func (u *use) readsAlone(ctx context.Context) bool {
	return u.options == nil && u.binding().ReadsAlone(ctx) && !u.needsFence(ctx)
}

// needsFence reports whether a read under a lease may write, through a view or a policy. It may if the catalog gives no answer.
func (u *use) needsFence(ctx context.Context) bool {
	if !txn.Fenced(ctx) {
		return false
	}
	pool := u.runner.Pool()
	hides, err := pool.Engine().HidesWrites(ctx, txn.Lookups{Pool: pool}, "SELECT 1 FROM "+u.rows.Quoted)
	return hides || err != nil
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
	c.Own.ReadOnly = u.runner.HasLedger() // A read needs no token.
	return value.ResetOn(model, c.Run(ctx))
}
