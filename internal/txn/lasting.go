package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/session"
)

// A write to a table that cannot roll back, such as MyISAM's, outlasts a transaction that fails. That failure
// must then neither be retried nor say that nothing was applied. This file turns it into ErrCommitUnknown.

var errLasted = errors.New("the transaction failed, but its writes to a table that cannot roll back, such as MyISAM's, may have stayed")

func lasted(failure error) error {
	if errors.Is(failure, sqlock.ErrCommitUnknown) {
		return failure
	}
	return &sqlock.CommitUnknownError{Cause: fmt.Errorf("%w: %w", errLasted, failure)}
}

// mayLast reports whether a request writes, and names a table that is known not to roll back.
func (r request) mayLast(e *engine.Engine) bool {
	return r.mayWrite() && slices.ContainsFunc(r.flight, func(s backend.Statement) bool { return e.NamesLastingTable(s.Text) })
}

func (a *Attempt) noteWrite(r request) {
	if r.mayWrite() || r.author == backend.Repository && r.flight[0].Changes {
		a.notes.changes.Add(1)
	}
	if e := a.pool.Engine(); e.WritesMayLast && r.mayWrite() {
		a.notes.writes.Add(1)
		if r.mayLast(e) {
			a.notes.namedLasting.Store(true)
		}
	}
}

// warnsOfLastingWrites follows a statement that has rolled something back. Any later statement would clear the warning.
func (a *Attempt) warnsOfLastingWrites(ctx context.Context) bool {
	if a.notes.writes.Load() == 0 {
		return false
	}
	warns, _ := engine.WarnsOfLastingWrites(ctx, backend.Querier{Sender: a.tx.Sender()})
	return warns
}

// rollbackWarns is warnsOfLastingWrites after the rollback of a savepoint.
func (s *Scope) rollbackWarns() bool {
	a := s.attempt
	if !a.guard.beginTidying() {
		return false
	}
	defer a.guard.endStatement(s, nil, itsDo)
	return a.warnsOfLastingWrites(a.ctx)
}

// admitLasting takes the error of an attempt that has not committed.
func (a *Attempt) admitLasting(failure error) error {
	undoing := a.tx.Undoing()
	if undoing == session.SomeLasted || undoing == session.Unconfirmed && a.notes.namedLasting.Load() {
		return lasted(failure)
	}
	return failure
}
