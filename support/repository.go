package support

import (
	"context"
	"errors"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/handle"
	"github.com/sqlock/sqlock/internal/relay"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/retry"
)

// A Repository has the methods of one table. Its documentation is on the
// generated methods that forward to it.
type Repository[R, K any] struct {
	binding
	table *Table[R, K]
	plan  *plan
	open  *openTable
	// unusable is why there is no plan.
	unusable error
}

// An openTable is what all stores on a runner share of one table.
type openTable struct {
	*plan
	queues  *queues
	combine bool
}

// Waiting counts the calls that are queued on the table's rows.
func (t *openTable) Waiting() int { return t.queues.edits.Waiting() + t.queues.writes.Waiting() }

// Open binds a table to the runner's dialect.
func Open[R, K any](runner *retry.Runner, table *Table[R, K]) Repository[R, K] {
	pool := handle.Unwrap[txn.Pool](runner)
	r := Repository[R, K]{binding: binding{runner: runner}, table: table}
	opened, ok := pool.Tables.Load(table)
	if !ok {
		plan, err := newPlan(table, runner.Dialect())
		if err != nil {
			r.unusable = err
			return r
		}
		opened, _ = pool.Tables.LoadOrStore(table, &openTable{plan: plan, queues: newQueues(pool), combine: table.Combine})
	}
	r.open = opened.(*openTable)
	r.plan = r.open.plan
	return r
}

// In returns the repository bound to a transaction.
func (r Repository[R, K]) In(tx *retry.Tx) Repository[R, K] {
	r.scope = handle.Unwrap[txn.Scope](tx)
	return r
}

// run calls fn in the caller's transaction, or else in one of its own.
func (r Repository[R, K]) run(ctx context.Context, operation string, opts []retry.Option, fn txn.Func) error {
	return r.transact(ctx, opts, r.pool().Watched(r.table.Name, operation, r.namingTable(fn)))
}

// namingTable completes the errors of MariaDB, which does not say whose key is taken.
func (r Repository[R, K]) namingTable(fn txn.Func) txn.Func {
	return func(ctx context.Context, scope *txn.Scope) error {
		err := sqlock.Classify(fn(ctx, scope))
		var exists *sqlock.ExistsError
		if errors.As(err, &exists) && exists.Table == "" {
			exists.Table = r.table.Name
		}
		return err
	}
}

var callersVersion = func() []retry.Option {
	var option retry.Option
	handle.Set(&option, &txn.Hints{CallersVersion: true})
	return []retry.Option{option}
}()

// runWithVersion is run for a write whose version the caller chose. Another
// attempt would send the same one, so in a transaction of its own it makes none.
func (r Repository[R, K]) runWithVersion(ctx context.Context, operation string, key rowKey, fn txn.Func) error {
	if r.joined(ctx) != nil {
		return r.run(ctx, operation, nil, fn)
	}
	return r.runWrite(ctx, operation, key, callersVersion, fn)
}

// runWrite is run for a write of one row, which waits in the process if many others are waiting for that row.
func (r Repository[R, K]) runWrite(ctx context.Context, operation string, key rowKey, opts []retry.Option, fn txn.Func) error {
	if !key.isComplete() {
		return r.run(ctx, operation, opts, fn)
	}
	return r.open.inTurn(ctx, r.binding, &r.open.queues.writes, key, opts, nil, func(*turn) error {
		return r.run(ctx, operation, opts, fn)
	})
}

// into returns a function that scans a row of the table into *row.
func (r Repository[R, K]) into(row *R) func(relay.Row) error {
	return func(cells relay.Row) error {
		var zero R
		*row = zero // A Scanner may reuse memory that an earlier result shares.
		return cells.Scan(r.plan.targets(r.table.Fields(row))...)
	}
}

func (r Repository[R, K]) key(key K) (rowKey, error) {
	if r.unusable != nil {
		return rowKey{}, r.unusable
	}
	parts, err := values(r.plan.key, r.table.KeyFields(&key))
	return rowKey{typed: key, values: parts}, err
}

func (r Repository[R, K]) values(row *R) ([]any, error) {
	if r.unusable != nil {
		return nil, r.unusable
	}
	return values(r.plan.columns, r.table.Fields(row))
}

// result keeps a half-read row from reaching the caller.
func result[T any](value *T, err error) (T, error) {
	if err != nil {
		var zero T
		return zero, err
	}
	return *value, nil
}
