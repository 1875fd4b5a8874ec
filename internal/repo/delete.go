package repo

import (
	"context"

	"github.com/sqlock/sqlock/internal/clause"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// Delete removes a row if its version holds.
func (t Table) Delete(ctx context.Context, model any) error {
	w, _, err := t.versionedWrite(model)
	if err != nil {
		return err
	}
	return t.delete(ctx, "Delete", w)
}

// DeleteByKey removes a row if conditions hold.
func (t Table) DeleteByKey(ctx context.Context, pointer any, conditions []*clause.Clause) error {
	w, err := t.writeAt(pointer, conditions)
	if err != nil {
		return err
	}
	return t.delete(ctx, "DeleteByKey", w)
}

func (t Table) delete(ctx context.Context, operation string, w table.Write) error {
	return t.sendOther(ctx, operation, w.Key, func(ctx context.Context, scope *txn.Scope) error { return t.rows.Delete(ctx, scope, w) })
}
