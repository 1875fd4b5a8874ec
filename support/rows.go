package support

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/handle"
	"github.com/sqlock/sqlock/internal/repo"
	"github.com/sqlock/sqlock/internal/runner"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/retry"
)

// Rows has the methods of one table. Their documentation is on the generated methods that forward to them.
// Those that take options or a transaction are here, and the rest are promoted.
//
// It is not generic, because Go compiles a generic type's methods again for each table, in
// each package that sees it. The generated methods supply the types: each key, row and
// result here is a pointer to the table's own type, or to a slice of it.
type Rows struct{ repo.Table }

// OpenRows binds a table to the runner's dialect.
//
//go:noinline
func OpenRows(runner *retry.Runner, described AnyTable, _ RunSqlockGenerateToMatchVersion3) Rows {
	return Rows{repo.Open(handle.Unwrap(runner), described)}
}

// In returns the rows bound to a transaction.
//
//go:noinline
func (r Rows) In(tx *retry.Tx) Rows { return Rows{r.Table.In(handle.Unwrap(tx))} }

// By returns the rows with methods that take the table's nth further key.
//
//go:noinline
func (r Rows) By(n int) Rows { return Rows{r.Table.By(n)} }

// With returns the rows with more options for each call.
//
//go:noinline
func (r Rows) With(opts []retry.Option) Rows { return Rows{r.Table.With(runner.Unwrap(opts))} }

// Lock reads a row and locks it.
func (r Rows) Lock(ctx context.Context, key any, opts []pessimistic.Option, row any) error {
	return r.Table.Lock(ctx, key, lockOf(opts), row)
}

// LockMany takes a slice of keys. It locks their rows in the key's order, and returns them in the caller's.
func (r Rows) LockMany(ctx context.Context, keys any, opts []pessimistic.Option, rows any) error {
	return r.Table.LockMany(ctx, keys, lockOf(opts), rows)
}

// Modify reads a row, lets change edit it, and stores what changed.
func (r Rows) Modify(ctx context.Context, key any, change func(row any) error, opts []retry.Option, stored any) error {
	return r.With(opts).Table.Modify(ctx, key, change, stored)
}

// Add adds delta to a counter, and stores its new value in the integer that value points to.
func (r Rows) Add(ctx context.Context, key any, counter string, delta int64, opts []retry.Option, value any) error {
	return r.With(opts).Table.Add(ctx, key, table.Sum{Counter: counter, Whole: delta, Result: value})
}

// AddDecimal is Add for a decimal counter. delta and value point to values of its field's type.
func (r Rows) AddDecimal(ctx context.Context, key any, counter string, delta any, opts []retry.Option, value any) error {
	return r.With(opts).Table.Add(ctx, key, table.Sum{Counter: counter, Decimal: delta, Result: value})
}

func lockOf(opts []pessimistic.Option) engine.Lock {
	return engine.Lock{
		Shared: slices.Contains(opts, pessimistic.Shared), NoKey: slices.Contains(opts, pessimistic.NoKey),
		NoWait: slices.Contains(opts, pessimistic.NoWait), SkipLocked: slices.Contains(opts, pessimistic.SkipLocked),
	}
}
