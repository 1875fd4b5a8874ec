package txn

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/session"
	"github.com/sqlock/sqlock/internal/snapshot"
	"github.com/sqlock/sqlock/internal/stripes"
)

// Options are those of one attempt.
type Options struct {
	sql.TxOptions
	// LockTimeout bounds the wait to begin, on an engine with OneWriter.
	LockTimeout time.Duration
	// Private is set if only one repository call runs in the attempt, and none of the caller's statements.
	Private bool
	// Uncached has the attempt prepare its statements anew.
	Uncached bool
	// Earlier is the attempt before this one, of the same Do.
	Earlier *Attempt
	// Later is how many attempts may follow. Restarts is how many earlier ones ended with a snapshot.Restart.
	Later, Restarts int
	// OneStatement is set if the attempt encloses a statement that was sent outside any transaction.
	OneStatement bool
}

// An Attempt is one transaction.
type Attempt struct {
	pool    *Pool
	ctx     context.Context
	options Options
	tx      *session.Tx
	root    *Scope
	guard   guard
	notes   notes
	ending  ending

	view        snapshot.View
	certificate stripes.Certificate
}

// ending is the state of an attempt's commit or rollback, as the attempt's own goroutine keeps it.
type ending struct {
	// begun is set once the commit or the rollback is under way, so that Abandon has nothing to roll back after a panic.
	begun bool
	// rollback makes the rollback run once. A second caller waits for the first, and gets the same finding.
	rollback sync.Once
	finding  session.Finding
	// lostReply, if set, stands in for the reply to COMMIT.
	lostReply error
	// doubt is set if COMMIT was sent and not answered.
	doubt *sqlock.CommitUnknownError
}

// A Route begins a transaction, on a server of its choice.
type Route func(ctx context.Context, options Options) (*Attempt, error)

func newAttempt(ctx context.Context, pool *Pool, tx *session.Tx, options Options, k kind) *Attempt {
	a := &Attempt{pool: pool, ctx: ctx, options: options, tx: tx}
	a.root = newScope(a, nil, k)
	a.guard.current = a.root
	a.view.Terms = snapshot.Terms{
		Engine: pool.Engine(), Host: host{a.root}, Answers: &pool.answers, Adopted: tx.Adopted(), Isolation: options.Isolation,
		Private: options.Private, OneStatement: options.OneStatement, Later: options.Later, Restarts: options.Restarts,
	}
	a.notes.switched.Store(tx.LastUse() != "")
	if !options.ReadOnly {
		a.notes.meet(LeasesIn(ctx)...)
	}
	return a
}

// Begin is the Route to the pool's own server. The caller must defer Abandon, and then call Finish.
func (p *Pool) Begin(ctx context.Context, options Options) (*Attempt, error) {
	if !options.ReadOnly {
		// This may need a connection, so it comes before the transaction has one.
		if _, err := p.covering(ctx, LeasesIn(ctx)); err != nil {
			return nil, err
		}
	}
	tx, err := p.sessions.Begin(ctx, p.forSession(options))
	if err != nil {
		return nil, err
	}
	return p.watched(ctx, tx, options)
}

func (p *Pool) forSession(options Options) session.Options {
	terms := backend.Terms{TxOptions: options.TxOptions, LockTimeout: options.LockTimeout, OneStatement: options.OneStatement}
	return session.Options{Terms: terms, OnlyOwn: options.Private && !p.HasBegin()}
}

// Postpone holds a statement back, to be sent with BEGIN and the attempt's first
// statement, and reports whether it could. Call it right after Begin.
func (a *Attempt) Postpone(query string, args ...any) bool {
	late, ok := a.tx.Sender().(backend.Postponer)
	return ok && late.Postpone(backend.Statement{Text: query, Args: args})
}

// watched returns an attempt that rolls back as soon as ctx ends.
func (p *Pool) watched(ctx context.Context, tx *session.Tx, options Options) (*Attempt, error) {
	a := newAttempt(ctx, p, tx, options, whole)
	if ctx.Done() != nil {
		// The callback may be blocked on something else, with rows locked.
		tx.Watch(func() {
			a.Lose(ctx.Err())
			a.rollBack()
		})
	}
	if err := a.Admit(placeWitness); err != nil {
		return nil, err
	}
	return a, nil
}

// Run makes one attempt, which commits if fn succeeds.
func (p *Pool) Run(ctx context.Context, options sql.TxOptions, fn Func) error {
	a, err := p.Begin(ctx, Options{TxOptions: options})
	if err != nil {
		return BlameLease(ctx, err)
	}
	defer a.Abandon()
	return a.Finish(fn(a.root.Context(ctx), a.root))
}

// Root returns the scope of the whole transaction.
func (a *Attempt) Root() *Scope { return a.root }

// Context returns the context that the attempt began with, carrying its root.
func (a *Attempt) Context() context.Context { return a.root.Context(a.ctx) }

// Options returns the options that the attempt began with.
func (a *Attempt) Options() Options { return a.options }

// Unguarded returns the back end's transaction, for the parts of a driver's API that cannot be guarded.
func (a *Attempt) Unguarded() backend.Sender { return a.tx.Sender() }

// Admit calls check before anything else runs in the attempt. If check fails, Admit ends the attempt.
func (a *Attempt) Admit(check Func) error {
	if err := check(a.ctx, a.root); err != nil {
		return a.Finish(err)
	}
	return nil
}

// Finish takes what the callback returned. It commits if nothing failed, and gives up the connection.
func (a *Attempt) Finish(err error) error {
	if err = a.finish(err); err == nil {
		return nil
	}
	return a.blameLeases(a.ctx, a.admitLasting(err))
}

func (a *Attempt) finish(err error) error {
	if err == nil {
		err = a.runLast()
	}
	err = a.root.end(err)
	err = Outcome(err, sqlock.Classify(a.checkLastWrites()))
	if err == nil {
		err = a.Fence(a.ctx)
	}
	if err == nil && a.pool.Engine().Certifies {
		err = a.certificate.Certify(a.ctx, a.pool.Engine(), Statements{fenceDoor{a}})
	}
	if err == nil {
		err = a.askWitness()
	}
	a.ending.begun = true
	inTime := a.tx.Unwatch() && a.ctx.Err() == nil
	if err == nil && inTime && a.guard.beginEnding(commitBegins) {
		return a.commit()
	}
	failure := a.guard.failure(a.root)
	finding := a.rollBack()
	switch {
	case !inTime && (err == nil || errors.Is(err, backend.ErrTaken)):
		return a.ctx.Err()
	case err == nil:
		return failure
	case finding == session.OnReadOnlyServer:
		err = a.pool.sessions.Demoted(a.ctx, err)
	case finding == session.ConnectionBroken && a.ctx.Err() == nil && blamesConnection(failure):
		return fmt.Errorf("%w: %w", session.ErrDisconnected, err)
	}
	return backend.MatchContext(a.ctx, err)
}

func (a *Attempt) commit() error {
	outcome, err := a.tx.Commit()
	if outcome == session.Done && a.ending.lostReply != nil {
		outcome, err = session.Unknown, a.ending.lostReply
	}
	switch {
	case outcome != session.Unknown:
		return err
	case a.options.ReadOnly: // It does not matter whether it committed.
		return fmt.Errorf("%w: %w", session.ErrDisconnected, err)
	}
	a.ending.doubt = &sqlock.CommitUnknownError{Cause: err}
	return a.ending.doubt
}

// Doubt returns the error of a COMMIT that was sent and not answered, or else nil.
func (a *Attempt) Doubt() *sqlock.CommitUnknownError { return a.ending.doubt }

// HideCommitReply has a COMMIT that succeeds count as unanswered.
func (a *Attempt) HideCommitReply(cause error) { a.ending.lostReply = cause }

// rollBack rolls the transaction back. It may be called more than once, and from any goroutine.
func (a *Attempt) rollBack() session.Finding {
	a.ending.rollback.Do(func() {
		if a.guard.beginEnding(rollbackBegins) {
			a.ending.finding = a.tx.Rollback(session.Leftovers{
				Refusal:  a.guard.glance().refusal,
				OnlyOwn:  !a.notes.ranOthers.Load(),
				Settings: a.notes.changedSettings.Load() > 0,
				MayLast:  a.notes.writes.Load() > 0,
			})
		}
	})
	return a.ending.finding
}

// Abandon rolls back after a panic or a runtime.Goexit, and does nothing after Finish. It waits only briefly for the rollback:
// a panic inside the driver can leave one of the driver's locks held for ever, and waiting on that would hide the panic.
func (a *Attempt) Abandon() {
	if a.ending.begun {
		return
	}
	a.ending.begun = true
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = a.root.end(backend.ErrPanic)
		a.tx.Unwatch()
		a.rollBack()
	}()
	if !backend.WaitFor(done, backend.ReplyGrace) {
		a.tx.Cut() // The server then rolls back by itself.
	}
}

// Lose fails the whole attempt, unless it has failed already.
func (a *Attempt) Lose(cause error) { a.guard.fail(a.root, cause, wholeAttempt) }

// Lost reports whether the whole attempt has failed.
func (a *Attempt) Lost() bool { return a.guard.glance().cause != nil }

// blamesConnection reports whether a statement's failure is the connection's, given that
// the rollback after it failed too. Only then may another attempt do better.
func blamesConnection(cause error) bool {
	if cause == nil || errors.As(cause, new(*backend.OwnFault)) {
		return false
	}
	for _, other := range []error{errOverlap, errSavepointOpen, errManaged, backend.ErrEnded, backend.ErrPanic, context.Canceled, context.DeadlineExceeded} {
		if errors.Is(cause, other) {
			return false
		}
	}
	return !engine.FromServer(cause) || backend.IsNetworkError(cause)
}
