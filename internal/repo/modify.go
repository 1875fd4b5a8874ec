package repo

import (
	"cmp"
	"context"
	"errors"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/combine"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/method"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/route"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// Modify reads a row, lets callback edit it, and stores what changed.
func (t Table) Modify(ctx context.Context, pointer any, callback func(model any) error, stored any) error {
	return t.do(ctx, func(u *use) error {
		key, err := u.keyAt(pointer)
		if err != nil {
			return err
		}
		u.wants(key)
		edit := func(row record.Row) ([]table.Change, error) {
			changes, err := u.rows.Edit(row, callback)
			u.foreign = err != nil
			return changes, err
		}
		m := &modification{use: u, job: table.OneWrite{Key: key, Edit: edit, Keep: u.rows.Into(stored)}, locks: !u.rows.TrustsVersion}
		r := u.route(ctx, route.Call{Operation: route.Modify})
		crowd := u.queues.Crowd()
		crowd.Join()
		defer crowd.Leave()
		turn, served, err := u.queues.Await(ctx, r, key, u.options, &m.job)
		if served {
			return value.ResetOn(stored, err)
		}
		defer turn.End()
		m.turn = turn
		m.call = u.call("Modify", m.run)
		if r.Way == route.Shortcut {
			m.call.Shortcut = m
		}
		return value.ResetOn(stored, m.call.Run(ctx))
	})
}

// A modification is a Modify that no batch has served.
type modification struct {
	*use
	job  table.OneWrite
	call *method.Call
	// turn is nil in the caller's transaction.
	turn *combine.Turn
	// locks is set if the next run locks the row as it reads it.
	locks bool
	// shown is the row as it was last read with no lock, and sameVersion the test that it is still current.
	shown       store.Shown
	sameVersion [1]table.Condition
}

// run is one attempt.
func (m *modification) run(ctx context.Context, scope *txn.Scope) error {
	m.foreign = false
	mayBeOld := scope.MayHaveSnapshot()
	w, row, err := m.read(ctx, scope)
	if mayBeOld && w.Held == nil && errors.Is(err, sqlock.ErrNotFound) {
		m.locks = true // The row may be newer than the snapshot.
		w, row, err = m.read(ctx, scope)
	}
	if err != nil {
		return err
	}
	scope.Attempt().NoteCallback()
	if err = m.edit(&w, row); err != nil && mayBeOld && w.Held == nil {
		return m.confirmRefusal(ctx, scope, w, err)
	} else if err != nil {
		return err
	}
	// In the caller's transaction the row may be from an old snapshot.
	if m.rows.Engine.Offers(m.rows.Table).Foresight && scope.Attempt().Options().Private && scope.KnowsPartition() {
		rows, err := m.rows.Shaped(ctx, scope)
		if err != nil {
			return err
		}
		w.Foreseen = rows.Foresee(row, w.Write)
	}
	return m.rows.Update(ctx, scope, w, m.job.Keep)
}

// confirmRefusal returns a callback's error if the row that it was shown is current, and otherwise ErrStale or ErrNotFound.
func (m *modification) confirmRefusal(ctx context.Context, scope *txn.Scope, w store.Write, refusal error) error {
	if scope.Failed() || ctx.Err() != nil {
		return refusal
	}
	_, err := m.rows.LockAndCheck(ctx, scope, w)
	return cmp.Or(err, refusal)
}

// RunAlone implements runner.Shortcut. If its write changes nothing, a transaction
// sends the same write again, without repeating the callback.
func (m *modification) RunAlone(ctx context.Context, on *txn.Autocommit) (txn.Func, error) {
	rows, ok := m.rows.ShapedAlone(ctx, on)
	if !ok || !rows.ShowAlone(ctx, on, m.job.Key, &m.shown) {
		return m.call.Whole, nil
	}
	w := store.Write{Write: table.Write{Key: m.job.Key}, Shown: &m.shown}
	if err := on.CallBack(func() error { return m.edit(&w, m.shown.Row) }); err != nil {
		return nil, err
	}
	if m.rows.Engine.Offers(m.rows.Table).Foresight {
		w.Foreseen = rows.Foresee(m.shown.Row, w.Write)
	}
	if done, err := rows.UpdateAlone(on, w, m.job.Keep); done {
		return nil, err
	}
	return m.storing(w), nil
}

func (m *modification) storing(w store.Write) txn.Func {
	return func(ctx context.Context, scope *txn.Scope) error { return m.rows.Update(ctx, scope, w, m.job.Keep) }
}

// edit runs the callback on a row. It gives w the changes, and the condition that the row is still the same.
func (m *modification) edit(w *store.Write, row record.Row) (err error) {
	// If the call runs again it is alone in its transaction, and can lock where it reads.
	m.locks = true
	if c := m.rows.Version; c != nil {
		if m.sameVersion[0], err = m.rows.VersionIs(row.Cells[c.Index]); err != nil {
			return err
		}
		w.Conditions = m.sameVersion[:]
	}
	m.turn.SetInCallback(true)
	defer m.turn.SetInCallback(false)
	w.Changes, err = m.job.Edit(row)
	return err
}

// read returns the row, and a write of it that has no changes yet.
func (m *modification) read(ctx context.Context, scope *txn.Scope) (w store.Write, row record.Row, err error) {
	switch w.Key = m.job.Key; {
	case w.Key.By != nil || m.locks:
		w.Held = &row
		w.Key, row, err = m.rows.Locate(ctx, scope, w.Key, engine.Lock{NoKey: true})
	default:
		if err := scope.BeforeRead(ctx); err != nil {
			return w, row, err
		}
		err = m.rows.Show(ctx, scope, w.Key, &m.shown)
		w.Shown, row = &m.shown, m.shown.Row
	}
	return w, row, err
}
