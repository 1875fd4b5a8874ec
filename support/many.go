package support

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/relay"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/pessimistic"
)

// maxKeys bounds one locking statement, which cannot be split without losing its order.
func (p *plan) maxKeys() int { return min(5000, maxParams/2/len(p.key)) }

// LockMany locks rows in the key's order, and returns them in the caller's.
func (r Repository[R, K]) LockMany(ctx context.Context, keys []K, opts []pessimistic.Option) (rows []R, err error) {
	if r.unusable != nil || len(keys) == 0 {
		return nil, r.unusable
	}
	p := r.plan
	if len(keys) > p.maxKeys() {
		return nil, fmt.Errorf("sqlock: %s: LockMany takes at most %d keys, not %d", p.name, p.maxKeys(), len(keys))
	}
	lock, err := p.lockClause(opts)
	if err != nil {
		return nil, err
	}
	wanted := make([][]any, len(keys))
	for i := range keys {
		if wanted[i], err = values(p.key, r.table.KeyFields(&keys[i])); err != nil {
			return nil, err
		}
	}
	return result(&rows, r.run(ctx, "LockMany", nil, func(ctx context.Context, scope *txn.Scope) (err error) {
		rows, err = r.readMany(ctx, scope, wanted, lock, slices.Contains(opts, pessimistic.SkipLocked))
		return err
	}))
}

// readMany returns the rows with these keys, in the same order.
func (r Repository[R, K]) readMany(ctx context.Context, scope *txn.Scope, keys [][]any, lock string, skipMissing bool) ([]R, error) {
	p := r.plan
	found, err := r.query(ctx, scope, p.selectRows(keys, lock))
	if err != nil {
		return nil, err
	}
	byKey := make(map[string]R, len(found))
	for _, row := range found {
		key, err := r.key(r.table.KeyOf(&row))
		if err != nil {
			return nil, err
		}
		byKey[identity(key.values)] = row
	}

	if err := r.findOtherSpellings(ctx, scope, keys, lock, byKey); err != nil {
		return nil, err
	}
	rows := make([]R, 0, len(keys))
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
func (r Repository[R, K]) findOtherSpellings(ctx context.Context, scope *txn.Scope, keys [][]any, lock string, byKey map[string]R) error {
	p := r.plan
	for {
		missing := slices.DeleteFunc(slices.Clone(keys), func(key []any) bool {
			_, found := byKey[identity(key)]
			return found || p.hasOneSpelling(key)
		})
		if len(missing) == 0 {
			return nil
		}
		known, query := len(byKey), p.selectMatches(missing, lock)
		err := scope.Read(ctx, query.String(), query.args, relay.All, func(cells relay.Row) error {
			var row R
			var place int
			if err := cells.Scan(append(p.targets(r.table.Fields(&row)), &place)...); err != nil {
				return err
			}
			byKey[identity(missing[place])] = row
			return nil
		})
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
func (r Repository[R, K]) readBackMany(ctx context.Context, scope *txn.Scope, keys [][]any) ([]R, error) {
	rows, err := r.readMany(ctx, scope, keys, r.plan.writeLock, false)
	if errors.Is(err, sqlock.ErrNotFound) {
		err = r.plan.moved()
	}
	if err != nil {
		scope.Fail(err)
	}
	return rows, err
}

// identity is the same for two keys only if they are.
func identity(key []any) string {
	var text []byte
	for _, part := range key {
		switch part := part.(type) {
		case string, []byte:
			text = fmt.Appendf(text, "%q,", part)
		case int64:
			text = append(strconv.AppendInt(text, part, 10), ',')
		case time.Time:
			text = fmt.Appendf(text, "%v,", part.UTC())
		default:
			text = fmt.Appendf(text, "%v,", part)
		}
	}
	return string(text)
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
	query.write(" FROM ", p.table, p.through(p.layout.KeyIndex), " WHERE ")
	p.keyIn(query, keys)
	for _, alive := range p.alive {
		query.write(" AND ").add(alive)
	}
	return query.write(" ORDER BY ").join(", ", names(p.key)).write(lock)
}

// keepRange returns the hint that a long list of keys needs. Past its memory limit
// MySQL's planner would scan the whole index, and lock it.
func (p *plan) keepRange(keys [][]any) string {
	if p.postgres || len(keys) < 100 {
		return ""
	}
	return "/*+ SET_VAR(range_optimizer_max_mem_size = 0) */ "
}

// keyIn uses OR where IN will not do. PostgreSQL runs out of stack on a long
// list of rows, and MariaDB turns any long list into a join, which has its own order.
func (p *plan) keyIn(query *statement, keys [][]any) {
	if p.postgres && len(p.key) == 1 {
		list := make([]expr, len(keys))
		for i, key := range keys {
			list[i] = p.operand(p.key[0], key[0])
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
	return scope.Read(ctx, query.String(), query.args, 1, func(relay.Row) error { return nil })
}
