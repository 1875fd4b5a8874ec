package repo

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/txn"
)

// maxKeys bounds one locking statement, which cannot be split without losing its order.
func (p *plan) maxKeys() int { return min(5000, maxParams/2/len(p.key)) }

// LockMany takes a slice of keys. It locks their rows in the key's order, and returns them in the caller's.
func (t Table) LockMany(ctx context.Context, keys any, lock engine.Lock, rows any) error {
	p, given := t.plan, reflect.ValueOf(keys)
	if p.unusable != nil || given.Len() == 0 {
		return p.unusable
	}
	if given.Len() > p.maxKeys() {
		return fmt.Errorf("sqlock: %s: LockMany takes at most %d keys, not %d", p.name, p.maxKeys(), given.Len())
	}
	clause, err := p.engine.Syntax.LockClause(lock)
	if err != nil {
		return err
	}
	wanted := make([][]any, given.Len())
	for i := range wanted {
		key, err := p.keyAt(given.Index(i).Addr().Interface())
		if err != nil {
			return err
		}
		wanted[i] = key.values
	}
	c := t.call("LockMany", nil, func(ctx context.Context, scope *txn.Scope) error {
		locked, err := p.readMany(ctx, scope, wanted, clause, lock.SkipLocked)
		copyRows(rows, locked)
		return err
	})
	return result(rows, c.run(ctx))
}

// readMany returns the rows with these keys, in the same order.
func (p *plan) readMany(ctx context.Context, scope *txn.Scope, keys [][]any, lock string, skipMissing bool) ([]any, error) {
	found, err := p.query(ctx, scope, p.selectRows(keys, lock), nil)
	if err != nil {
		return nil, err
	}
	byKey := make(map[string]any, len(found))
	for _, row := range found {
		key, err := p.keyOfRow(row)
		if err != nil {
			return nil, err
		}
		byKey[identity(key.values)] = row
	}

	if err := p.findOtherSpellings(ctx, scope, keys, lock, byKey); err != nil {
		return nil, err
	}
	rows := make([]any, 0, len(keys))
	for _, key := range keys {
		row, ok := byKey[identity(key)]
		if ok {
			rows = append(rows, row)
		} else if !skipMissing {
			return nil, p.notFound()
		}
	}
	return rows, nil
}

// findOtherSpellings adds the rows that the server takes to have one of the keys, though Go does not,
// as with other letter case. Each query finds one more spelling of every row.
func (p *plan) findOtherSpellings(ctx context.Context, scope *txn.Scope, keys [][]any, lock string, byKey map[string]any) error {
	for {
		missing := slices.DeleteFunc(slices.Clone(keys), func(key []any) bool {
			_, found := byKey[identity(key)]
			return found || p.hasOneSpelling(key)
		})
		if len(missing) == 0 {
			return nil
		}
		known, place := len(byKey), 0
		_, err := p.query(ctx, scope, p.selectMatches(missing, lock), func(row any) { byKey[identity(missing[place])] = row }, &place)
		if err != nil || len(byKey) == known {
			return err
		}
	}
}

func (p *plan) hasOneSpelling(key []any) bool {
	for i, c := range p.key {
		if _, isNumber := key[i].(int64); !isNumber || !c.isInteger() {
			return false
		}
	}
	return true
}

// readBackMany reads rows that this call has written.
func (p *plan) readBackMany(ctx context.Context, scope *txn.Scope, keys [][]any) ([]any, error) {
	rows, err := p.readMany(ctx, scope, keys, p.writeLock, false)
	if errors.Is(err, sqlock.ErrNotFound) {
		err = p.moved()
	}
	if err != nil {
		scope.Fail(err)
	}
	return rows, err
}

// selectRows reads, in one order, the rows that have one of the keys.
func (p *plan) selectRows(keys [][]any, lock string) *statement {
	if len(keys) == 1 {
		return p.selectRow(keys[0], lock)
	}
	return p.fromRows(p.statement("SELECT ", p.keepRange(keys), p.list), keys, lock)
}

// selectMatches is selectRows with a last column that says which of the keys a row has.
func (p *plan) selectMatches(keys [][]any, lock string) *statement {
	query := p.statement("SELECT ", p.keepRange(keys), p.list, ", CASE")
	for i, key := range keys {
		query.write(" WHEN ").join(" AND ", p.hasKey(key)).write(" THEN ", strconv.Itoa(i))
	}
	return p.fromRows(query.write(" END"), keys, lock)
}

func (p *plan) fromRows(query *statement, keys [][]any, lock string) *statement {
	query.write(" FROM ", p.byKeyIndex(), " WHERE ")
	p.keyIn(query, keys)
	for _, alive := range p.alive {
		query.write(" AND ").add(alive)
	}
	return query.write(" ORDER BY ").join(", ", names(p.key)).write(lock)
}

// keepRange returns the hint that a long list of keys needs, if it needs one.
func (p *plan) keepRange(keys [][]any) string {
	if len(keys) < 100 {
		return ""
	}
	return p.engine.Syntax.KeepRange
}

// keyIn uses OR where IN will not do. PostgreSQL runs out of stack on a long
// list of rows, and MariaDB turns any long list into a join, which has its own order.
func (p *plan) keyIn(query *statement, keys [][]any) {
	if p.engine.Syntax.KeysInList && len(p.key) == 1 {
		list := make([]expr, len(keys))
		for i, key := range keys {
			list[i] = p.key[0].operand(key[0])
		}
		query.write(p.key[0].quoted, " IN (").join(", ", list).write(")")
		return
	}
	separator := "("
	for _, key := range keys {
		query.write(separator).join(" AND ", p.hasKey(key))
		separator = " OR "
	}
	query.write(")")
}

// TableName implements txn.Locker.
func (p *plan) TableName() string { return p.name }

// LockKeys implements txn.Locker. Locking only some of very many rows is safe:
// the versions still protect the rest.
func (p *plan) LockKeys(ctx context.Context, scope *txn.Scope, keys [][]any) error {
	keys = slices.CompactFunc(keys, func(a, b []any) bool { return slices.EqualFunc(a, b, sameValue) })
	query := p.selectRows(keys[:min(len(keys), p.maxKeys())], p.writeLock)
	_, _, err := first(ctx, scope, query)
	return err
}
