package repo

import (
	"context"
	"errors"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/combine"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/observe"
)

// A job is what a batch needs of a call. Its functions hold users' code, so they run on the caller's goroutine.
type job struct {
	key rowKey
	// edit returns what the call does to a row.
	edit func(record.Row) ([]change, error)
	// keep makes a row the call's result.
	keep func(record.Row) error
}

// serve runs a batch in one transaction, and tells each call its outcome.
func (p *plan) serve(ctx context.Context, key rowKey, batch *combine.Batch) {
	merger := combine.NewMerger(batch)
	clock := p.runner.Pool().Observer().Start(ctx, observe.Event{Kind: observe.Batch, Table: p.name})
	finished := false
	finish := func(err error) {
		if !finished {
			finished = true
			clock.Count(0, batch.Len())
			clock.End(err)
			merger.Finish(err)
		}
	}
	// This stands if users' code, such as Config.Begin, panics or exits.
	err := error(&sqlock.CommitUnknownError{Cause: errors.New("the shared transaction was interrupted")})
	defer func() { finish(err) }()

	c := Table{plan: p}.call("Combine", func(ctx context.Context, scope *txn.Scope) error {
		row, stored, err := p.lockForBatch(ctx, scope, key)
		if err != nil {
			return err
		}
		scope.Attempt().NoteCallback()
		scope.Attempt().BeforeHooks(func(context.Context) { finish(nil) })
		return merger.Apply(ctx, row, stored)
	})
	c.alone.MaxAttempts = 1
	err = c.run(ctx)
}

// A lockedRow is a combine.LockedRow.
type lockedRow struct {
	*plan
	scope  *txn.Scope
	rowKey rowKey
	shapes shape
	// mayMerge is false if the server may do what cannot be foreseen, such as run a trigger that the account cannot see.
	mayMerge bool
}

// lockForBatch locks the row first. Calls can still withdraw during that wait, more arrive, and no write can be stale.
func (p *plan) lockForBatch(ctx context.Context, scope *txn.Scope, key rowKey) (_ *lockedRow, stored record.Row, err error) {
	if stored, err = p.fetch(ctx, scope, key, p.writeLock); err != nil {
		return nil, stored, err
	}
	triggers, err := p.triggers(ctx, scope)
	if err != nil {
		return nil, stored, err
	}
	if triggers.Present || p.engine.TriggersDefer && !triggers.Absent {
		return nil, stored, combine.ErrApart // What a trigger does may be checked, or announced, only once at COMMIT.
	}
	shapes, err := p.shape(ctx, scope)
	if err != nil {
		return nil, stored, err
	}
	isChecked := func(c *column) bool { return c.setByServer() && (shapes[c.index].Keyed || shapes[c.index].Checked) }
	mayMerge := triggers.Absent && !slices.ContainsFunc(p.columns, isChecked)
	return &lockedRow{plan: p, scope: scope, rowKey: key, shapes: shapes, mayMerge: mayMerge}, stored, nil
}

func (r *lockedRow) Failed() bool { return r.scope.Failed() }

func (r *lockedRow) Keep(queued any, row record.Row) error { return queued.(*job).keep(row) }

func (r *lockedRow) Edit(queued any, row record.Row) combine.Edit {
	j := queued.(*job)
	changes, err := j.edit(row)
	if err != nil {
		return combine.Edit{Refusal: err}
	}
	// The driver would run users' code on an opaque value, where a stall or a panic would strike the whole batch.
	if slices.ContainsFunc(changes, func(ch change) bool { return r.shapes[ch.column.index].Keyed || isOpaque(ch.value) }) {
		return combine.Edit{Refusal: combine.ErrAlone}
	}
	if r.mayMerge {
		next, foreseen, refusal := r.foresee(r.shapes, j.key, row, changes)
		if foreseen && refusal == nil && j.keep(next) != nil {
			refusal = combine.ErrAlone
		}
		if foreseen {
			return combine.Edit{Refusal: refusal, Next: next}
		}
	}
	return combine.Edit{Write: func(ctx context.Context, stored record.Row) (record.Row, error) {
		return r.write(ctx, r.scope, r.with(write{key: j.key, held: &stored}, changes))
	}}
}

// WriteMerged also checks that the server has the row as the calls were shown it.
func (r *lockedRow) WriteMerged(ctx context.Context, stored, want record.Row, calls int) (record.Row, error) {
	w := write{key: r.rowKey, calls: calls, held: &stored}
	for i, c := range r.columns {
		if c != r.version && !sameCell(stored.Cells[i], want.Cells[i]) {
			r.assign(&w, c, argument(r.shapes[i].Storage, want.Cells[i]))
		}
	}
	now, err := r.write(ctx, r.scope, w)
	if err != nil {
		return now, err
	}
	for i, c := range r.columns {
		if !c.setByServer() && !sameCell(want.Cells[i], now.Cells[i]) {
			return now, combine.ErrApart // A migration is newer than the catalog's answer.
		}
	}
	return now, nil
}

func (r *lockedRow) Complete(foreseen, stored record.Row) (_ record.Row, changed bool) {
	completed := foreseen.Clone() // A callback that was left behind may still be reading it.
	for i, c := range r.columns {
		if c.setByServer() && !sameCell(foreseen.Cells[i], stored.Cells[i]) {
			completed.Cells[i], changed = stored.Cells[i], true
		}
	}
	return completed, changed
}
