package repo

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/combine"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/txn"
)

// Modify reads a row, lets callback edit it, and stores what changed.
func (t Table) Modify(ctx context.Context, key any, callback func(row any) error, stored any) error {
	p := t.plan
	k, err := t.keyAt(key)
	if err != nil {
		return err
	}
	edit := func(cells record.Row) ([]change, error) { return p.edit(cells, callback) }
	m := &modification{plan: p, job: oneWrite{key: k, edit: edit, keep: p.into(stored)}, locks: !p.trustsVersion}
	defer p.leaveCrowd(p.joinCrowd())
	turn, served, err := t.awaitTurn(ctx, editLane, k, &m.job)
	if served {
		return result(stored, err)
	}
	defer turn.End()
	m.turn = turn
	c := t.call("Modify", m.run)
	if !m.locks && k.by == nil && (p.engine.UpdateReturns || p.foreseesWrites()) {
		p.allowShortcut(ctx, c, m.runAlone)
	}
	return result(stored, c.run(ctx))
}

// A modification is a Modify that no batch has served.
type modification struct {
	*plan
	job oneWrite
	// turn is nil in the caller's transaction.
	turn *combine.Turn
	// locks is set if the next run locks the row as it reads it.
	locks bool
}

// run is one attempt.
func (m *modification) run(ctx context.Context, scope *txn.Scope) error {
	mayBeOld := scope.MayHaveSnapshot()
	w, row, err := m.read(ctx, scope)
	if mayBeOld && w.held == nil && errors.Is(err, sqlock.ErrNotFound) {
		m.locks = true // The row may be newer than the snapshot.
		w, row, err = m.read(ctx, scope)
	}
	if err != nil {
		return err
	}
	scope.Attempt().NoteCallback()
	w, changes, err := m.edited(w, row)
	if err != nil && mayBeOld && w.held == nil {
		return m.confirmRefusal(ctx, scope, w, row, err)
	}
	if err != nil {
		return err
	}
	// In the caller's transaction the row may be from an old snapshot, and asking the catalog could begin one.
	if m.foreseesWrites() && scope.Attempt().Options().Private && scope.KnowsPartition() {
		columns, err := m.shape(ctx, scope)
		if err != nil {
			return err
		}
		w.foreseen = m.foreseen(columns, w.key, row, changes)
	}
	return m.update(ctx, scope, w, m.job.keep)
}

// confirmRefusal returns a callback's error if the row that it was shown is current, and otherwise ErrStale or ErrNotFound.
func (m *modification) confirmRefusal(ctx context.Context, scope *txn.Scope, w write, shown record.Row, refusal error) error {
	version, err := m.versionIs(shown.Cells[m.version.index])
	if err != nil || scope.Failed() || ctx.Err() != nil {
		return refusal
	}
	w.checks = []check{version}
	_, err = m.lockAndCheck(ctx, scope, w)
	return cmp.Or(err, refusal)
}

// runAlone is the shortcut that tries a Modify with no transaction. If its write changes
// nothing, a transaction sends the same write again, without repeating the callback.
func (m *modification) runAlone(on *txn.Autocommit, columns shape) (txn.Func, error) {
	rows, err := on.Query(m.selectRow(m.job.key, "").forRows(1))
	if err != nil || len(rows) == 0 {
		return m.run, nil //nolint:nilerr // The plain path tries again, and knows what each error means.
	}
	var w write
	var changes []change
	err = on.CallBack(func() (err error) {
		w, changes, err = m.edited(write{key: m.job.key}, rows[0])
		return err
	})
	if err != nil {
		return nil, err
	}
	if m.foreseesWrites() {
		w.foreseen = m.foreseen(columns, w.key, rows[0], changes)
	}
	plain := func(ctx context.Context, scope *txn.Scope) error { return m.update(ctx, scope, w, m.job.keep) }
	return m.updateAlone(on, columns, w, m.job.keep, plain)
}

// edited runs the callback on a row, and completes w with what it changed.
func (m *modification) edited(w write, row record.Row) (write, []change, error) {
	// If the call runs again it is alone in its transaction, and can lock where it reads.
	m.locks = true
	changes, err := m.callBack(row)
	if err != nil {
		return w, nil, err
	}
	if m.version != nil {
		version, err := m.versionIs(row.Cells[m.version.index])
		if err != nil {
			return w, nil, err
		}
		w.checks = []check{version}
	}
	return m.with(w, changes), changes, nil
}

// read returns the row, and a write of it that has no changes yet.
func (m *modification) read(ctx context.Context, scope *txn.Scope) (w write, row record.Row, err error) {
	w.key = m.job.key
	if w.key.by != nil {
		w, err = m.located(ctx, scope, w)
		return w, *w.held, err
	}
	lock := ""
	if m.locks {
		w.held, lock = &row, m.writeLock
	} else if err := scope.BeforeRead(ctx); err != nil {
		return w, row, err
	}
	row, err = m.fetch(ctx, scope, w.key, lock)
	return w, row, err
}

func (m *modification) callBack(row record.Row) ([]change, error) {
	m.turn.SetInCallback(true)
	defer m.turn.SetInCallback(false)
	return m.job.edit(row)
}

// edit lets callback change a row, and returns what it changed. Each run gets a newly scanned row, so that runs share
// no memory. edit compares the values that the driver would be sent, so it notices a slice that was edited in place.
func (p *plan) edit(cells record.Row, callback func(row any) error) ([]change, error) {
	row, before, err := p.scanWithValues(cells)
	if err == nil && p.native && slices.ContainsFunc(before, isOpaque) {
		_, before, err = p.scanWithValues(cells) // An opaque value shares its memory with the row.
	}
	if err != nil {
		return nil, err
	}
	if err := callback(row); err != nil {
		return nil, err
	}
	after, err := p.values(row)
	if err != nil {
		return nil, err
	}
	return p.changesBetween(before, after)
}

// changesBetween returns the changes that turn before into after. Each has the values of a whole row.
func (p *plan) changesBetween(before, after []any) (changes []change, _ error) {
	for i, c := range p.columns {
		switch {
		case sameValue(before[i], after[i]):
		case c.fixed != "":
			return nil, p.cannotChange(c)
		default:
			changes = append(changes, change{column: c, value: after[i]})
		}
	}
	return changes, nil
}

func (p *plan) scanWithValues(cells record.Row) (row any, values []any, err error) {
	row = p.model.newRow()
	if err := cells.Scan(p.targets(row)...); err != nil {
		return nil, nil, err
	}
	values, err = p.values(row)
	return row, values, err
}
