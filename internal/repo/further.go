package repo

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/txn"
)

// A furtherKey is another way to name a table's rows. Rows are still locked by the table's own
// key, so that each has one place in the lock order.
type furtherKey struct {
	KeyIndex
	name    string
	columns []*column
	goType  reflect.Type
	// alive is the test that a row is not deleted, in the form that the key's index has.
	alive []expr
}

func (p *plan) addFurtherKey(described Key, index KeyIndex) {
	k := &furtherKey{KeyIndex: index, name: described.Name, columns: p.columnsCalled(described.Columns), alive: p.alive}
	k.goType = reflect.TypeOf(described.Type).Elem()
	if index.Where != "" {
		k.alive = []expr{text(index.Where)}
	}
	p.furtherKeys = append(p.furtherKeys, k)
}

// fields returns pointers to the parts of the key that pointer points to.
func (k *furtherKey) fields(pointer any) []any {
	if len(k.columns) == 1 {
		return []any{pointer}
	}
	parts := make([]any, len(k.columns))
	for i := range parts {
		parts[i] = reflect.ValueOf(pointer).Elem().Field(i).Addr().Interface()
	}
	return parts
}

// keyOf returns the further key of a new row.
func (k *furtherKey) keyOf(p *plan, row newRow) rowKey {
	key := rowKey{by: k, pointer: reflect.New(k.goType).Interface(), values: pick(row.values, k.columns)}
	fields := p.model.Fields(row.model)
	for i, part := range k.fields(key.pointer) {
		copyThrough(part, fields[k.columns[i].index])
	}
	return key
}

// locate locks the row that has a further key, and returns it with the table's own key.
// Errors still show the key that the caller gave.
func (p *plan) locate(ctx context.Context, scope *txn.Scope, key rowKey, lock engine.Lock) (rowKey, record.Row, error) {
	matches, err := p.lockRows(ctx, scope, key.by, [][]any{key.values}, lock)
	if err != nil {
		return key, record.Row{}, err
	}
	if matches[0] == nil {
		return key, record.Row{}, p.notFound()
	}
	own, err := p.valuesIn(matches[0].model, p.key)
	return rowKey{pointer: key.pointer, values: own}, matches[0].cells, err
}

// located returns w with the table's own key. If w has a further key, located locks the row to find its own key.
func (p *plan) located(ctx context.Context, scope *txn.Scope, w write) (_ write, err error) {
	if w.key.by == nil {
		return w, nil
	}
	w.held = new(record.Row)
	w.key, *w.held, err = p.locate(ctx, scope, w.key, engine.Lock{NoKey: true})
	return w, err
}

// A wantedRow is a row that lockRows has yet to lock.
type wantedRow struct {
	// place is the key's position among the caller's.
	place int
	key   []any
	// named is the identity of the further key as it was stored, when it was last resolved to own.
	named string
	own   []any
}

// lockRows returns an item for each key, which is nil if it has no row. by is nil for the table's own key.
// A further key is resolved, its row is locked, and the key is checked again. If it has moved, all that is repeated.
func (p *plan) lockRows(ctx context.Context, scope *txn.Scope, by *furtherKey, keys [][]any, lock engine.Lock) ([]*match, error) {
	clause, err := p.engine.Syntax.LockClause(lock)
	if err != nil {
		return nil, err
	}
	if by == nil {
		return p.searchByKey(clause).find(ctx, scope, keys)
	}
	rows, wanted := make([]*match, len(keys)), make([]wantedRow, len(keys))
	for i, key := range keys {
		wanted[i] = wantedRow{place: i, key: key}
	}
	for again := false; len(wanted) > 0; again = true {
		if wanted, err = p.resolveAll(ctx, scope, by, wanted, lock, again); err != nil {
			return nil, err
		}
		if wanted, err = p.lockResolved(ctx, scope, by, wanted, clause, rows); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// resolveAll sets each wanted row's own key. It drops the rows that are missing, and
// those that resolve just as they did in the last try, which failed.
func (p *plan) resolveAll(ctx context.Context, scope *txn.Scope, by *furtherKey, wanted []wantedRow, lock engine.Lock, again bool) (left []wantedRow, _ error) {
	keys := make([][]any, len(wanted))
	for i, w := range wanted {
		keys[i] = w.key
	}
	matches, current, err := p.resolve(ctx, scope, by, keys, lock, again)
	if err != nil {
		return nil, err
	}
	for i, w := range wanted {
		if matches[i] == nil {
			if !current {
				left = append(left, w)
			}
			continue
		}
		own, ownErr := p.valuesIn(matches[i].model, p.key)
		named, namedErr := p.valuesIn(matches[i].model, by.columns)
		if err := errors.Join(ownErr, namedErr); err != nil {
			return nil, err
		}
		if identity(named) != w.named || identity(own) != identity(w.own) {
			left = append(left, wantedRow{place: w.place, key: w.key, named: identity(named), own: own})
		}
	}
	return left, nil
}

// lockResolved locks the wanted rows by their own keys. It stores in rows those that
// still have their further key, and returns the others.
func (p *plan) lockResolved(ctx context.Context, scope *txn.Scope, by *furtherKey, wanted []wantedRow, clause string, rows []*match) ([]wantedRow, error) {
	resolved := slices.DeleteFunc(slices.Clone(wanted), func(w wantedRow) bool { return w.own == nil })
	if len(resolved) == 0 {
		return wanted, nil
	}
	keys := make([][]any, len(resolved))
	for i, w := range resolved {
		keys[i] = w.own
	}
	locked, err := p.searchByKey(clause).find(ctx, scope, keys)
	if err != nil {
		return nil, p.noteIfOutdated(scope, keys[0], err)
	}
	for i, w := range resolved {
		if locked[i] == nil {
			continue
		}
		named, err := p.valuesIn(locked[i].model, by.columns)
		if err != nil {
			return nil, err
		}
		if identity(named) == w.named {
			rows[w.place] = locked[i]
		}
	}
	return slices.DeleteFunc(wanted, func(w wantedRow) bool { return rows[w.place] != nil }), nil
}

// resolve finds the own keys of rows, without locking the rows. current is false if it read a snapshot that a lock would see past.
//
// In a caller's transaction on InnoDB, a plain read would also fix the snapshot before the wait for the lock, and hide what the
// lock's last holder wrote. A shared lock that needs only the key's own index does neither. The savepoint gives that lock up
// again, unless the transaction has already used a table.
func (p *plan) resolve(ctx context.Context, scope *txn.Scope, by *furtherKey, keys [][]any, lock engine.Lock, again bool) (matches []*match, current bool, err error) {
	s := search{plan: p, by: by.columns, from: p.table + p.engine.Syntax.Through(by.Name), only: by.alive, columns: slices.Concat(p.key, by.columns)}
	if !p.engine.LocksSeePastSnapshot || scope.Attempt().Options().Private && !again {
		matches, err = s.find(ctx, scope, keys)
		return matches, !p.engine.LocksSeePastSnapshot, err
	}
	locks := by.Covering || again
	if locks {
		lock = engine.Lock{Shared: true, NoWait: lock.NoWait, SkipLocked: lock.SkipLocked}
	} else {
		peeked, err := scope.Peek(ctx, func() (err error) {
			matches, err = s.find(ctx, scope, keys)
			return err
		})
		if peeked || err != nil {
			return matches, false, err
		}
		// One row has no order to keep, so it can be locked through this index at once.
		avoids, err := scope.AvoidsSnapshot(ctx)
		if err != nil {
			return nil, false, err
		}
		locks = avoids && len(keys) == 1
	}
	if locks {
		s.only = nil // The index does not have it.
		s.lock, _ = p.engine.Syntax.LockClause(lock)
	}
	err = tryInSavepoint(ctx, scope, func(ctx context.Context, scope *txn.Scope) (keep bool, err error) {
		matches, err = s.find(ctx, scope, keys)
		return false, err
	})
	if err != nil {
		scope.Note(err)
		return nil, false, err
	}
	return matches, s.lock != "", nil
}
