package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/sqltext"
)

// This file admits a statement that is outside any transaction, and needs one of its own.

var errNeedsNoTransaction = errors.New("sqlock: this statement cannot run in a transaction, and the runner has to give it one " +
	"for Config.Begin, a lease, a pooler or SQLite's write lock; run it on the pool itself")

// needsTransaction reports whether a statement would be wrong if it committed by itself.
func (p *Pool) needsTransaction(ctx context.Context, r request) (bool, error) {
	switch {
	case p.splits(r.flight...), p.Engine().OneWriter && !r.effects.Any(sqltext.Ends):
		return true, nil
	case r.author != backend.User:
		return false, nil
	case p.HasBegin():
		return true, nil
	case !r.mayWrite():
		return false, nil
	// Galera runs a statement that commits by itself again after an abort, even if its peers have committed the first run.
	case (r.flight[0].Tentative || p.Engine().MasksLostCommits) && !r.effects.Any(sqltext.Ends|sqltext.MayEnd|sqltext.CommitsInParts):
		return true, nil
	case !Fenced(ctx):
		return false, nil
	}
	leases, err := p.covering(ctx, LeasesIn(ctx))
	return len(leases) > 0, err
}

// splits reports whether a pooler could take a statement to one session, and its arguments to another.
func (p *Pool) splits(flight ...backend.Statement) bool {
	return p.habits.NeedsTransaction && slices.ContainsFunc(flight, func(s backend.Statement) bool { return len(s.Args) > 0 })
}

func (p *Pool) startEnclosed(ctx context.Context, r request) (ownCall, error) {
	if r.effects.Any(sqltext.Ends) {
		return nil, errNeedsNoTransaction
	}
	if r.author != backend.User || !r.mayWrite() {
		ctx = Unfenced(ctx) // Leases fence only a user's write.
	}
	needsNoTurn := p.Engine().OneWriter && !r.mayWrite() && !p.HasBegin()
	options := Options{OneStatement: true}
	options.ReadOnly = r.readOnly || needsNoTurn
	a, err := p.Begin(ctx, options)
	if err != nil {
		return nil, BlameLease(ctx, err)
	}
	var statement ownCall
	defer func() {
		if statement == nil {
			a.Abandon() // Config.Begin may have panicked.
		}
	}()
	if r.author == backend.User {
		a.notes.ranOthers.Store(true)
		err = p.RunBegin(a.Context(), a.root)
	}
	if err == nil {
		statement, err = a.root.start(a.ctx, r)
	}
	if err != nil {
		return nil, a.Finish(err)
	}
	return enclosedCall{statement, a, r.mayWrite()}, nil
}

// An enclosedCall commits when it is finished, as its statement would have by itself.
type enclosedCall struct {
	ownCall
	attempt  *Attempt
	mayWrite bool
}

func (enclosedCall) InTransaction() bool { return false }
func (enclosedCall) KeepOpen(func())     {}

// CommitsWriteAtFinish implements backend.Tentative.
func (c enclosedCall) CommitsWriteAtFinish() bool { return c.mayWrite }

func (c enclosedCall) Finish(err error) error {
	defer c.attempt.Abandon()
	err = c.ownCall.Finish(err)
	if errors.Is(err, backend.ErrPanic) {
		return err
	}
	outcome := c.attempt.Finish(err)
	switch doubt := c.attempt.Doubt(); {
	case doubt != nil && !c.mayWrite:
		return doubt.Cause // It does not matter whether a read has committed.
	case err == nil:
		if outcome == nil {
			c.attempt.RunHooks() // Config.Begin may have added some.
		}
		return outcome
	case errors.Is(outcome, sqlock.ErrLeaseLost) || errors.Is(outcome, sqlock.ErrCommitUnknown):
		return outcome
	case engine.Has(err, engine.NeedsNoTransaction):
		return fmt.Errorf("%w: %w", errNeedsNoTransaction, err)
	}
	return err // Statements give the driver's own error.
}
