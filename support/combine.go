package support

import (
	"context"
	"errors"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/hotrow"
	"github.com/sqlock/sqlock/internal/relay"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/observe"
	"github.com/sqlock/sqlock/retry"
)

// A job is what a batch needs of a call. Its functions hold users' code, so they run on the caller's goroutine.
type job struct {
	key rowKey
	// edit returns what the call does to a row.
	edit func(relay.Row) ([]change, error)
	// keep makes a row the call's result.
	keep func(relay.Row) error
}

var (
	// errAlone marks a call that has to run by itself.
	errAlone = errors.New("sqlock: the call cannot be combined")
	// errBatch rolls a batch back. Its calls then run by themselves.
	errBatch = errors.New("sqlock: the calls cannot share a transaction")
)

// serve runs a batch in one transaction, and tells each call its outcome.
func (t *openTable) serve(ctx context.Context, b binding, key rowKey, batch *hotrow.Batch[*job]) {
	c := &combiner{openTable: t, key: key, batch: batch, refusals: map[*queuedCall]error{}}
	c.watch = b.pool().Watch(ctx, observe.Event{Kind: observe.Batch, Table: t.name})
	// This stands if users' code, such as Config.Begin, panics or exits.
	err := error(&sqlock.CommitUnknownError{Cause: errors.New("the shared transaction was interrupted")})
	defer func() { c.finish(err) }()
	err = b.transact(ctx, []retry.Option{retry.MaxAttempts(1)}, b.pool().Watched(t.name, "Combine", c.run))
}

// A combiner applies a batch's calls in order, to a row that it has locked.
//
// Calls whose result it can foresee are merged into one UPDATE. Any other call gets
// an UPDATE of its own, so that the server refuses, rounds and triggers as it would alone.
type combiner struct {
	*openTable
	key   rowKey
	batch *hotrow.Batch[*job]

	scope    *txn.Scope
	triggers triggers
	columns  shape
	// stored is the row as the server has it.
	stored relay.Row
	// merged has the calls that stored lacks.
	merged []edited
	// bindAtOnce is set after a withdrawal has forced edits to be made again, so that no other can.
	bindAtOnce bool
	// closed is set once a call has to run alone. Those behind it then wait, to keep their order.
	closed   bool
	refusals map[*queuedCall]error
	// mayCommit is set once COMMIT may have been sent.
	mayCommit bool
	finished  bool
	watch     *txn.Watch
}

// edited is what came of showing a row to a call.
type edited struct {
	call    *queuedCall
	changes []change
	// next is the row after the call, if foreseen is set.
	next     relay.Row
	foreseen bool
	refusal  error
}

// finish tells the calls their outcomes, unless it has.
func (c *combiner) finish(err error) {
	if c.finished {
		return
	}
	c.finished = true
	c.watch.Count(0, c.batch.Len())
	c.watch.End(err)
	c.batch.Finish(func(call *queuedCall, written bool) (bool, error) { return c.outcome(call, written, err) })
}

func (c *combiner) outcome(call *queuedCall, written bool, err error) (known bool, _ error) {
	refusal, refused := c.refusals[call]
	switch {
	case err != nil: // Even a refusal rested on a state that may never have been.
		return c.mayCommit && written && !refused && errors.Is(err, sqlock.ErrCommitUnknown), err
	case refused:
		return !errors.Is(refusal, errAlone) && !errors.Is(refusal, sqlock.ErrStale) && !errors.Is(refusal, sqlock.ErrConflict), refusal
	}
	return written, nil
}

// run locks the row first. Calls can still withdraw during that wait, more arrive, and no write can be stale.
func (c *combiner) run(ctx context.Context, scope *txn.Scope) (err error) {
	c.scope = scope
	if c.stored, err = c.fetch(ctx, scope, c.key.values, c.writeLock); err != nil {
		return err
	}
	if c.triggers, err = c.plan.triggers(ctx, scope); err != nil {
		return err
	}
	if c.triggers.present || c.postgres && !c.triggers.absent {
		return errBatch // What a trigger does may be checked, or announced, only once at COMMIT.
	}
	if c.columns, err = c.shape(ctx, scope); err != nil {
		return err
	}
	scope.Attempt().CalledBack = true
	if err := c.applyAll(ctx); err != nil {
		return err
	}
	if !c.batch.Commit() {
		return ctx.Err()
	}
	c.mayCommit = true
	scope.Attempt().BeforeHooks(func(context.Context) { c.finish(nil) })
	return nil
}

func (c *combiner) applyAll(ctx context.Context) error {
	// If a merged call withdraws, every call that was shown a row since the last write must be shown another.
	var shown, toShowAgain []*queuedCall
	for {
		var call *queuedCall
		if len(toShowAgain) > 0 {
			call, toShowAgain = toShowAgain[0], toShowAgain[1:]
		} else if !c.closed {
			call = c.batch.Next()
		}
		var own *edited
		if call != nil {
			shown = append(shown, call)
			if own = c.apply(call); own == nil {
				continue
			}
		}
		if !c.bindMerged() {
			c.merged, c.bindAtOnce = nil, true
			shown, toShowAgain = nil, append(shown, toShowAgain...)
			continue
		}
		shown = nil
		if err := c.writeMerged(ctx); err != nil || call == nil {
			return err
		}
		if err := c.writeOwn(ctx, own); err != nil {
			return err
		}
	}
}

// apply shows the latest row to a call. It returns the result if the call needs an UPDATE of its own.
func (c *combiner) apply(call *queuedCall) *edited {
	row := c.stored
	if len(c.merged) > 0 {
		row = c.merged[len(c.merged)-1].next
	}
	delete(c.refusals, call)
	e, mayMerge := &edited{call: call}, c.mayMerge()
	if !c.batch.Run(call, func() { c.edit(e, row, mayMerge) }) {
		return nil
	}
	switch {
	case e.refusal != nil:
		c.refusals[call] = sqlock.Classify(e.refusal)
		c.closed = c.closed || errors.Is(e.refusal, errAlone)
	case !e.foreseen:
		return e
	case !c.bindAtOnce || c.batch.Bind(call):
		c.merged = append(c.merged, *e)
	}
	return nil
}

// mayMerge is false if there may be a trigger that the account cannot see.
func (c *combiner) mayMerge() bool {
	isChecked := func(column *column) bool {
		return column.setByServer() && (c.columns[column.index].keyed || c.columns[column.index].checked)
	}
	return c.triggers.absent && !slices.ContainsFunc(c.plan.columns, isChecked)
}

// edit runs on the call's goroutine.
func (c *combiner) edit(e *edited, row relay.Row, mayMerge bool) {
	j := e.call.Job
	if e.changes, e.refusal = j.edit(row); e.refusal != nil {
		return
	}
	if slices.ContainsFunc(e.changes, func(ch change) bool { return c.columns[ch.column.index].keyed }) {
		e.refusal = errAlone
		return
	}
	if mayMerge {
		e.next, e.foreseen, e.refusal = c.foresee(c.columns, j.key, row, e.changes)
	}
	if e.foreseen && e.refusal == nil && j.keep(e.next) != nil {
		e.refusal = errAlone
	}
}

func (c *combiner) bindMerged() bool {
	calls := make([]*queuedCall, len(c.merged))
	for i, e := range c.merged {
		calls[i] = e.call
	}
	return c.batch.Bind(calls...)
}

// writeMerged stores the last merged row, and checks that the server has it as the calls were shown it.
func (c *combiner) writeMerged(ctx context.Context) error {
	if len(c.merged) == 0 {
		return nil
	}
	merged, want := c.merged, c.merged[len(c.merged)-1].next
	w := write{key: c.key, calls: len(merged), held: &c.stored}
	for i, column := range c.plan.columns {
		if column != c.version && !sameCell(c.stored.Cells[i], want.Cells[i]) {
			c.assign(&w, column, c.columns[i].storage.argument(want.Cells[i]))
		}
	}
	stored, err := c.write(ctx, c.scope, w)
	if err != nil {
		return err
	}
	serverChanged := false
	for i, column := range c.plan.columns {
		same := sameCell(want.Cells[i], stored.Cells[i])
		if !same && !column.setByServer() {
			return errBatch // A migration is newer than the catalog's answer.
		}
		serverChanged = serverChanged || !same
	}
	c.stored, c.merged = stored, nil
	for i := 0; serverChanged && i < len(merged); i++ {
		if err := c.keep(merged[i].call, c.withServersColumns(merged[i].next)); err != nil {
			return err
		}
	}
	return nil
}

func (c *combiner) withServersColumns(row relay.Row) relay.Row {
	row.Cells = slices.Clone(row.Cells) // A callback that was left behind may still be reading them.
	for i, column := range c.plan.columns {
		if column.setByServer() {
			row.Cells[i] = c.stored.Cells[i]
		}
	}
	return row
}

// writeOwn gives one call the UPDATE that it would have alone.
func (c *combiner) writeOwn(ctx context.Context, e *edited) error {
	if !c.batch.Bind(e.call) {
		return nil
	}
	stop := c.batch.AbandonIfSlow()
	stored, err := c.write(ctx, c.scope, c.with(write{key: e.call.Job.key, held: &c.stored}, e.changes))
	stop()
	if err != nil && !c.scope.Failed() {
		c.refusals[e.call] = err
		return nil
	}
	if err != nil {
		return err
	}
	c.stored = stored
	return c.keep(e.call, stored)
}

// keep gives a call its result before COMMIT. If it cannot take it, its write must not commit.
func (c *combiner) keep(call *queuedCall, row relay.Row) error {
	var err error
	if !c.batch.Run(call, func() { err = call.Job.keep(row) }) {
		return errBatch
	}
	return err
}
