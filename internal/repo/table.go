package repo

import (
	"context"
	"reflect"

	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/runner"
	"github.com/sqlock/sqlock/internal/txn"
)

// A Table has the methods of one generated repository.
type Table struct {
	plan *plan
	// scope is set on the repositories of a Tx, which use it whatever the context.
	scope *txn.Scope
	// by is nil unless the methods take a further key.
	by      *furtherKey
	options *Options
}

// Open binds a table to a runner. All who open the same key on it share one plan, and so its queues.
func Open(on *runner.Runner, key any, describe func() (*Description, Model)) Table {
	return Table{plan: on.Pool().Shared(key, func() any {
		description, model := describe()
		return newPlan(on, description, model)
	}).(*plan)}
}

// In returns the table bound to a transaction.
func (t Table) In(scope *txn.Scope) Table {
	t.scope = scope
	return t
}

// By returns the table with methods that take its nth further key.
func (t Table) By(n int) Table {
	if t.plan.unusable == nil {
		t.by = t.plan.furtherKeys[n]
	}
	return t
}

// With returns the table with more options for each call.
func (t Table) With(more []*runner.Option) Table {
	if len(more) > 0 {
		t.options = t.options.with(more)
	}
	return t
}

// readsAlone reports whether a read needs no transaction.
func (t Table) readsAlone(ctx context.Context) bool {
	return t.options == nil && t.binding().readsAlone(ctx)
}

// call returns a call of one of the table's methods.
func (t Table) call(operation string, work txn.Func) *call {
	return &call{binding: t.binding(), table: t.plan.name, operation: operation, options: t.options, work: work}
}

func (t Table) binding() binding { return binding{runner: t.plan.runner, scope: t.scope} }

// into returns a function that scans a row of the table into the model that row points to.
func (p *plan) into(row any) func(record.Row) error {
	return func(cells record.Row) error {
		reset(row) // A Scanner may reuse memory that an earlier result shares.
		return cells.Scan(p.targets(row)...)
	}
}

// result returns err. If err is not nil, it also zeroes what pointer points to, so that no half-read result reaches the caller.
func result(pointer any, err error) error {
	if err != nil {
		reset(pointer)
	}
	return err
}

func reset(pointer any) { reflect.ValueOf(pointer).Elem().SetZero() }

// copyThrough is *to = *from.
func copyThrough(to, from any) { reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from).Elem()) }

// copyRows stores the models that from points to in the slice that to points to.
func copyRows(to any, from []any) {
	slice := reflect.ValueOf(to).Elem()
	slice.Set(reflect.MakeSlice(slice.Type(), len(from), len(from)))
	for i, row := range from {
		slice.Index(i).Set(reflect.ValueOf(row).Elem())
	}
}
