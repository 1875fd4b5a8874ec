package txn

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

// noteSent keeps up with statements that go to the server.
func (a *Attempt) noteSent(flight []backend.Statement) {
	v, e := &a.view, a.pool.Engine()
	for _, statement := range flight {
		v.sent = v.sent || !e.Dialect.BeginsWith(statement.Text, "savepoint", "release", "show")
		if v.selects.known && e.IsSelect(statement.Text) {
			v.selects.expected++
		}
	}
}

// querier is for the questions of whoever has the connection to itself.
func (a *Attempt) querier() engine.Querier {
	return backend.Querier{Sender: notingSender{a.tx.Sender(), a}}
}

type notingSender struct {
	backend.Sender
	attempt *Attempt
}

func (s notingSender) Send(ctx context.Context, flight ...backend.Statement) ([]backend.Reply, error) {
	s.attempt.noteSent(flight)
	return s.Sender.Send(ctx, flight...)
}

// watchWrite comes before a write. It begins to count if a trigger's read would be from an old snapshot,
// or if the trigger could begin a snapshot, and it would not do to rely on the catalog for that.
func (a *Attempt) watchWrite(ctx context.Context, db engine.Querier, r request) (err error) {
	v := &a.view
	isFirst := !v.begun && !v.unwatched.any()
	switch {
	case v.selects.known:
	case v.followsLateLock() && !a.knowsNoReadIn(r), isFirst && a.mustWatch(r):
		err = a.beginCounting(ctx, db)
		v.watched.add(a.pool.Engine(), r)
	case !v.begun:
		v.unwatched.add(a.pool.Engine(), r)
	}
	v.selects.inDoubt = v.selects.known
	return err
}

func (a *Attempt) beginCounting(ctx context.Context, db engine.Querier) (err error) {
	v := &a.view
	if a.tx.Adopted() && !v.begun { // What the caller has done so far is not known.
		if v.begun, err = engine.HasUsedTables(ctx, db); err != nil {
			return err
		}
	}
	count, err := engine.CountSelects(ctx, db)
	v.selects = selectCount{expected: count, known: err == nil}
	return err
}

// catchUp finds out whether a read has gone unseen. If that may have been from an old snapshot, it fails the attempt.
func (a *Attempt) catchUp(ctx context.Context, db engine.Querier) error {
	v := &a.view
	switch {
	case a.tx.Adopted() && !v.selects.known:
		return a.beginCounting(ctx, db)
	case !a.tx.Adopted() && !v.selects.inDoubt:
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
	if old, err := a.mayReadOld(ctx, db); err != nil || !old {
		return err
	}
	err = a.restartFor(ctx, db)
	a.Lose(err)
	return err
}

// checkLastWrites follows the callback. Even its error may rest on what a trigger has read.
func (a *Attempt) checkLastWrites() error {
	v := &a.view
	if a.Lost() || !a.keepsView() || !v.selects.inDoubt || !v.followsLateLock() || !a.guard.beginTidying() {
		return nil
	}
	defer a.guard.endStatement(a.root, nil, itsDo)
	db := a.querier()
	err := a.catchUp(a.ctx, db)
	if err == nil && a.root.KnowsPartition() {
		_, err = a.mayHaveRead(a.ctx, db, v.watched) // The answer may spare later attempts the count.
	}
	return backend.MatchContext(a.ctx, err)
}
