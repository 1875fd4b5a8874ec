package txn

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/sqltext"
	"github.com/sqlock/sqlock/internal/stripes"
)

// This file admits the statements of a transaction.

var errWouldCommit = errors.New("sqlock: on MySQL and MariaDB this statement would commit the transaction, as DDL does, so it was not sent; " +
	"run it on the pool itself, outside the transaction")

var errStandsAlone = errors.New("sqlock: on SQLite this statement would fail, do nothing or, as DROP TABLE does with foreign keys on, " +
	"delete other tables' rows, so it was not sent; run it on the pool itself, outside the transaction")

// A call is a statement that the guard has admitted to a transaction. Until it
// is finished it has the connection to itself, for its own follow-up questions too.
type call struct {
	scope   *Scope
	request request
	// given is the caller's context. ctx also ends with the attempt's.
	given, ctx context.Context
	release    func()
	// watched is set if a savepoint will show whether the statement ended the transaction.
	watched bool
}

// Start implements backend.Guard.
func (s *Scope) Start(ctx context.Context, flight ...backend.Statement) (backend.Call, error) {
	s.attempt.notes.ranOthers.Store(true)
	return s.start(ctx, request{flight: flight, author: backend.User})
}

func (s *Scope) start(ctx context.Context, r request) (ownCall, error) {
	a := s.attempt
	s, err := a.guard.beginStatement(s, a.pool.ScopeIn(ctx))
	if err != nil {
		a.closeAdoptedIfLost()
		return nil, err
	}
	// Of a repository's statements, it matters only what they do to an InnoDB transaction.
	if r.author == backend.User || r.author == backend.Repository && a.pool.Engine().WritesMayLast {
		r = r.read(a.pool.Engine())
	}
	if err := a.pool.refuseEnding(r); err != nil {
		a.guard.endStatement(s, err, wholeAttempt)
		a.closeAdoptedIfLost()
		return nil, err
	}
	c := &call{scope: s, request: r, given: ctx}
	c.ctx, c.release = a.statementContext(ctx)
	if err := c.admitUnderLeases(); err != nil {
		return nil, c.Finish(err)
	}
	if a.tx.Adopted() {
		a.tx.PrepareToCancel(c.ctx, c.querier())
	}
	if err := c.keepViewBefore(); err != nil {
		return nil, c.Finish(err)
	}
	a.noteWrite(r)
	if r.effects.Any(sqltext.MayEnd) {
		_, err := c.querier().Exec(c.ctx, "SAVEPOINT sqlock_watch")
		c.watched = err == nil // If that failed, so will the statement.
	}
	return c, nil
}

// refuseEnding returns an error for a statement that would end the transaction that it runs in.
func (p *Pool) refuseEnding(r request) error {
	switch {
	case r.effects.Any(sqltext.EndsByHand):
		return errManaged
	case r.effects.Any(sqltext.CommitsUnasked) && p.IsConfined():
		return errEscapes
	case r.effects.Any(sqltext.CommitsUnasked):
		return errWouldCommit
	case r.effects.Any(sqltext.StandsAlone):
		return errStandsAlone
	}
	return nil
}

// tidy sends statements that undo something that s did. They run even if s has failed.
// Their error does not fail s, so the caller must handle it.
func (s *Scope) tidy(flight ...backend.Statement) error {
	a := s.attempt
	if !a.guard.beginTidying() {
		return backend.MatchContext(a.ctx, errOverlap)
	}
	defer a.guard.endStatement(s, nil, itsDo)
	_, err := a.tx.Sender().Send(a.ctx, flight...)
	return backend.MatchContext(a.ctx, err)
}

// statementContext returns the context for a statement that was given ctx. It ends with the
// attempt's too, and a connection that stays silent after that is cut.
func (a *Attempt) statementContext(ctx context.Context) (_ context.Context, release func()) {
	if a.ctx.Done() == ctx.Done() {
		return ctx, func() {} // The attempt's own watch covers it.
	}
	stopCut := a.tx.CutAfter(ctx)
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

func (c *call) Context() context.Context { return c.ctx }
func (c *call) Sender() backend.Sender   { return c.scope.attempt.tx.Sender() }
func (c *call) InTransaction() bool      { return true }
func (c *call) NoteAnswered()            {}
func (c *call) KeepOpen(abandon func())  { c.scope.attempt.guard.keepOpen(abandon) }
func (c *call) querier() engine.Querier  { return c.scope.attempt.querier() }

// reuse says how the statement may be cached, or returns nil if it may not be. Only sqlock's own statements are cached, and
// only in a transaction that can be retried if a prepared statement is out of date. A caller's transaction cannot be retried.
func (c *call) reuse() *backend.Reuse {
	a := c.scope.attempt
	if c.scope.kind != oneCall || a.tx.Adopted() {
		return nil
	}
	return &backend.Reuse{Partition: a.partition(), LastUse: a.tx.LastUse(), Fresh: a.options.Uncached}
}

// Finish implements backend.Call.
func (c *call) Finish(err error) error {
	a := c.scope.attempt
	if err == nil && c.request.author == backend.User {
		err = c.afterUsersStatement()
	}
	err = c.keepViewAfter(err)
	if err != nil {
		err = BlameLease(c.given, backend.MatchContext(a.ctx, backend.MatchContext(c.given, a.tx.ExplainLoss(err))))
	}
	if a.tx.Adopted() && engine.Has(err, engine.UnknownPrepared|engine.DuplicatePrepared) && a.pool.sessions.SharesSessions() {
		err = fmt.Errorf("%w; a transaction given to Join keeps its driver's mode, so behind this pooler set default_query_exec_mode=cache_describe", err)
	}
	c.release()
	switch {
	case errors.Is(err, backend.ErrPanic), err != nil && a.tx.HasRolledBack():
		a.Lose(err)
	case errors.Is(err, backend.ErrEnded):
		err = &sqlock.CommitUnknownError{Cause: err}
		a.Lose(err)
	case c.watched && !a.losesTransaction(err) && c.committedUnasked():
		err = Outcome(err, &sqlock.CommitUnknownError{Cause: backend.ErrEnded})
		a.Lose(err)
	case engine.FromServer(err) && a.losesTransaction(err) && a.warnsOfLastingWrites(a.ctx):
		err = lasted(err)
		a.Lose(err)
	case err != nil && c.given.Err() != nil && a.ctx.Err() == nil:
		c.closeIfDropped(err)
	}
	a.guard.endStatement(c.scope, err, a.reachOf(err))
	a.closeAdoptedIfLost()
	return err
}

// afterUsersStatement checks that the statement has left the transaction open, and keeps up with the settings that it changed.
func (c *call) afterUsersStatement() error {
	a, effects := c.scope.attempt, c.request.effects
	if effects.Any(sqltext.ChoosesTables) {
		a.notes.switched.Store(true)
	}
	if effects.Any(sqltext.LocksExclusively) && a.pool.Engine().Certifies {
		if err := a.watchStripes(c.ctx, c.querier(), stripes.All()); err != nil {
			return err
		}
	}
	if a.tx.Adopted() {
		return nil
	}
	a.tx.Note(c.request.flight, effects)
	if a.tx.Status() == backend.Idle {
		return backend.ErrEnded
	}
	if effects.Any(sqltext.ChangesTimeLimit) {
		limit, err := engine.AskTimeLimit(c.ctx, c.querier())
		if err != nil {
			return err
		}
		a.tx.SetTimeLimit(limit)
	}
	return nil
}

// committedUnasked reports whether the statement ended the transaction, which shows as
// the loss of the savepoint made before it.
func (c *call) committedUnasked() bool {
	_, err := c.querier().Exec(c.scope.attempt.ctx, "RELEASE SAVEPOINT sqlock_watch")
	return engine.Has(err, engine.MissingSavepoint)
}

// closeIfDropped ends the attempt if the driver has dropped the connection because a statement's own
// context ended. It has to check, since the MySQL driver does that only if the statement had been sent.
func (c *call) closeIfDropped(cause error) {
	a := c.scope.attempt
	if !a.tx.MayBeDropped() {
		return
	}
	// After a caller's own rollback, the session may be serving someone else.
	_, err := c.querier().Exec(a.ctx, a.pool.Engine().Sessions.Nothing)
	if err == nil || errors.Is(err, sql.ErrTxDone) {
		return
	}
	a.Lose(cause)
	if a.tx.Adopted() {
		a.tx.AbandonAdopted()
	} else {
		a.rollBack()
	}
}

// reachOf says how much a statement's error takes with it.
func (a *Attempt) reachOf(err error) reach {
	switch {
	case err == nil:
		return itsDo
	case a.tx.SuggestsDemotion(err):
		return wrongServer
	case a.losesTransaction(err):
		return wholeAttempt
	}
	return itsDo
}

func (a *Attempt) losesTransaction(err error) bool {
	return errors.Is(sqlock.Classify(err), sqlock.ErrConflict) || a.pool.Engine().LosesTransaction(err)
}
