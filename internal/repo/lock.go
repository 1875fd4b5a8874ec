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
	var locked []any
	err := scope.TakeLock(ctx, func() txn.Lock { return p.describeLock(by, keys, lock) }, func() (err error) {
		locked, err = take()
		return err
	})
	if err != nil || lock.Shared {
		return err
	}
	return p.holdAcrossNodes(ctx, scope, locked)
}

func (p *plan) describeLock(by *furtherKey, keys [][]any, lock engine.Lock) (described txn.Lock) {
	prefix := p.table
	if by != nil {
		prefix += " by " + by.name
	}
	if lock.Shared {
		prefix += " shared"
	}
	for _, key := range keys {
		described.Names = append(described.Names, prefix+" "+identity(key))
	}
	if !lock.NoWait && !lock.SkipLocked {
		described.Retake = func(ctx context.Context, scope *txn.Scope) error {
			_, err := p.lockRows(ctx, scope, by, keys, lock)
			return err
		}
	}
	return described
}

// holdAcrossNodes makes exclusive locks on rows count on every node of a cluster.
func (p *plan) holdAcrossNodes(ctx context.Context, scope *txn.Scope, models []any) error {
	if !p.engine.Certifies {
		return nil
	}
	names := make([]string, len(models))
	for i, model := range models {
		key, err := p.valuesIn(model, p.key) // This is the key as the server spells it.
		if err != nil {
			return err
		}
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
