package support

import (
	"context"

	"github.com/sqlock/sqlock/optlock"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/retry"
)

// A Repository is [Rows] with its types, as the first release's generated code uses it.
type Repository[R, K any] struct {
	rows Rows
}

// Open binds a table to the runner's dialect.
func Open[R, K any](runner *retry.Runner, table *Table[R, K]) Repository[R, K] {
	return Repository[R, K]{OpenRows(runner, table)}
}

// In returns the repository bound to a transaction.
func (r Repository[R, K]) In(tx *retry.Tx) Repository[R, K] {
	return Repository[R, K]{r.rows.In(tx)}
}

// Get reads a row.
func (r Repository[R, K]) Get(ctx context.Context, key K) (row R, err error) {
	err = r.rows.Get(ctx, &key, &row)
	return row, err
}

// Lock reads a row and locks it.
func (r Repository[R, K]) Lock(ctx context.Context, key K, opts []pessimistic.Option) (row R, err error) {
	err = r.rows.Lock(ctx, &key, opts, &row)
	return row, err
}

// LockMany locks rows in the key's order, and returns them in the caller's.
func (r Repository[R, K]) LockMany(ctx context.Context, keys []K, opts []pessimistic.Option) (rows []R, err error) {
	err = r.rows.LockMany(ctx, keys, opts, &rows)
	return rows, err
}

// Insert adds a row. Fields point to its values in the order of the columns, and
// are nil for those left to the server.
func (r Repository[R, K]) Insert(ctx context.Context, fields []any) (row R, err error) {
	err = r.rows.Insert(ctx, fields, &row)
	return row, err
}

// InsertMany adds n rows, all or none.
func (r Repository[R, K]) InsertMany(ctx context.Context, n int, fields func(i int) []any) (stored []R, err error) {
	err = r.rows.InsertMany(ctx, n, fields, &stored)
	return stored, err
}

// Put inserts a row or, if its key is taken, patches it.
func (r Repository[R, K]) Put(ctx context.Context, fields []any, clauses []optlock.Clause[R]) (stored R, err error) {
	err = r.rows.Put(ctx, fields, clauses, &stored)
	return stored, err
}

// Patch makes changes to a row if conditions hold.
func (r Repository[R, K]) Patch(ctx context.Context, key K, clauses []optlock.Clause[R]) (row R, err error) {
	err = r.rows.Patch(ctx, &key, clauses, &row)
	return row, err
}

// DeleteByKey removes a row if conditions hold.
func (r Repository[R, K]) DeleteByKey(ctx context.Context, key K, conditions []optlock.Condition[R]) error {
	return r.rows.DeleteByKey(ctx, &key, conditions)
}

// Update stores a whole row if its version holds.
func (r Repository[R, K]) Update(ctx context.Context, row R) (stored R, err error) {
	err = r.rows.Update(ctx, &row, &stored)
	return stored, err
}

// Delete removes a row if its version holds.
func (r Repository[R, K]) Delete(ctx context.Context, row R) error {
	return r.rows.Delete(ctx, &row)
}

// Modify reads a row, lets change edit it, and stores what changed.
func (r Repository[R, K]) Modify(ctx context.Context, key K, change func(*R) error, opts []retry.Option) (stored R, err error) {
	err = r.rows.Modify(ctx, &key, func(row any) error { return change(row.(*R)) }, opts, &stored)
	return stored, err
}

// Claim takes up to limit rows that nobody holds, by the layout's nth claim.
func (r Repository[R, K]) Claim(ctx context.Context, n, limit int, params ...any) (rows []R, err error) {
	err = r.rows.Claim(ctx, n, limit, params, &rows)
	return rows, err
}

// Add adds delta to a counter of r, and returns its new value.
func Add[N, R, K any](ctx context.Context, r Repository[R, K], key K, counter string, delta int64, opts []retry.Option) (value N, err error) {
	err = r.rows.Add(ctx, &key, counter, delta, opts, &value)
	return value, err
}
