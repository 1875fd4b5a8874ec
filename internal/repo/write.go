package repo

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/txn"
)

// A write is an UPDATE or DELETE of one row, made only if its checks hold.
type write struct {
	key    rowKey
	set    []expr
	checks []check
	// changes has the part of set whose effect can be told from the stored row.
	changes []change
	// held is the row as it is, if the transaction has locked and read it.
	held *record.Row
	// foreseen is the row that the write will leave, if that is certain and it need not be read back.
	foreseen *record.Row
}

// A check is a condition on the row, and the error to give when it fails.
type check struct {
	holds  expr
	refuse func(refusal) error
	// version is the one that the row must be at, if that is the condition.
	version *int64
	// readsClock is set if the answer can change while the row does not.
	readsClock bool
}

// A refusal is the row that failed a check.
type refusal struct {
	scope *txn.Scope
	key   rowKey
	row   record.Row
}

func (p *plan) assign(w *write, c *column, value any) {
	if p.checkValue(c, value, w.key) != nil {
		// The error becomes a check that always fails, so that a missing row or a moved version is reported first.
		w.checks = append(w.checks, check{holds: text("FALSE"), refuse: func(r refusal) error { return p.checkValue(c, value, r.key) }})
		w.set = append(w.set, text(c.quoted+" = "+c.quoted))
		return
	}
	stored := c.stored(value)
	if zero, isText := value.(string); isText && c.sql.ZeroTime == zero {
		stored = around(c.sql.KeepZeroTime, value)
	}
	w.set = append(w.set, stored.following(c.quoted+" = "))
	w.changes = append(w.changes, change{column: c, value: value})
}

func (p *plan) where(w write) []expr {
	conditions := p.keyIs(w.key)
	for _, c := range w.checks {
		conditions = append(conditions, c.holds)
	}
	return conditions
}

// complete adds what every UPDATE does. on_write goes first, because MySQL shows
// each assignment the results of those before it.
func (p *plan) complete(w write) write {
	w.set, w.checks, w.changes = slices.Concat(p.onWrite, w.set), slices.Concat(w.checks, p.relationChecks(w)), slices.Clone(w.changes)
	if p.version != nil {
		p.raiseVersion(&w)
	}
	return w
}

// afterCheck returns w for a row that is locked and has passed its checks. It drops the
// checks that read the clock, because the clock has moved on since they passed.
func (w write) afterCheck() write {
	w.checks = slices.DeleteFunc(slices.Clone(w.checks), func(c check) bool { return c.readsClock })
	return w
}

func (w write) checksVersion() bool {
	return slices.ContainsFunc(w.checks, func(c check) bool { return c.version != nil })
}

// checkVersionFirst lets a moved version give ErrStale where the server would end the caller's transaction instead.
// The write that follows still has the server's check, for a writer that has left the version alone.
func (p *plan) checkVersionFirst(ctx context.Context, scope *txn.Scope, w write) error {
	if !p.engine.ChecksSnapshot || scope.Attempt().Options().Private || !w.checksVersion() {
		return nil
	}
	_, err := p.lockAndCheck(ctx, scope, w)
	return err
}

func (p *plan) updateStatement(w write) *statement {
	return p.statement("UPDATE ", p.table, " SET ").join(", ", w.set).write(" WHERE ").join(" AND ", p.where(w))
}

// update applies w, and gives keep the row as it then is.
func (p *plan) update(ctx context.Context, scope *txn.Scope, w write, keep func(record.Row) error) error {
	row, err := p.write(ctx, scope, w)
	if err != nil {
		return err
	}
	// If keep fails or panics, the caller has no result, so the write must not commit.
	err = errUnread
	defer func() {
		if err != nil {
			scope.Fail(err)
		}
	}()
	err = keep(row)
	return err
}

var errUnread = errors.New("sqlock: a panic interrupted the reading of a written row")

// write applies w, and returns the row as it then is.
//
// An UPDATE that counts no row may still have fired triggers. So it cannot simply be sent again, and its count
// cannot be taken as a refusal. Unless the table is known to have no triggers, the row is locked and checked first.
func (p *plan) write(ctx context.Context, scope *txn.Scope, w write) (_ record.Row, err error) {
	defer func() {
		if err == nil {
			p.keepLockOrder(scope, w.key.values)
		}
	}()
	w, err = p.located(ctx, scope, w)
	if err == nil {
		err = p.checkVersionFirst(ctx, scope, w)
	}
	if err != nil {
		return record.Row{}, err
	}
	if w = p.complete(w); len(w.set) == 0 {
		return p.lockAndCheck(ctx, scope, w)
	}
	known, err := p.triggers(ctx, scope)
	if err != nil {
		return record.Row{}, err
	}
	// MySQL does not count a row that the write left as it was, which then looks like a refusal.
	countTells := p.engine.CountsUnchanged || slices.ContainsFunc(w.changes, change.moves)
	unlockable := known.View && !p.engine.LocksViews
	if known.Absent && countTells || unlockable {
		row, written, err := p.sendUpdate(ctx, scope, w)
		if written && err == nil && p.keptVersion(w, row) {
			return record.Row{}, p.skipped(scope)
		}
		if written || err != nil {
			return row, err
		}
	}
	before, err := p.lockAndCheck(ctx, scope, w)
	if err != nil {
		return record.Row{}, err
	}
	row, written, err := p.sendUpdate(ctx, scope, w.afterCheck())
	if err == nil && !written {
		// A trigger that skipped the UPDATE may have changed the row in some other way.
		row, err = p.readBack(ctx, scope, w.key)
	}
	if err == nil && !p.tookEffect(w, known, before, row, written) {
		return record.Row{}, p.skipped(scope)
	}
	return row, err
}

// sendUpdate returns the written row.
func (p *plan) sendUpdate(ctx context.Context, scope *txn.Scope, w write) (row record.Row, written bool, err error) {
	query := p.updateStatement(w)
	if p.engine.UpdateReturns {
		query.write(" RETURNING ", p.list)
		row, written, err = first(ctx, scope, query)
		return row, written, failIfApplied(scope, err)
	}
	if written, err = affectsRows(ctx, scope, query); !written || err != nil {
		return row, false, p.noteIfOutdated(scope, w.key.values, err)
	}
	if w.foreseen != nil {
		return *w.foreseen, true, nil
	}
	row, err = p.readBack(ctx, scope, w.key)
	return row, true, err
}

// failIfApplied fails the scope if a write that returns rows has an error that is not
// the server's. Such an error came from reading the rows, after the write was made.
func failIfApplied(scope *txn.Scope, err error) error {
	if err != nil && !engine.FromServer(err) {
		scope.Fail(err)
	}
	return err
}

func (p *plan) skipped(scope *txn.Scope) error {
	err := fmt.Errorf("sqlock: %s: a trigger, rule or policy skipped, undid or moved the write", p.name)
	scope.Fail(err) // The trigger may have written something else.
	return err
}

// lockAndCheck locks the row and returns it, or the error of the first check that fails.
// A plain read would not do: under InnoDB's REPEATABLE READ it shows the old version,
// even of a row that is gone.
func (p *plan) lockAndCheck(ctx context.Context, scope *txn.Scope, w write) (record.Row, error) {
	if w.held != nil && len(w.checks) == 0 {
		return *w.held, nil
	}
	query := p.statement("SELECT ", p.list)
	query.pastSnapshot = w.checksVersion()
	for _, c := range w.checks {
		query.write(", ").add(c.holds)
	}
	query.write(" FROM ", p.table, " WHERE ").join(" AND ", p.keyIs(w.key)).write(p.writeLock)
	all, found, err := first(ctx, scope, query)
	if err != nil {
		return record.Row{}, p.noteIfOutdated(scope, w.key.values, err)
	}
	if !found {
		return record.Row{}, p.notFound()
	}
	return p.checked(scope, w, all)
}

// checked returns the row, or the error of the first of w's checks that failed. all has
// the row's columns, followed by the answer to each check.
func (p *plan) checked(scope *txn.Scope, w write, all record.Row) (record.Row, error) {
	n := len(p.columns)
	row := all.First(n)
	for i, c := range w.checks {
		var holds sql.NullBool
		if err := all.ScanCell(n+i, &holds); err != nil {
			return record.Row{}, err
		}
		if !holds.Bool {
			return record.Row{}, c.refuse(refusal{scope: scope, key: w.key, row: row})
		}
	}
	return row, nil
}

// readBack stands in for RETURNING. It is a locking read so that it sees the
// row as it is, not as the snapshot has it.
func (p *plan) readBack(ctx context.Context, scope *txn.Scope, key rowKey) (record.Row, error) {
	row, err := p.fetch(ctx, scope, key, p.writeLock)
	if errors.Is(err, sqlock.ErrNotFound) {
		err = p.moved()
	}
	if err != nil {
		scope.Fail(err)
	}
	return row, err
}

func (p *plan) moved() error {
	return fmt.Errorf("sqlock: %s: the row is not under the key that it was written with; a trigger or the column's type changed the key", p.name)
}
