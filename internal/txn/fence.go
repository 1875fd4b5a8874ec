package txn

import (
	"context"
	"errors"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/sqltext"
)

// This file keeps a transaction from committing once one of its leases has a later holder.
//
// The runner's own transactions are fenced just before COMMIT, so a holder that is paused
// in its callback does not keep the name. A caller's transaction is fenced when it is joined.

var (
	errUnfenceable = errors.New("sqlock: this statement can commit by itself, as procedures and scripts can on MySQL and MariaDB, " +
		"so a lease cannot fence it; run it with a context from outside lease.Hold")
	errJoinedUnfenced = errors.New("sqlock: this transaction was joined without the lease in this context, " +
		"so the lease cannot fence it; give Join the context of lease.Hold")
)

// admitUnderLeases notes the leases in a statement's context, and refuses a statement
// that a lease could not fence. It runs for each statement that the guard has admitted.
func (c *call) admitUnderLeases() error {
	a := c.scope.attempt
	if a.options.ReadOnly {
		return nil
	}
	if err := a.meetLeases(c.ctx, c.request); err != nil {
		return err
	}
	// On InnoDB a procedure or a script can commit before the fence, and nothing shows beforehand whether it will.
	leases := a.notes.metLeases()
	if len(leases) == 0 || a.pool.Engine().TransactionalDDL || !c.request.effects.Any(sqltext.CommitsInParts) {
		return nil
	}
	leases, err := a.pool.covering(c.ctx, leases)
	if err != nil || len(leases) == 0 {
		return err
	}
	return errUnfenceable
}

// meetLeases notes the leases in a statement's context that the transaction did not begin with. A caller's
// transaction can no longer be fenced with them, so there it refuses a write that such a lease covers.
func (a *Attempt) meetLeases(ctx context.Context, r request) error {
	for _, lease := range LeasesIn(ctx) {
		if slices.Contains(a.notes.metLeases(), lease) {
			continue
		}
		if !a.tx.Adopted() {
			a.notes.meet(lease)
			continue
		}
		e := a.pool.Engine()
		r, err := r.read(e).withHiddenWrites(ctx, e, backend.Querier{Sender: a.tx.Sender()})
		if err != nil {
			return err
		}
		if !r.mayWrite() {
			continue
		}
		// It is too late to fence. A lock taken now could be inside a savepoint, and be released if that rolls back.
		covering, err := a.pool.covering(ctx, []Lease{lease})
		if err != nil {
			return err
		}
		if len(covering) > 0 {
			return errJoinedUnfenced
		}
	}
	return nil
}

// FencesReadOf reports whether reading a table may write, so that a lease in ctx has to fence it. The table's name is quoted.
func (p *Pool) FencesReadOf(ctx context.Context, table string) (bool, error) {
	if !Fenced(ctx) {
		return false, nil
	}
	r := request{flight: []backend.Statement{{Text: "SELECT * FROM " + table}}, author: backend.Repository}
	r, err := r.withHiddenWrites(ctx, p.Engine(), Lookups{p})
	return r.mayWrite(), BlameLease(ctx, err)
}

// Fence fences the transaction with each lease that it has met.
func (a *Attempt) Fence(ctx context.Context) error {
	leases, err := a.pool.covering(ctx, a.notes.metLeases())
	if err != nil {
		return err
	}
	for _, lease := range leases {
		if err := lease.Fence(ctx, Statements{fenceDoor{a}}); err != nil {
			a.notes.fenceChanged.Store(engine.Has(err, engine.RowChanged))
			return sqlock.Classify(err)
		}
	}
	return nil
}

// FenceChanged reports whether the fence's row was newer than the attempt's snapshot. In a cluster, each of a holder's transactions changes it.
func (a *Attempt) FenceChanged() bool { return a != nil && a.notes.fenceChanged.Load() }

// fenceAdopted fences a caller's transaction, or else rolls it back.
func (a *Attempt) fenceAdopted(ctx context.Context) {
	if !Fenced(ctx) {
		return
	}
	e := a.pool.Engine()
	var readOnly bool
	var err error
	if e.ErrorAborts { // There, a lock that is refused would cost a reader its transaction.
		readOnly, err = engine.Ask(ctx, Statements{fenceDoor{a}}, e.Sessions.SessionIsReadOnly)
	}
	if err == nil && !readOnly {
		err = a.Fence(ctx)
	}
	if err == nil || engine.Has(err, engine.ReadOnlyTransaction) {
		return
	}
	a.tx.RollBackAdopted()
	a.Lose(a.blameLeases(ctx, err))
}

// blameLeases returns ErrLeaseLost in place of an attempt's error if a lost lease explains it. A new holder
// can show as a conflict, so after one it rechecks the leases. The attempt must have given up its connection.
func (a *Attempt) blameLeases(ctx context.Context, err error) error {
	if !errors.Is(err, sqlock.ErrConflict) {
		return BlameLease(ctx, err)
	}
	leases, lost := a.pool.covering(ctx, a.notes.metLeases())
	for _, lease := range leases {
		lease.Recheck(ctx, a.pool)
		if lost = lease.Err(); lost != nil {
			break
		}
	}
	if errors.Is(lost, sqlock.ErrLeaseLost) {
		return lost
	}
	return err
}

// fenceDoor admits a fence's statements even after the callback's scope has ended, when
// no statement of the callback's can follow them.
type fenceDoor struct{ attempt *Attempt }

func (d fenceDoor) start(ctx context.Context, r request) (ownCall, error) {
	a := d.attempt
	if cause := a.guard.glance().cause; cause != nil {
		return nil, cause
	}
	if !a.guard.beginTidying() {
		return nil, backend.MatchContext(a.ctx, errOverlap)
	}
	a.view.NoteSent(r.flight)
	c := &fenceCall{call{scope: a.root, given: ctx}}
	c.ctx, c.release = a.statementContext(ctx)
	return c, nil
}

type fenceCall struct{ call }

// Finish ends a fence's statement. In a caller's transaction it leaves any failure to
// fenceAdopted, which has a better reason to give.
func (c *fenceCall) Finish(err error) error {
	a := c.scope.attempt
	if !a.tx.Adopted() {
		return c.call.Finish(err)
	}
	c.release()
	a.guard.endStatement(c.scope, nil, itsDo)
	return backend.MatchContext(c.given, err)
}
