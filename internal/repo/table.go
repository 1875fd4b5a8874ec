// Package repo has the methods of generated repositories. Each builds a write, asks for its route, and hands it on. It holds no SQL.
//
// It is not generic, so that it is compiled once and not for each table. Rows and keys
// come as pointers in an any, and a call stores its result through such a pointer.
package repo

import (
	"fmt"
	"reflect"

	"github.com/sqlock/sqlock/internal/batch"
	"github.com/sqlock/sqlock/internal/method"
	"github.com/sqlock/sqlock/internal/runner"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/store/stores"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// A plan is a table bound to one runner.
type plan struct {
	runner *runner.Runner
	// unusable is why the table cannot be used on this runner. Nothing below is then set.
	unusable error
	rows     *store.Table
	queues   *batch.Table
	combine  bool
	offers   store.Offers
}

// A Table has the methods of one generated repository.
type Table struct {
	*plan
	// scope is set on the repositories of a Tx, which use it whatever the context.
	scope *txn.Scope
	// by is nil unless the methods take a further key.
	by      *table.FurtherKey
	options *method.Options
}

// Open binds a table to a runner. All who open the same key on it share one plan, and so its queues.
func Open(on *runner.Runner, key any, describe func() (*table.Description, table.Model)) Table {
	return Table{plan: on.Pool().Shared(key, func() any {
		d, model := describe()
		p := &plan{runner: on, combine: d.Combine}
		if p.rows, p.unusable = stores.Open(on.Pool(), d, model); p.unusable == nil {
			p.queues, p.offers = batch.NewTable(on, p.rows, d.CombineTable), p.rows.Engine.Offers(p.rows)
		}
		return p
	}).(*plan)}
}

// In returns the table bound to a transaction.
func (t Table) In(scope *txn.Scope) Table {
	t.scope = scope
	return t
}

// By returns the table with methods that take its nth further key.
func (t Table) By(n int) Table {
	if t.unusable == nil {
		t.by = t.rows.FurtherKeys[n]
	}
	return t
}

// With returns the table with more options for each call.
func (t Table) With(more []*runner.Option) Table {
	t.options = t.options.With(more)
	return t
}

func (t Table) binding() method.Binding { return method.Binding{Runner: t.runner, Scope: t.scope} }

// call returns a call of one of the table's methods.
func (t Table) call(operation string, work txn.Func) *method.Call {
	return &method.Call{Binding: t.binding(), Table: t.rows.Name, Operation: operation, Options: t.options, Work: work}
}

// keyAt converts the key that pointer points to. Most calls begin here, so it also reports a table that is unusable.
func (t Table) keyAt(pointer any) (table.Key, error) {
	if t.unusable != nil {
		return table.Key{}, t.unusable
	}
	return t.rows.KeyAt(t.by, pointer)
}

// keysAt converts a slice of keys.
func (t Table) keysAt(operation string, slice any) (keys []table.Key, err error) {
	if t.unusable != nil {
		return nil, t.unusable
	}
	given := reflect.ValueOf(slice)
	most := store.MaxKeys(t.rows.Key)
	if t.by != nil {
		most = min(most, store.MaxKeys(t.by.Columns))
	}
	if given.Len() > most {
		return nil, fmt.Errorf("sqlock: %s: %s takes at most %d keys, not %d", t.rows.Name, operation, most, given.Len())
	}
	keys = make([]table.Key, given.Len())
	for i := range keys {
		if keys[i], err = t.keyAt(given.Index(i).Addr().Interface()); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// keyAndValues converts a whole row.
func (t Table) keyAndValues(model any) (table.Key, []any, error) {
	if t.unusable != nil {
		return table.Key{}, nil, t.unusable
	}
	key, err := t.rows.KeyOf(model)
	if err != nil {
		return key, nil, err
	}
	values, err := t.rows.Values(model)
	return key, values, err
}
