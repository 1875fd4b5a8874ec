package support

import (
	"context"
	"database/sql"
	"errors"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/retry"
)

// Get reads a row.
func (r Repository[R, K]) Get(ctx context.Context, key K) (row R, err error) {
	k, err := r.key(key)
	if err != nil {
		return row, err
	}
	if !r.readsAlone(ctx) {
		return r.read(ctx, "Get", k, "")
	}
	query := r.plan.selectRow(k.values, "")
	watch := r.pool().WatchCall(ctx, r.table.Name, "Get")
	err = r.pool().Lookup(ctx, query.String(), query.args, r.plan.targets(r.table.Fields(&row))...)
	if watch.EndIn(nil, err); errors.Is(err, sql.ErrNoRows) {
		return result(&row, r.plan.notFound())
	}
	return result(&row, sqlock.Classify(err))
}

// Lock reads a row and locks it.
func (r Repository[R, K]) Lock(ctx context.Context, key K, opts []pessimistic.Option) (row R, err error) {
	k, err := r.key(key)
	if err != nil {
		return row, err
	}
	clause, err := r.plan.lockClause(opts)
	if err != nil {
		return row, err
	}
	return r.read(ctx, "Lock", k, clause)
}

func (r Repository[R, K]) read(ctx context.Context, operation string, key rowKey, lock string) (row R, err error) {
	var opts []retry.Option
	if r.pool().Ledger && r.joined(ctx) == nil {
		opts = append(opts, retry.ReadOnly()) // A read needs no token.
	}
	return result(&row, r.run(ctx, operation, opts, func(ctx context.Context, scope *txn.Scope) error {
		return r.plan.read(ctx, scope, key.values, lock, r.table.Fields(&row))
	}))
}

// Update stores a whole row if its version holds.
func (r Repository[R, K]) Update(ctx context.Context, row R) (stored R, err error) {
	w, given, err := r.versionedWrite(&row)
	if err != nil {
		return stored, err
	}
	for i, c := range r.plan.columns {
		if c.fixed == "" && !c.OnUpdate {
			r.plan.assign(&w, c, given[i])
		}
	}
	return result(&stored, r.runWithVersion(ctx, "Update", w.key, func(ctx context.Context, scope *txn.Scope) error {
		return r.plan.update(ctx, scope, w, r.into(&stored))
	}))
}

// Delete removes a row if its version holds.
func (r Repository[R, K]) Delete(ctx context.Context, row R) error {
	w, _, err := r.versionedWrite(&row)
	if err != nil {
		return err
	}
	return r.runWithVersion(ctx, "Delete", w.key, func(ctx context.Context, scope *txn.Scope) error {
		return r.plan.delete(ctx, scope, w)
	})
}

func (r Repository[R, K]) versionedWrite(row *R) (w write, given []any, err error) {
	if w.key, err = r.key(r.table.KeyOf(row)); err != nil {
		return w, nil, err
	}
	if given, err = r.values(row); err != nil {
		return w, nil, err
	}
	version, err := r.plan.versionIs(given[r.plan.version.index])
	w.checks = []check{version}
	return w, given, err
}
