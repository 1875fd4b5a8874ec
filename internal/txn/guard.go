package txn

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/relay"
	"github.com/sqlock/sqlock/internal/servererr"
)

var errOverlap = errors.New("sqlock: overlapping use of one transaction: it serves one call at a time, " +
	"so do not share it between goroutines, close rows before the next statement, and use an inner Do's own context inside it")

// start admits one statement, whose outcome the call then records.
func (s *Scope) start(ctx context.Context, query string) (*call, error) {
	a := s.attempt
	a.mu.Lock()
	s = s.innermost(ctx)
	err := s.admit()
	if err == nil && a.lease != nil && !a.options.ReadOnly && endsByHand(query, a.pool.Dialect) {
		err = errManaged
		a.lose(err)
	}
	a.busy = a.busy || err == nil
	a.mu.Unlock()
	if err != nil {
		a.closeAdoptedIfLost()
		return nil, err
	}

	statementCtx, release := a.bound(ctx)
	a.describeAdopted(statementCtx)
	endedTransaction := a.watchForImplicitCommit(statementCtx, query)
	c := &call{ctx: statementCtx, pool: a.pool, on: a.tx, galera: a.pool.galera, opened: a.opened}
	if s.runsOwnStatements() {
		c.own, c.uncached = a.lease, a.Uncached
	}
	c.end = func(err error) error {
		if err == nil {
			err = a.note(statementCtx, query)
		}
		if err != nil {
			err = s.explain(ctx, c, query, err)
		}
		release()
		switch {
		case errors.Is(err, errPanic):
			a.Lose(err)
		case endedTransaction != nil && !a.pool.endsTransaction(err) && endedTransaction():
			err = outcome(err, errEndedByStatement)
			a.Lose(err)
		case err != nil && ctx.Err() != nil && a.ctx.Err() == nil:
			a.closeIfDropped(err)
		}
		a.mu.Lock()
		a.busy, a.cursor = false, nil
		if err != nil {
			s.record(err)
		}
		a.mu.Unlock()
		a.closeAdoptedIfLost()
		return err
	}
	return c, nil
}

// explain adds to a statement's error what is known of its cause.
func (s *Scope) explain(ctx context.Context, c *call, query string, err error) error {
	a := s.attempt
	if a.ctx.Err() == nil {
		err = c.blameCache(err, query)
	}
	err = a.explainLoss(err, query, c.args)
	return MatchContext(a.ctx, MatchContext(ctx, err))
}

// runsOwnStatements reports whether s runs sqlock's own statements, in a transaction that
// can be retried if a prepared one is out of date. A caller's transaction cannot.
func (s *Scope) runsOwnStatements() bool {
	return s.parent != nil && !s.savepoint && s.attempt.lease != nil
}

// note keeps up with a statement that changed the session's settings.
func (a *Attempt) note(ctx context.Context, query string) error {
	if !startsWith(query, "USE", "SET") && !strings.Contains(query, "set_config") {
		return nil
	}
	if startsWith(query, "USE") || containsAny(query, "search_path", "schema", "role") {
		a.switched.Store(true)
	}
	if a.lease == nil {
		return nil
	}
	a.lease.noteIfHeld(query)
	if a.pool.Dialect != sqlock.PostgreSQL || !containsAny(query, "transaction_timeout") {
		return nil
	}
	var limit float64
	err := a.tx.QueryRowContext(ctx, "SELECT "+timeLimitSQL).Scan(&limit)
	a.timeLimit = seconds(limit)
	return err
}

// innermost returns s, or the open scope inside s that ctx carries: the Tx of an
// outer Do may be used with the context of an inner one.
func (s *Scope) innermost(ctx context.Context) *Scope {
	if other := From(ctx, s.attempt.pool.key); other != nil && !s.ended &&
		other.attempt == s.attempt && other.depth > s.depth && !other.ended {
		return other
	}
	return s
}

func (s *Scope) admit() error {
	a := s.attempt
	if s.ended {
		return sql.ErrTxDone
	}
	// A write made from outside the current scope would vanish with its savepoint.
	if a.lost == nil && (a.busy || a.current != s) {
		a.lose(errOverlap)
		return errOverlap
	}
	if cause := s.cause(); cause != nil {
		return fmt.Errorf("sqlock: not run, because the transaction has failed: %w", cause)
	}
	return nil
}

// owner returns the Do that a failure in s fails.
func (s *Scope) owner() *Scope {
	for !s.savepoint && s.parent != nil {
		s = s.parent
	}
	return s
}

// cause returns the first failure that stands against s, if any.
func (s *Scope) cause() error {
	if failed := s.owner().failed; failed != nil {
		return failed
	}
	return s.attempt.lost
}

// record notes a statement's failure.
func (s *Scope) record(err error) {
	a := s.attempt
	if a.refusal == nil && a.suggestsDemotion(err) {
		a.refusal = err
	}
	if a.refusal != nil || a.pool.endsTransaction(err) {
		a.lose(err)
	}
	// What follows an ordinary error in a caller's own transaction is up to the caller.
	if owner := s.owner(); s.cause() == nil && !owner.adopted() {
		owner.failed = err
	}
}

// Failed reports whether s can run no more statements.
func (s *Scope) Failed() bool { return s.firstFailure() != nil }

// Note counts err as a statement of s that failed.
func (s *Scope) Note(err error) {
	s.attempt.mu.Lock()
	defer s.attempt.mu.Unlock()
	s.record(err)
}

// Fail makes sure that what s has written does not commit.
func (s *Scope) Fail(err error) {
	a := s.attempt
	a.mu.Lock()
	defer a.mu.Unlock()
	if s.record(err); s.cause() == nil {
		a.lose(err)
	}
}

// endsTransaction reports whether err is known to take more than its statement
// with it. Other losses show when the savepoint or the transaction is closed.
func (p *Pool) endsTransaction(err error) bool {
	return errors.Is(sqlock.Classify(err), sqlock.ErrConflict) || p.timeoutRollsBack && servererr.Has(err, "1205")
}

// bound returns the context for a statement that was given ctx. It ends with the
// attempt's too, and a connection that stays silent after that is cut.
func (a *Attempt) bound(ctx context.Context) (_ context.Context, release func()) {
	if a.ctx.Done() == ctx.Done() {
		return ctx, func() {} // The attempt's own watch covers it.
	}
	stopCut := func() {}
	if a.lease != nil {
		stopCut = a.lease.cutAfter(ctx, cancelGrace)
	}
	if a.ctx.Done() == nil {
		return ctx, stopCut
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(a.ctx, cancel)
	return ctx, func() {
		stopCut()
		stop()
		cancel()
	}
}

func (a *Attempt) opened(cursor *relay.Cursor) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.cursor = cursor
}
