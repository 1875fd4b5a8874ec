// Package repo has the methods of generated repositories. Each builds a write, asks for its route, and hands it on. It holds no SQL.
//
// It is not generic, so that it is compiled once and not for each table. Rows and keys
// come as pointers in an any, and a call stores its result through such a pointer.
// Clauses come as a slice of optlock's. Methods that generated code calls are never inlined, or each table would get a copy.
package repo

import (
	"github.com/sqlock/sqlock/internal/batch"
	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/family"
	"github.com/sqlock/sqlock/internal/method"
	"github.com/sqlock/sqlock/internal/runner"
	"github.com/sqlock/sqlock/internal/store/stores"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/waiting"
)

// A plan is a table bound to one runner.
type plan struct {
	runner *runner.Runner
	// unusable is why the table cannot be used on this runner. described is then not set.
	unusable  error
	described *batch.Table
	combine   bool
	waiters   *waiting.List
}

// A Table has the methods of one generated repository.
type Table struct {
	*plan
	// scope is set on the repositories of a Tx, which use it whatever the context.
	scope *txn.Scope
	// by counts the further keys from 1. It is 0 unless the methods take one.
	by      int
	options *method.Options
}

// Open binds a table to a runner. All who open the same description on it share one plan, and so its queues.
func Open(on *runner.Runner, described table.Described) Table {
	return Table{plan: on.Pool().Shared(described, func() any { return newPlan(on, described) }).(*plan)}
}

func newPlan(on *runner.Runner, described table.Described) *plan {
	d, model := described.Untyped()
	rows, err := stores.Open(on.Pool(), d, model)
	if err != nil {
		return &plan{runner: on, unusable: err}
	}
	var parent *family.Parent
	if d.Parent != nil {
		above := Open(on, d.Parent).plan
		if above.unusable != nil {
			return above
		}
		parent = &family.Parent{Described: above.described.Table, Revised: func(r *catalog.Revision) *family.Table { return above.revised(r).Table }}
	}
	queues := batch.NewTable(on, family.New(rows, parent), d.CombineTable)
	return &plan{runner: on, described: queues, combine: d.Combine, waiters: waiting.BoardOf(on.Pool()).NewList(rows.Name)}
}

// In returns the table bound to a transaction.
func (t Table) In(scope *txn.Scope) Table {
	t.scope = scope
	return t
}

// By returns the table with methods that take its nth further key.
func (t Table) By(n int) Table {
	t.by = n + 1
	return t
}

// With returns the table with more options for each call.
func (t Table) With(more []*runner.Option) Table {
	t.options = t.options.With(more)
	return t
}

func (t Table) binding() method.Binding { return method.Binding{Runner: t.runner, Scope: t.scope} }
