package session

import (
	"context"
	"fmt"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
)

// An Outcome is what became of a COMMIT.
type Outcome int

// An outcome that is not proved is Unknown.
const (
	Unknown Outcome = iota
	Done
	Refused
)

type commitResult struct {
	outcome Outcome
	err     error
	// demoted is set if it was refused by a server that is read-only.
	demoted bool
}

// Commit ends the transaction. Its error is nil only if the outcome is Done.
func (t *Tx) Commit() (Outcome, error) {
	defer t.forget()
	result, inTime := await(t.ctx, t.Session, t.sendCommit)
	switch {
	case !inTime:
		return Unknown, t.ctx.Err()
	case result.outcome != Refused:
		return result.outcome, backend.MatchContext(t.ctx, result.err)
	case result.demoted:
		return Refused, t.pool.Demoted(t.ctx, result.err)
	case engine.Has(result.err, engine.IdleTooLong):
		return Refused, fmt.Errorf("%w: %w", ErrDisconnected, result.err)
	}
	return Refused, sqlock.Classify(result.err)
}

func (t *Tx) sendCommit() commitResult {
	t.alarm.set(backend.ReplyGrace, (*cutting)(t.Session))
	err := t.tx.Commit(t.withoutCancel())
	t.alarm.clear()
	if err == nil {
		t.release()
		return commitResult{outcome: Done}
	}
	// On some engines a COMMIT that failed may have left the transaction open.
	e := t.pool.engine
	alive := (e.ErrorAborts || e.LosesTransaction(err)) && t.survived(err)
	result := commitResult{err: err}
	if e.RefusedCommit(err, alive) || backend.KnowsNotApplied(err) {
		result.outcome = Refused
		result.demoted = t.SuggestsDemotion(err) && t.confirmsDemotion(err)
	}
	switch {
	case result.outcome == Refused && alive && !result.demoted:
		t.release()
	case t.wasCut():
		t.abandon()
	default:
		// The session is ended only after a delay, so that a COMMIT that is still on its way can finish.
		t.conn.Discard()
		t.pool.endSessionLater(t.ctx, t.facts.Address, backend.ReplyGrace)
	}
	return result
}

// A Finding is what a rollback found out.
type Finding int

// The findings.
const (
	NothingAmiss Finding = iota
	ConnectionBroken
	OnReadOnlyServer
)

// Leftovers are what a transaction has done that matters after its rollback.
type Leftovers struct {
	// Refusal is the first error that suggested that the server is not the primary.
	Refusal error
	// OnlyOwn is set if all the transaction's statements were sqlock's. The transaction cannot have
	// made itself read-only then, so the refusal stands even if the server has been promoted since.
	OnlyOwn bool
	// Settings is set if the session's settings have not been restored.
	Settings bool
	// MayLast is set if the transaction may have written a table that does not roll back.
	MayLast bool
}

// Rollback ends the transaction. The outcome is certain, so it waits only briefly, whatever the caller's context.
func (t *Tx) Rollback(leftovers Leftovers) Finding {
	defer t.forget()
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	finding, _ := await(ended, t.Session, func() Finding { return t.sendRollback(leftovers) })
	return finding
}

func (t *Tx) sendRollback(leftovers Leftovers) Finding {
	grace := backend.ReplyGrace
	if t.ctx.Err() != nil {
		grace = backend.CancelGrace
	}
	defer time.AfterFunc(grace, t.Cut).Stop()
	broken := t.tx.Rollback(context.WithoutCancel(t.ctx)) != nil || leftovers.MayLast && !t.confirmUndoing()
	switch {
	case leftovers.Refusal != nil && broken:
		t.abandon()
		return OnReadOnlyServer
	case leftovers.Refusal != nil && (leftovers.OnlyOwn || t.confirmsDemotion(leftovers.Refusal)):
		t.conn.Discard()
		return OnReadOnlyServer
	case broken:
		t.abandon()
		return ConnectionBroken
	case leftovers.Settings:
		t.conn.Discard()
	default:
		t.release()
	}
	return NothingAmiss
}
