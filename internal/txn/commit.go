package txn

import (
	"context"
	"fmt"
	"time"

	"github.com/sqlock/sqlock"
)

// A commitResult is what became of a COMMIT. It is not known unless err is nil or refused is set.
type commitResult struct {
	err     error
	refused bool
	// demoted is set if it was refused by a server that is read-only.
	demoted bool
}

func (a *Attempt) commit() error {
	if !a.unwatch() || a.ctx.Err() != nil {
		a.rollBack()
		return a.ctx.Err()
	}
	result, inTime := await(a.ctx, a, a.closeByCommit)
	switch {
	case !inTime:
		return a.unanswered(a.ctx.Err())
	case result.err == nil && a.lostReply != nil:
		return a.unanswered(a.lostReply)
	case result.err == nil:
		return nil
	case !result.refused:
		return a.unanswered(MatchContext(a.ctx, result.err))
	case result.demoted:
		return a.pool.demoted(a.ctx, result.err)
	case wasIdleTooLong(result.err):
		return fmt.Errorf("%w: %w", ErrDisconnected, result.err)
	}
	return sqlock.Classify(result.err)
}

func (a *Attempt) unanswered(cause error) error {
	if a.options.ReadOnly {
		return fmt.Errorf("%w: %w", ErrDisconnected, cause)
	}
	a.Doubt = &sqlock.CommitUnknownError{Cause: cause}
	return a.Doubt
}

func (a *Attempt) closeByCommit() commitResult {
	l := a.lease
	l.stopDirectUse()
	stop := l.cutAfter(a.ctx, replyGrace)
	err := a.tx.Commit()
	stop()
	if err == nil {
		l.release()
		return commitResult{}
	}
	// On MySQL a COMMIT that failed may have left the transaction open.
	alive := (a.pool.Dialect == sqlock.PostgreSQL || a.pool.endsTransaction(err)) && l.survived(err)
	result := commitResult{err: err, refused: refusedCommit(err, alive)}
	result.demoted = result.refused && a.suggestsDemotion(err) && l.confirmsDemotion(err)
	switch {
	case result.refused && alive && !result.demoted:
		l.release()
	case l.wasCut():
		l.abandon()
	default:
		// A COMMIT that is still on its way gets its chance.
		l.discard()
		a.pool.endSessionLater(a.ctx, l.address, replyGrace)
	}
	return result
}

// A rollbackResult is what a rollback found out.
type rollbackResult int

const (
	nothingAmiss rollbackResult = iota
	connectionBroken
	onReadOnlyServer
)

func (a *Attempt) rollBack() rollbackResult {
	a.unwatch()
	rollBack := func() rollbackResult {
		a.closing.Do(a.closeByRollback)
		return a.rolledBack
	}
	// The outcome is certain, so the caller waits only briefly, whatever its context.
	brief, cancel := context.WithTimeout(context.Background(), 0)
	defer cancel()
	result, _ := await(brief, a, rollBack)
	return result
}

// await runs COMMIT or ROLLBACK. If the socket cannot be cut, lib/pq and the MySQL driver cannot
// be interrupted in those, so it leaves them behind once ctx has ended and the grace has passed.
func await[T any](ctx context.Context, a *Attempt, closing func() T) (_ T, inTime bool) {
	defer a.interrupt()
	if a.session.Socket != nil || ctx.Done() == nil {
		return closing(), true
	}
	giveUp := make(chan struct{})
	defer afterGrace(ctx, replyGrace, func() { close(giveUp) })()
	return aside(giveUp, closing, nil)
}

func (a *Attempt) closeByRollback() {
	l := a.lease
	defer time.AfterFunc(replyGrace, l.cut).Stop()
	l.stopDirectUse()
	// After ROLLBACK a pooler gives the session, with what is prepared on it, to another client.
	a.mu.Lock()
	statements, busy := a.statements, a.busy
	a.mu.Unlock()
	for i := 0; i < len(statements) && !busy; i++ {
		_ = statements[i].Close()
	}
	broken := a.tx.Rollback() != nil
	a.mu.Lock()
	refusal, changedSettings := a.refusal, a.changedSettings
	a.mu.Unlock()
	switch {
	case refusal != nil && broken:
		a.rolledBack = onReadOnlyServer
		l.abandon()
	case refusal != nil && l.confirmsDemotion(refusal):
		a.rolledBack = onReadOnlyServer
		l.discard()
	case broken:
		a.rolledBack = connectionBroken
		l.abandon()
	case changedSettings > 0:
		l.discard()
	default:
		l.release()
	}
}
