package batch

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlock/sqlock/internal/lanes"
	"github.com/sqlock/sqlock/internal/method"
	"github.com/sqlock/sqlock/internal/route"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/observe"
)

// MaxKeys is the most rows that a call may name and still share a batch.
const MaxKeys = maxBatchKeys / 4

// maxMoves is how often a call goes on to the lane of a held row. After that it runs singly, where it cannot starve.
const maxMoves = 8

// Named is the rows of one table that a CombinedTx may use.
type Named struct {
	Table *Table
	Keys  []table.Key
}

// RunCombined runs a CombinedTx, which queues in a lane of t unless one of its rows is busy.
func (t *Table) RunCombined(ctx context.Context, r route.Route, named []Named, options *method.Options, callback func(*CombinedTx) error) error {
	j := &job{options: options, callback: callback, partition: t.runner.Pool().CatalogPartition(ctx)}
	j.name(named)
	if r.Queue == route.NoQueue {
		return t.runner.Do(ctx, *options.Plain(), j.runSingly)
	}
	r = r.Unless(t.queues.Suspects.Reason(j.uses(nil)))
	waiting, held := newWait(ctx, t.runner.Pool().PartitionOf(ctx), r, options), j.rows
	if r.Batch {
		var err error
		if held, err = j.share(waiting, t); err == nil {
			txn.RunHooks(ctx, j.hooks)
		}
		if !goesOn(err) {
			return err
		}
		if errors.As(err, new(rowIsHeld)) {
			r.Reason = "its rows were held by turns"
		}
	}
	if r.Reason != "" {
		clock := t.runner.Pool().Observer().Start(ctx, observe.Event{Kind: observe.Queue})
		clock.Explain(j.tableIn(lane{table: t}), observe.Singly, r.Reason)
		clock.End(nil)
	}
	if len(held) == 0 {
		return t.runner.Do(ctx, *options.Plain(), j.runSingly)
	}
	turn, gaveUp, err := waiting.in(singlesLane(held), nil, false)
	if gaveUp {
		return err
	}
	defer turn.End()
	return t.runner.Do(ctx, *options.Plain(), func(ctx context.Context, scope *txn.Scope) error {
		scope.Attempt().BeforeHooks(func(context.Context) { turn.End() }) // A hook may take long, or make such a call itself.
		return j.runSingly(ctx, scope)
	})
}

func (j *job) name(named []Named) {
	for _, rows := range named {
		for _, key := range rows.Keys {
			j.rows = append(j.rows, namedRow{rows.Table, key, key.Identity()})
		}
	}
	slices.SortFunc(j.rows, compareRows)
	j.rows = slices.CompactFunc(j.rows, func(a, b namedRow) bool { return compareRows(a, b) == 0 })
}

// singlesLane returns the lane for calls that run singly and may wait for these rows. As with other writes, the lane keeps
// them from filling the pool. They do not share a lane with other writes, since they may be waiting for yet another row.
func singlesLane(rows []namedRow) lane {
	var name strings.Builder
	for _, row := range rows {
		name.WriteString(strconv.Quote(row.table.Name) + row.id)
	}
	return lane{kind: lanes.Write, table: rows[0].table, name: name.String()}
}

// share has a batch serve the job. If no batch can, it returns an error for which goesOn is true, and
// the rows that the job may have to wait for: the row that was last found held, or else all its rows.
func (j *job) share(waiting *wait, home *Table) (held []namedRow, err error) {
	held = j.rows
	// Calls of two stores never share a lane, because a batch would not recognize the same row in both stores.
	l := lane{kind: lanes.Mixed, table: home, name: "transactions"}
	if busiest := j.busiestRow(waiting); busiest != nil {
		l = laneOf(busiest)
	}
	for range maxMoves {
		_, _, err = waiting.in(l, j, true)
		var found rowIsHeld
		if err == nil || !errors.As(err, &found) {
			break
		}
		l, held = laneOf(found.row), []namedRow{*found.row}
	}
	return held, err
}

// busiestRow returns the job's row whose lane has the most calls, or nil if the lanes of all its rows are idle.
func (j *job) busiestRow(waiting *wait) (busiest *namedRow) {
	var most uint64
	for i := range j.rows {
		l := laneOf(&j.rows[i])
		if calls, _ := l.queues().Traffic(waiting.keyOf(l)); calls > most {
			busiest, most = l.row, calls
		}
	}
	return busiest
}
