package txn

import (
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/sqltext"
)

// keepViewBefore refuses a user's read from an old snapshot, and notes what any other statement may do to the
// snapshot. Even a statement that fails may begin one.
func (c *call) keepViewBefore() error {
	a, r := c.scope.attempt, &c.request
	if !a.keepsView() {
		return nil
	}
	v := &a.view
	var err error
	switch {
	case c.locksForUser():
		err = c.beforeUsersLock()
	case a.tx.Adopted() && !v.selects.known && !v.begun && r.effects.Any(sqltext.Locks):
		err = a.beginCounting(c.ctx, c.querier()) // Later this lock would pass for a read of the caller's.
	}
	if err != nil {
		return err
	}
	if r.author == backend.User && r.effects.Any(sqltext.ReadsSnapshot) {
		if err := a.checkRead(c.ctx, c.querier()); err != nil {
			return err
		}
	}
	if r.effects.Any(sqltext.UsesDatabase) { // The names in earlier locks and writes now mean other tables.
		v.held, v.begun = nil, v.begun || v.unwatched.any()
	}
	v.begun = v.begun || r.effects.Any(sqltext.ReadsSnapshot)
	v.levelHidden = v.levelHidden || r.effects.Any(sqltext.ChangesIsolation)
	v.written = v.written || r.mayWrite()
	if r.effects.Any(sqltext.FiresTriggers) {
		if r.author == backend.User && v.unordered == 0 {
			v.unordered = len(v.locks) + 1
		}
		if err := a.watchWrite(c.ctx, c.querier(), *r); err != nil {
			return err
		}
	}
	a.noteSent(r.flight)
	return nil
}

func (c *call) locksForUser() bool {
	return c.request.author == backend.User && c.request.effects.Any(sqltext.Locks)
}

func (c *call) beforeUsersLock() error {
	a, r := c.scope.attempt, &c.request
	if err := a.catchUp(c.ctx, c.querier()); err != nil {
		return err
	}
	if !r.effects.Any(sqltext.ReadsSnapshot) {
		// A locking clause does not reach a view's subqueries, or a view that the server has to work out first.
		if named, err := a.namesView(c.ctx, c.querier(), *r); err != nil {
			return err
		} else if named {
			r.effects |= sqltext.ReadsSnapshot
		}
	}
	if r.effects.Any(sqltext.ReadsSnapshot) {
		a.noteLock(c.scope, Lock{Unnamed: true}) // What it reads without a lock, it reads under its own locks.
	}
	return nil
}

// keepViewAfter returns a statement's error, with that of any read from an old snapshot which the statement has hidden.
func (c *call) keepViewAfter(failure error) error {
	a := c.scope.attempt
	if !a.keepsView() || failure != nil && (!engine.FromServer(failure) || a.losesTransaction(failure)) {
		return failure
	}
	// Where it can, the check waits for the end. That is cheaper, and leaves ROW_COUNT() and the warnings alone.
	if c.request.effects.Any(sqltext.FiresTriggers) && a.view.followsLateLock() && (failure != nil || a.tx.Adopted()) {
		failure = outcome(failure, a.catchUp(c.ctx, c.querier()))
	}
	if failure == nil && c.locksForUser() {
		a.noteLock(c.scope, a.lockOf(c.request))
	}
	return failure
}
