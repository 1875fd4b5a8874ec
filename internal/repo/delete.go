package repo

import (
	"context"

	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// Delete removes a row if its version holds.
//
//go:noinline
func (t Table) Delete(ctx context.Context, model any) error {
	return t.do(ctx, func(u *use) error {
		w, _, err := u.versionedWrite(model)
		if err != nil {
			return err
		}
		return u.delete(ctx, "Delete", w)
	})
}

// DeleteByKey removes a row if conditions hold.
//
//go:noinline
func (t Table) DeleteByKey(ctx context.Context, pointer, conditions any) error {
	return t.do(ctx, func(u *use) error {
		w, err := u.writeAt(pointer, conditions)
		if err != nil {
			return err
		}
		return u.delete(ctx, "DeleteByKey", w)
	})
}

func (u *use) delete(ctx context.Context, operation string, w table.Write) error {
	return u.sendOther(ctx, operation, w.Key, func(ctx context.Context, scope *txn.Scope) error { return u.rows.Delete(ctx, scope, w) })
}
