package support

import (
	"context"

	"github.com/sqlock/sqlock/internal/clause"
	"github.com/sqlock/sqlock/internal/repo"
	"github.com/sqlock/sqlock/optlock"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/retry"
)

// Everything in this file is compiled again for each table, in each package that uses
// it. So it only adds and takes away types, and package repo does the work.

// A Repository has the methods of one table. Its documentation is on the
// generated methods that forward to it.
type Repository[R, K any] struct {
	table repo.Table
}

// Open binds a table to the runner's dialect.
func Open[R, K any](runner *retry.Runner, table *Table[R, K]) Repository[R, K] {
	return Repository[R, K]{open(runner, table)}
}

// In returns the repository bound to a transaction.
func (r Repository[R, K]) In(tx *retry.Tx) Repository[R, K] {
	return Repository[R, K]{tableIn(r.table, tx)}
}

// Get reads a row.
func (r Repository[R, K]) Get(ctx context.Context, key K) (row R, err error) {
	err = r.table.Get(ctx, &key, &row)
	return row, err
}

// Lock reads a row and locks it.
func (r Repository[R, K]) Lock(ctx context.Context, key K, opts []pessimistic.Option) (row R, err error) {
	err = r.table.Lock(ctx, &key, lockOf(opts), &row)
	return row, err
}

// LockMany locks rows in the key's order, and returns them in the caller's.
func (r Repository[R, K]) LockMany(ctx context.Context, keys []K, opts []pessimistic.Option) (rows []R, err error) {
	err = r.table.LockMany(ctx, keys, lockOf(opts), &rows)
	return rows, err
}

// Insert adds a row. Fields point to its values in the order of the columns, and
// are nil for those left to the server.
func (r Repository[R, K]) Insert(ctx context.Context, fields []any) (row R, err error) {
	err = r.table.Insert(ctx, fields, &row)
	return row, err
}

// InsertMany adds n rows, all or none.
func (r Repository[R, K]) InsertMany(ctx context.Context, n int, fields func(i int) []any) (stored []R, err error) {
	err = r.table.InsertMany(ctx, n, fields, &stored)
	return stored, err
}

// Put inserts a row or, if its key is taken, patches it.
func (r Repository[R, K]) Put(ctx context.Context, fields []any, clauses []optlock.Clause[R]) (stored R, err error) {
	err = r.table.Put(ctx, fields, clause.List(clauses), &stored)
	return stored, err
}

// Patch makes changes to a row if conditions hold.
func (r Repository[R, K]) Patch(ctx context.Context, key K, clauses []optlock.Clause[R]) (row R, err error) {
	err = r.table.Patch(ctx, &key, clause.List(clauses), &row)
	return row, err
}

// DeleteByKey removes a row if conditions hold.
func (r Repository[R, K]) DeleteByKey(ctx context.Context, key K, conditions []optlock.Condition[R]) error {
	return r.table.DeleteByKey(ctx, &key, clause.List(conditions))
}

// Update stores a whole row if its version holds.
func (r Repository[R, K]) Update(ctx context.Context, row R) (stored R, err error) {
	err = r.table.Update(ctx, &row, &stored)
	return stored, err
}

// Delete removes a row if its version holds.
func (r Repository[R, K]) Delete(ctx context.Context, row R) error {
	return r.table.Delete(ctx, &row)
}

// Modify reads a row, lets change edit it, and stores what changed.
func (r Repository[R, K]) Modify(ctx context.Context, key K, change func(*R) error, opts []retry.Option) (stored R, err error) {
	err = r.table.Modify(ctx, &key, func(row any) error { return change(row.(*R)) }, optionsOf(opts), &stored)
	return stored, err
}

// Claim takes up to limit rows that nobody holds, by the layout's nth claim.
func (r Repository[R, K]) Claim(ctx context.Context, n, limit int, params ...any) (rows []R, err error) {
	err = r.table.Claim(ctx, n, limit, params, &rows)
	return rows, err
}

// Add adds delta to a counter of r, and returns its new value.
func Add[N, R, K any](ctx context.Context, r Repository[R, K], key K, counter string, delta int64, opts []retry.Option) (value N, err error) {
	err = r.table.Add(ctx, &key, counter, delta, optionsOf(opts), &value)
	return value, err
}
