package support

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/clause"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/handle"
	"github.com/sqlock/sqlock/internal/repo"
	"github.com/sqlock/sqlock/internal/runner"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/retry"
)

// Rows has the methods of one table. Their documentation is on the generated methods that forward to them.
//
// It is not generic, because Go compiles a generic type's methods again for each table, in
// each package that sees it. The generated methods supply the types: each key, row and
// result here is a pointer to the table's own type, or to a slice of it.
type Rows struct{ table repo.Table }

// OpenRows binds a table to the runner's dialect.
//
//go:noinline
func OpenRows(runner *retry.Runner, table AnyTable, _ RunSqlockGenerateToMatchVersion3) Rows {
	return Rows{repo.Open(handle.Unwrap(runner), table, table.untyped)}
}

// In returns the rows bound to a transaction.
//
//go:noinline
func (r Rows) In(tx *retry.Tx) Rows { return Rows{r.table.In(handle.Unwrap(tx))} }

// By returns the rows with methods that take the table's nth further key.
//
//go:noinline
func (r Rows) By(n int) Rows { return Rows{r.table.By(n)} }

// With returns the rows with more options for each call.
//
//go:noinline
func (r Rows) With(opts []retry.Option) Rows { return Rows{r.table.With(runner.Unwrap(opts))} }

// Get reads a row.
func (r Rows) Get(ctx context.Context, key, row any) error { return r.table.Get(ctx, key, row) }

// Lock reads a row and locks it.
func (r Rows) Lock(ctx context.Context, key any, opts []pessimistic.Option, row any) error {
	return r.table.Lock(ctx, key, lockOf(opts), row)
}

// LockMany takes a slice of keys. It locks their rows in the key's order, and returns them in the caller's.
func (r Rows) LockMany(ctx context.Context, keys any, opts []pessimistic.Option, rows any) error {
	return r.table.LockMany(ctx, keys, lockOf(opts), rows)
}

// Insert adds a row. Fields point to its values in the order of the columns, and
// are nil for those left to the server.
func (r Rows) Insert(ctx context.Context, fields []any, stored any) error {
	return r.table.Insert(ctx, fields, stored)
}

// InsertMany adds n rows, all or none.
func (r Rows) InsertMany(ctx context.Context, n int, fields func(i int) []any, stored any) error {
	return r.table.InsertMany(ctx, n, fields, stored)
}

// Append adds n rows, all or none, and reads nothing back.
func (r Rows) Append(ctx context.Context, n int, fields func(i int) []any) error {
	return r.table.Append(ctx, n, fields)
}

// GetOrInsert reads the row that has the key in fields. If there is no such row, it inserts one from fields.
func (r Rows) GetOrInsert(ctx context.Context, fields []any, stored any) (created bool, _ error) {
	return r.table.GetOrInsert(ctx, fields, stored)
}

// Put inserts a row or, if its key is taken, patches it with a slice of optlock's clauses.
func (r Rows) Put(ctx context.Context, fields []any, clauses, stored any) error {
	return r.table.Put(ctx, fields, clause.List(clauses), stored)
}

// Patch applies a slice of optlock's clauses to a row.
func (r Rows) Patch(ctx context.Context, key, clauses, stored any) error {
	return r.table.Patch(ctx, key, clause.List(clauses), stored)
}

// PatchMany is Patch for a slice of keys, all or none.
func (r Rows) PatchMany(ctx context.Context, keys, clauses, stored any) error {
	return r.table.PatchMany(ctx, keys, clause.List(clauses), stored)
}

// CompareAndSwap stores the columns in which changed differs from old, if the row still equals old.
func (r Rows) CompareAndSwap(ctx context.Context, old, changed, stored any) error {
	return r.table.CompareAndSwap(ctx, old, changed, stored)
}

// Verify takes a shared lock on a row, and fails if the row has changed since it was read.
func (r Rows) Verify(ctx context.Context, row any) error { return r.table.Verify(ctx, row) }

// DeleteByKey removes a row if a slice of optlock's conditions hold.
func (r Rows) DeleteByKey(ctx context.Context, key, conditions any) error {
	return r.table.DeleteByKey(ctx, key, clause.List(conditions))
}

// Update stores a whole row if its version holds.
func (r Rows) Update(ctx context.Context, row, stored any) error {
	return r.table.Update(ctx, row, stored)
}

// Delete removes a row if its version holds.
func (r Rows) Delete(ctx context.Context, row any) error { return r.table.Delete(ctx, row) }

// Modify reads a row, lets change edit it, and stores what changed.
func (r Rows) Modify(ctx context.Context, key any, change func(row any) error, opts []retry.Option, stored any) error {
	return r.With(opts).table.Modify(ctx, key, change, stored)
}

// Add adds delta to a counter, and stores its new value in the integer that value points to.
func (r Rows) Add(ctx context.Context, key any, counter string, delta int64, opts []retry.Option, value any) error {
	return r.With(opts).table.Add(ctx, key, counter, delta, value)
}

// AddDecimal is Add for a decimal counter. delta and value point to values of its field's type.
func (r Rows) AddDecimal(ctx context.Context, key any, counter string, delta any, opts []retry.Option, value any) error {
	return r.With(opts).table.AddDecimal(ctx, key, counter, delta, value)
}

// Claim takes up to limit rows that nobody holds, by the layout's nth claim.
func (r Rows) Claim(ctx context.Context, n, limit int, params []any, rows any) error {
	return r.table.Claim(ctx, n, limit, params, rows)
}

func lockOf(opts []pessimistic.Option) engine.Lock {
	return engine.Lock{
		Shared: slices.Contains(opts, pessimistic.Shared), NoKey: slices.Contains(opts, pessimistic.NoKey),
		NoWait: slices.Contains(opts, pessimistic.NoWait), SkipLocked: slices.Contains(opts, pessimistic.SkipLocked),
	}
}
