package snapshot

import (
	"context"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/sqltext"
)

// A Request is one statement, or the statements of one batch.
type Request struct {
	Flight  []backend.Statement
	Effects sqltext.Effects
	ByUser  bool
}

// LocksForUser reports whether the request is a user's own lock.
func (r Request) LocksForUser() bool { return r.ByUser && r.Effects.Any(sqltext.Locks) }

// Before refuses a user's read from an old snapshot, and notes what any other statement may do to the snapshot.
// Even a statement that fails may begin one. It adds to the request's effects what the catalog tells of it.
func (v *View) Before(ctx context.Context, db engine.Querier, taker Taker, r *Request) (err error) {
	switch {
	case r.LocksForUser():
		err = v.beforeUsersLock(ctx, db, taker, r)
	case v.Adopted && !v.selects.known && !v.begun && r.Effects.Any(sqltext.Locks):
		err = v.beginCounting(ctx, db) // Later this lock would pass for a read of the caller's.
	}
	if err == nil && r.ByUser && r.Effects.Any(sqltext.ReadsSnapshot) {
		err = v.CheckRead(ctx, db)
	}
	if err != nil {
		return err
	}
	if r.Effects.Any(sqltext.UsesDatabase) { // The names in earlier locks and writes now mean other tables.
		v.held, v.begun = nil, v.begun || v.unwatched.any()
	}
	v.begun = v.begun || r.Effects.Any(sqltext.ReadsSnapshot)
	v.levelHidden = v.levelHidden || r.Effects.Any(sqltext.ChangesIsolation)
	v.written = v.written || r.Effects.Any(sqltext.MayWrite)
	if r.Effects.Any(sqltext.FiresTriggers) {
		if r.ByUser && v.unordered == 0 {
			v.unordered = len(v.locks) + 1
		}
		if err := v.watchWrite(ctx, db, *r); err != nil {
			return err
		}
	}
	v.NoteSent(r.Flight)
	return nil
}

func (v *View) beforeUsersLock(ctx context.Context, db engine.Querier, taker Taker, r *Request) error {
	if err := v.CatchUp(ctx, db); err != nil {
		return err
	}
	if !r.Effects.Any(sqltext.ReadsSnapshot) && !v.Engine.Sharded {
		// A locking clause does not reach a view's subqueries, or a view that the server has to work out first.
		if named, err := v.namesView(ctx, db, *r); !named || err != nil {
			return err
		}
		r.Effects |= sqltext.ReadsSnapshot
	}
	v.NoteLock(taker, Lock{Unnamed: true}) // What it reads without a lock, it reads under its own locks.
	return nil
}

// After follows a statement that has left the transaction open, and returns the error of any read from an old snapshot that it hid.
// Where it can, that check waits for the end, which is cheaper, and leaves ROW_COUNT() and the warnings alone.
func (v *View) After(ctx context.Context, db engine.Querier, r Request, failed bool) error {
	if r.Effects.Any(sqltext.FiresTriggers) && v.followsLateLock() && (failed || v.Adopted) {
		return v.CatchUp(ctx, db)
	}
	return nil
}
