package store

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/snapshot"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// This file takes the locks that a caller asks for and goes on to rely on, and tells the transaction of them.

// MaxKeys bounds one locking statement, which cannot be split without losing its order.
func MaxKeys(by []*table.Column) int { return min(5000, maxParams/2/len(by)) }

// LockClause returns the clause for a lock whose options are known to fit together.
func (t *Table) LockClause(lock engine.Lock) string {
	clause, _ := t.Server.Syntax.LockClause(lock)
	return clause
}

// Lock reads a row into a model, and locks it.
func (t *Table) Lock(ctx context.Context, scope *txn.Scope, key table.Key, lock engine.Lock, model any) error {
	_, err := t.lockFor(ctx, scope, key.By, [][]any{key.Values}, lock, func() ([]any, error) {
		_, row, err := t.Locate(ctx, scope, key, lock)
		if err != nil {
			return nil, err
		}
		return []any{model}, t.Into(model)(row)
	})
	return err
}

// LockMany locks rows in the order of the table's own key, and returns them in the caller's. by is nil for the table's own key.
func (t *Table) LockMany(ctx context.Context, scope *txn.Scope, by *table.FurtherKey, keys [][]any, lock engine.Lock) ([]any, error) {
	return t.lockFor(ctx, scope, by, keys, lock, func() ([]any, error) { return t.lockModels(ctx, scope, by, keys, lock, lock.SkipLocked) })
}

func (t *Table) lockModels(ctx context.Context, scope *txn.Scope, by *table.FurtherKey, keys [][]any, lock engine.Lock, skipMissing bool) ([]any, error) {
	matches, err := t.lockRows(ctx, scope, by, keys, lock)
	if !skipMissing && slices.Contains(matches, nil) {
		return nil, t.NotFound()
	}
	return Matches(matches).Models(), err
}

// A taking locks rows, and returns their models.
type taking = func() ([]any, error)

func (t *Table) lockFor(ctx context.Context, scope *txn.Scope, by *table.FurtherKey, keys [][]any, lock engine.Lock, take taking) ([]any, error) {
	locked, err := t.takeLock(ctx, scope, by, keys, lock, take)
	if t.forgetReads(scope, locked); err != nil || lock.Shared {
		return locked, err
	}
	return locked, t.HoldAcrossNodes(ctx, scope, locked)
}

func (t *Table) takeLock(ctx context.Context, scope *txn.Scope, by *table.FurtherKey, keys [][]any, lock engine.Lock, take taking) (locked []any, err error) {
	describe := func() snapshot.Lock {
		described := snapshot.Lock{Names: t.lockNames(by, keys, lock), Retake: scope.Pool().Retaking(t.retake(by, keys, lock))}
		if lock.NoWait || lock.SkipLocked { // Only the rows that it has got count.
			own, err := t.KeysOf(locked)
			described.Names, described.Unnamed = t.lockNames(nil, own, lock), err != nil
		}
		return described
	}
	err = scope.TakeLock(ctx, describe, func() error {
		rows, err := take()
		if err == nil {
			locked = rows
		}
		return err
	})
	return locked, err
}

// retake locks rows ahead of a callback. If a row is held and the caller would not wait, the caller will find that out itself.
func (t *Table) retake(by *table.FurtherKey, keys [][]any, lock engine.Lock) txn.Func {
	lock.NoWait, lock.SkipLocked = false, lock.NoWait || lock.SkipLocked
	return func(ctx context.Context, scope *txn.Scope) error {
		_, err := t.takeLock(ctx, scope, by, keys, lock, func() ([]any, error) { return t.lockModels(ctx, scope, by, keys, lock, true) })
		return err
	}
}

// keepLockOrder follows a write of rows, so that a restart does not lock later rows before these.
func (t *Table) keepLockOrder(scope *txn.Scope, keys ...[]any) {
	scope.KeepLockOrder(func() snapshot.Lock {
		return snapshot.Lock{Names: t.lockNames(nil, keys, engine.Lock{}), Retake: scope.Pool().Retaking(t.retake(nil, keys, engine.Lock{}))}
	})
}

// noteNewRows follows an insert. stored has a model for each of the rows.
func (t *Table) noteNewRows(scope *txn.Scope, rows []table.NewRow, stored []any) {
	scope.NoteNewRows(func() (names []string) {
		for i, row := range rows {
			isNumbered := func(c *table.Column) bool { return c.AutoIncrement && row.Leaves(c) }
			if key, err := t.ValuesIn(stored[i], t.Key); err == nil && slices.ContainsFunc(t.Key, isNumbered) {
				names = append(names, t.lockNames(nil, [][]any{key}, engine.Lock{})...)
			}
		}
		return names
	})
}

func (t *Table) lockNames(by *table.FurtherKey, keys [][]any, lock engine.Lock) (names []string) {
	prefix := t.Quoted
	if by != nil {
		prefix += " by " + by.Name
	}
	if lock.Shared {
		prefix += " shared"
	}
	for _, key := range keys {
		names = append(names, prefix+" "+value.Identity(key))
	}
	return names
}

// HoldAcrossNodes makes exclusive locks on rows count on every node of a cluster.
func (t *Table) HoldAcrossNodes(ctx context.Context, scope *txn.Scope, models []any) error {
	if !t.Server.Certifies {
		return nil
	}
	keys, err := t.KeysOf(models)
	if err != nil {
		return err
	}
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = t.NameInCluster(key)
	}
	return scope.HoldAcrossNodes(ctx, names)
}

// NameInCluster returns the name under which a row is held across nodes.
func (t *Table) NameInCluster(key []any) string { return t.Layout.Table + " " + value.Identity(key) }
