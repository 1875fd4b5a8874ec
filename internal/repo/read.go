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
		way, err := u.wayToRead(ctx)
		switch {
		case err != nil:
			return value.ResetOn(model, err)
		case way == alone:
			return u.lookUp(ctx, "Get", key, model)
		}
		return u.read(ctx, "Get", way, model, func(ctx context.Context, scope *txn.Scope) error {
			if err := scope.BeforeRead(ctx); err != nil {
				return err
			}
			return u.rows.Get(ctx, scope, key, model)
		})
	})
}

// A readWay is what a read needs around it.
type readWay int

const (
	inTransaction readWay = iota
	// alone needs no transaction.
	alone
	// fenced may write, as behind a view, so a lease has to fence it.
	fenced
)

// wayToRead asks the catalog if the read is under a lease.
func (u *use) wayToRead(ctx context.Context) (readWay, error) {
	if u.options != nil || !u.binding().ReadsAlone(ctx) {
		return inTransaction, nil
	}
	if mayWrite, err := u.runner.Pool().FencesReadOf(ctx, u.rows.Quoted); mayWrite || err != nil {
		return fenced, sqlock.Classify(err)
	}
	return alone, nil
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

// read runs work, which fills a model, in a transaction.
func (u *use) read(ctx context.Context, operation string, way readWay, model any, work txn.Func) error {
	c := u.call(operation, work)
	c.Own.ReadOnly = u.runner.HasLedger() && way != fenced // A read needs no token.
	return value.ResetOn(model, c.Run(ctx))
}
