package snapshot

import (
	"context"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
)

// sqlock does not see the reads of a trigger, or those that a caller makes on its own transaction. The server counts
// each SELECT, though. So where it matters, an attempt compares that count with the SELECTs that it has sent.

// A selectCount is what the session's count would be if no SELECT had gone unseen.
type selectCount struct {
	expected int64
	// known is set once the server has been asked, and inDoubt if a write has followed.
	known, inDoubt bool
}

// NoteSent keeps up with statements that go to the server.
func (v *View) NoteSent(flight []backend.Statement) {
	e := v.Engine
	for _, statement := range flight {
		v.sent = v.sent || !e.Dialect.BeginsWith(statement.Text, "savepoint", "release", "show")
		if v.selects.known && e.IsSelect(statement.Text) {
			v.selects.expected++
		}
	}
}

// watchWrite comes before a write. It begins to count if a trigger's read would be from an old snapshot,
// or if the trigger could begin a snapshot, and it would not do to rely on the catalog for that.
func (v *View) watchWrite(ctx context.Context, db engine.Querier, r Request) (err error) {
	isFirst := !v.begun && !v.unwatched.any()
	switch {
	case v.selects.known, v.Engine.Sharded: // Vitess has no triggers.
	case v.followsLateLock() && !v.knowsNoReadIn(r), isFirst && v.mustWatch(r):
		err = v.beginCounting(ctx, db)
		v.watched.add(v.Engine, r)
	case !v.begun:
		v.unwatched.add(v.Engine, r)
	}
	v.selects.inDoubt = v.selects.known
	return err
}

func (v *View) beginCounting(ctx context.Context, db engine.Querier) (err error) {
	if v.Engine.Sharded { // It cannot be asked what the caller has done.
		v.begun = true
		return nil
	}
	if v.Adopted && !v.begun { // What the caller has done so far is not known.
		if v.begun, err = engine.HasUsedTables(ctx, db); err != nil {
			return err
		}
	}
	count, err := engine.CountSelects(ctx, db)
	v.selects = selectCount{expected: count, known: err == nil}
	return err
}

// CatchUp finds out whether a read has gone unseen. If that may have been from an old snapshot, it fails the attempt.
func (v *View) CatchUp(ctx context.Context, db engine.Querier) error {
	switch {
	case v.Adopted && !v.selects.known:
		return v.beginCounting(ctx, db)
	case !v.Adopted && !v.selects.inDoubt:
		return nil
	}
	count, err := engine.CountSelects(ctx, db)
	if err != nil {
		return err
	}
	unseen := count < 0 || count != v.selects.expected
	v.selects = selectCount{expected: count, known: true}
	if !unseen {
		return nil
	}
	v.begun = true
	if old, err := v.mayReadOld(ctx, db); err != nil || !old {
		return err
	}
	err = v.restartFor(ctx, db)
	v.Host.Lose(err)
	return err
}

// OwesCheck reports whether a write under a late lock has yet to be checked for what its triggers read.
func (v *View) OwesCheck() bool { return v.Kept() && v.selects.inDoubt && v.followsLateLock() }

// CheckLastWrites follows the callback. Even its error may rest on what a trigger has read.
func (v *View) CheckLastWrites(ctx context.Context, db engine.Querier) error {
	err := v.CatchUp(ctx, db)
	if err == nil && v.Host.KnowsPartition() {
		_, err = v.mayHaveRead(ctx, db, v.watched) // The answer may spare later attempts the count.
	}
	return err
}
