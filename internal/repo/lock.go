package repo

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/txn"
)

// This file tells a transaction of the locks that its caller has asked for, and goes on to rely on.

// lockFor calls take, which locks rows by these keys and returns their models. by is nil for the table's own key.
func (p *plan) lockFor(ctx context.Context, scope *txn.Scope, by *furtherKey, keys [][]any, lock engine.Lock, take func() ([]any, error)) error {
	locked, err := p.takeLock(ctx, scope, by, keys, lock, take)
	if err != nil || lock.Shared {
		return err
	}
	return p.holdAcrossNodes(ctx, scope, locked)
}

func (p *plan) takeLock(ctx context.Context, scope *txn.Scope, by *furtherKey, keys [][]any, lock engine.Lock, take func() ([]any, error)) (locked []any, err error) {
	describe := func() txn.Lock {
		described := txn.Lock{Names: p.lockNames(by, keys, lock), Retake: p.retake(by, keys, lock)}
		if lock.NoWait || lock.SkipLocked { // Only the rows that it has got count.
			own, err := p.keysOf(locked)
			described.Names, described.Unnamed = p.lockNames(nil, own, lock), err != nil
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
func (p *plan) retake(by *furtherKey, keys [][]any, lock engine.Lock) txn.Func {
	lock.NoWait, lock.SkipLocked = false, lock.NoWait || lock.SkipLocked
	return func(ctx context.Context, scope *txn.Scope) error {
		_, err := p.takeLock(ctx, scope, by, keys, lock, func() ([]any, error) {
			matches, err := p.lockRows(ctx, scope, by, keys, lock)
			if err != nil {
				return nil, err
			}
			return p.models(matches, true)
		})
		return err
	}
}

// keepLockOrder follows a write of rows, so that a restart does not lock later rows before these.
func (p *plan) keepLockOrder(scope *txn.Scope, keys ...[]any) {
	scope.KeepLockOrder(func() txn.Lock {
		return txn.Lock{Names: p.lockNames(nil, keys, engine.Lock{}), Retake: p.retake(nil, keys, engine.Lock{})}
	})
}

// noteNewRows follows an insert. stored has a model for each of the rows.
func (p *plan) noteNewRows(scope *txn.Scope, rows []newRow, stored []any) {
	scope.NoteNewRows(func() (names []string) {
		for i, row := range rows {
			isNumbered := func(c *column) bool { return c.AutoIncrement && row.values[c.index] == absent{} }
			if key, err := p.valuesIn(stored[i], p.key); err == nil && slices.ContainsFunc(p.key, isNumbered) {
				names = append(names, p.lockNames(nil, [][]any{key}, engine.Lock{})...)
			}
		}
		return names
	})
}

func (p *plan) lockNames(by *furtherKey, keys [][]any, lock engine.Lock) (names []string) {
	prefix := p.table
	if by != nil {
		prefix += " by " + by.name
	}
	if lock.Shared {
		prefix += " shared"
	}
	for _, key := range keys {
		names = append(names, prefix+" "+identity(key))
	}
	return names
}

// keysOf returns the rows' keys, as the server spells them.
func (p *plan) keysOf(models []any) (keys [][]any, err error) {
	keys = make([][]any, len(models))
	for i, model := range models {
		if keys[i], err = p.valuesIn(model, p.key); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// holdAcrossNodes makes exclusive locks on rows count on every node of a cluster.
func (p *plan) holdAcrossNodes(ctx context.Context, scope *txn.Scope, models []any) error {
	if !p.engine.Certifies {
		return nil
	}
	keys, err := p.keysOf(models)
	if err != nil {
		return err
	}
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = p.nameInCluster(key)
	}
	return scope.HoldAcrossNodes(ctx, names)
}

func (p *plan) nameInCluster(key []any) string { return p.layout.Table + " " + identity(key) }

// holdAcrossNodes is for the rows of each call that names a row and leaves it as it is. The others' writes reach the cluster anyway.
func (b *batch) holdAcrossNodes(ctx context.Context) error {
	if !b.lane.table.engine.Certifies {
		return nil
	}
	var names []string
	for _, m := range b.members {
		if m.fate == accepted && m.job.write == nil && slices.ContainsFunc(m.draft.rows, func(row draftRow) bool { return !row.written }) {
			for _, row := range m.rows {
				names = append(names, row.table.nameInCluster(row.key))
			}
		}
	}
	return b.scope.HoldAcrossNodes(ctx, names)
}
