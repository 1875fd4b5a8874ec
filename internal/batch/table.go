// Package batch has the calls that wait for a row share a transaction. It holds no SQL.
//
// Package combine decides which calls a batch has. This package decides what the batch does with them.
package batch

import (
	"context"
	"errors"

	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/combine"
	"github.com/sqlock/sqlock/internal/family"
	"github.com/sqlock/sqlock/internal/lanes"
	"github.com/sqlock/sqlock/internal/method"
	"github.com/sqlock/sqlock/internal/route"
	"github.com/sqlock/sqlock/internal/runner"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// A Table is a table with its queues on one runner.
type Table struct {
	*family.Table
	runner *runner.Runner
	queues *lanes.Set
	// surprise has calls run stepwise, since a batch has foreseen wrongly what the server would do to the table.
	// thensInTurn has them run in turn, since a function given to InsertThen has added a row that cannot be merged.
	// insertFailed has merged inserts go under savepoints, which cost round trips.
	surprise, thensInTurn, insertFailed lanes.Lesson
}

// NewTable gives a table its queues.
func NewTable(on *runner.Runner, rows *family.Table, acrossRows bool) *Table {
	return &Table{Table: rows, runner: on, queues: lanes.NewSet(on.Pool(), acrossRows)}
}

// Revised returns the table with other column types, and the same queues.
func (t *Table) Revised(r *catalog.Revision) *Table {
	return &Table{Table: t.Table.Revised(r), runner: t.runner, queues: t.queues}
}

func (t *Table) call(scope *txn.Scope, operation string, work txn.Func) *method.Call {
	return &method.Call{Binding: method.Binding{Runner: t.runner, Scope: scope}, Table: t.Name, Operation: operation, Work: work}
}

// Await returns when a write of one row may go to the server. If the call has its outcome instead, from
// a batch or by giving up, served is set. w is needed only if the route allows a batch. The turn may be nil.
func (t *Table) Await(ctx context.Context, r route.Route, key table.Key, options *method.Options, w *table.OneWrite) (_ *combine.Turn, served bool, _ error) {
	if err := options.Check(); err != nil || r.Queue == route.NoQueue {
		return nil, err != nil, err
	}
	if options.HasKey() {
		r = r.Unless(t.queues.Suspects.Reason((&job{options: options}).uses(nil)))
	}
	own := lane{kind: lanes.Edit, table: t, name: key.Identity()}
	if r.Queue == route.Line {
		own.kind = lanes.Write
	}
	partition := t.runner.Pool().PartitionOf(ctx)
	if !r.Batch || !t.queues.Crowd.IsThere() {
		if turn := own.queues().EnterIdle(ctx, combine.Key{Partition: partition, Row: own.name}); turn != nil {
			return turn, false, nil
		}
	}
	waiting := newWait(ctx, partition, r, options)
	if !r.Batch {
		return waiting.in(own, nil, false)
	}
	j := &job{rows: []namedRow{{t, key, own.name}}, options: options, write: w}
	own.row = &j.rows[0]
	if t.queues.Crowd.IsThere() && !waiting.isBusy(own) {
		_, _, err := waiting.in(lane{kind: lanes.Mixed, table: t, name: "table"}, j, true)
		switch {
		case errors.Is(err, combine.ErrAlone):
			j = nil
		case !errors.As(err, new(rowIsHeld)):
			return nil, true, err
		}
	}
	return waiting.in(own, j, false)
}

// Crowd counts the table's calls of Modify and Add.
func (t *Table) Crowd() *lanes.Crowd { return &t.queues.Crowd }
