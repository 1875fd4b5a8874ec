package repo

import (
	"context"

	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// Insert adds a row. Fields point to its values in the order of the columns, and are nil for those left to the server.
//
//go:noinline
func (t Table) Insert(ctx context.Context, fields []any, model any) error {
	return t.insert(ctx, 1, func(int) []any { return fields }, func(stored []any) { table.Copy(model, stored[0]) })
}

// InsertMany adds n rows, all or none.
//
//go:noinline
func (t Table) InsertMany(ctx context.Context, n int, fields func(i int) []any, models any) error {
	return t.insert(ctx, n, fields, func(stored []any) { table.CopyAll(models, stored) })
}

func (t Table) insert(ctx context.Context, n int, fields func(i int) []any, deliver func(stored []any)) error {
	return t.do(ctx, func(u *use) error {
		rows, err := u.rows.NewRows(n, fields)
		if err != nil || n == 0 {
			return err
		}
		if n == 1 {
			u.wants(rows[0].Key)
		}
		var stored []any
		err = u.call("Insert", func(ctx context.Context, scope *txn.Scope) (err error) {
			stored, err = u.rows.Insert(ctx, scope, rows)
			return err
		}).Run(ctx)
		if err == nil {
			deliver(stored)
		}
		return err
	})
}

// Append adds n rows, all or none, and reads nothing back.
//
//go:noinline
func (t Table) Append(ctx context.Context, n int, fields func(i int) []any) error {
	return t.do(ctx, func(u *use) error {
		rows, err := u.rows.NewRows(n, fields)
		if err != nil || n == 0 {
			return err
		}
		return u.call("Append", func(ctx context.Context, scope *txn.Scope) error { return u.rows.Append(ctx, scope, rows) }).Run(ctx)
	})
}
