package repo

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/txn"
)

// maxKeys bounds one locking statement, which cannot be split without losing its order.
func maxKeys(by []*column) int { return min(5000, maxParams/2/len(by)) }

// LockMany takes a slice of keys. It locks their rows in the order of the table's own key, and returns them in the caller's.
func (t Table) LockMany(ctx context.Context, keys any, lock engine.Lock, rows any) error {
	p := t.plan
	wanted, err := t.keysAt("LockMany", keys)
	if err != nil || len(wanted) == 0 {
		return err
	}
	if _, err := p.engine.Syntax.LockClause(lock); err != nil {
		return err
	}
	c := t.call("LockMany", func(ctx context.Context, scope *txn.Scope) error {
		return p.lockFor(ctx, scope, t.by, valuesOf(wanted), lock, func() ([]any, error) {
			matches, err := p.lockRows(ctx, scope, t.by, valuesOf(wanted), lock)
			if err != nil {
				return nil, err
			}
			locked, err := p.models(matches, lock.SkipLocked)
			copyRows(rows, locked)
			return locked, err
		})
	})
	return result(rows, c.run(ctx))
}

// keysAt converts a slice of keys.
func (t Table) keysAt(operation string, slice any) (keys []rowKey, err error) {
	p, given := t.plan, reflect.ValueOf(slice)
	if p.unusable != nil {
		return nil, p.unusable
	}
	most := maxKeys(p.key)
	if t.by != nil {
		most = min(most, maxKeys(t.by.columns))
	}
	if given.Len() > most {
		return nil, fmt.Errorf("sqlock: %s: %s takes at most %d keys, not %d", p.name, operation, most, given.Len())
	}
	keys = make([]rowKey, given.Len())
	for i := range keys {
		if keys[i], err = t.keyAt(given.Index(i).Addr().Interface()); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

func valuesOf(keys []rowKey) [][]any {
	all := make([][]any, len(keys))
	for i, key := range keys {
		all[i] = key.values
	}
	return all
}

// models returns the rows that a search found.
func (p *plan) models(matches []*match, skipMissing bool) ([]any, error) {
	rows := make([]any, 0, len(matches))
	for _, m := range matches {
		if m != nil {
			rows = append(rows, m.model)
		} else if !skipMissing {
			return nil, p.notFound()
		}
	}
	return rows, nil
}

// readBackMany reads rows that this call has written.
func (p *plan) readBackMany(ctx context.Context, scope *txn.Scope, keys [][]any) ([]any, error) {
	matches, err := p.readBackMatches(ctx, scope, keys)
	if err != nil {
		return nil, err
	}
	return p.models(matches, false)
}

func (p *plan) readBackMatches(ctx context.Context, scope *txn.Scope, keys [][]any) ([]*match, error) {
	matches, err := p.searchByKey(p.writeLock).find(ctx, scope, keys)
	if err == nil && slices.Contains(matches, nil) {
		err = p.moved()
	}
	if err != nil {
		scope.Fail(err)
	}
	return matches, err
}

// TableName implements txn.Locker.
func (p *plan) TableName() string { return p.name }

// LockKeys implements txn.Locker. Locking only some of very many rows is safe:
// the versions still protect the rest.
func (p *plan) LockKeys(ctx context.Context, scope *txn.Scope, keys [][]any) error {
	keys = slices.CompactFunc(keys, func(a, b []any) bool { return slices.EqualFunc(a, b, sameValue) })
	query := p.searchByKey(p.writeLock).selectRows(keys[:min(len(keys), maxKeys(p.key))])
	query.pastSnapshot = true // The callback has read nothing yet.
	_, _, err := first(ctx, scope, query)
	return err
}
