package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/session"
)

// An Autocommit is a pinned connection on which a repository call may read, and then send one write that commits by itself.
// If that settles nothing, the call goes on in a transaction on the same connection, and so with the same tables.
type Autocommit struct {
	Statements
	pool    *Pool
	ctx     context.Context
	session session.Visit
	cached  backend.Reuse
	// onlyReads is set for a Lookup.
	onlyReads bool
	// running is the context of the statement that is under way.
	running context.Context
	// gone is set once the session has been given up, or handed to a transaction. spent is set once the write has been admitted.
	gone, spent bool
	// answered is set once the session has replied, and calledBack once users' code has seen what it read.
	answered, calledBack bool
}

var errNeedsTransaction = errors.New("sqlock: the statement changed nothing, and needs a transaction")

// AllowsAutocommit reports whether a write outside a transaction would really commit,
// and would have the same settings as a write inside one. With MasksLostCommits, the server may run it twice.
func (p *Pool) AllowsAutocommit() bool {
	e := p.Engine()
	return !p.IsConfined() && !p.HasBegin() && !p.habits.NeedsTransaction && !e.Unrecognized() && !e.MasksLostCommits
}

// Autocommit pins a connection. The caller must defer Close.
func (p *Pool) Autocommit(ctx context.Context) (*Autocommit, error) {
	a := &Autocommit{pool: p, ctx: ctx, cached: backend.Reuse{Partition: p.PartitionOf(ctx)}}
	if err := p.sessions.Visit(ctx, &a.session); err != nil {
		return nil, err
	}
	a.Statements, a.cached.LastUse = Statements{a}, a.session.LastUse()
	return a, nil
}

// Partition returns the name of the call's partition. known is false if this connection
// may see other tables than the rest of that partition does.
func (a *Autocommit) Partition() (name string, known bool) {
	return a.cached.Partition, a.pool.NamesPartitions() || a.pool.KnowsPartitions() && a.session.LastUse() == ""
}

// Close gives up the connection, unless a transaction has it.
func (a *Autocommit) Close() {
	if !a.gone {
		a.letGo()
		a.session.EndStatement(nil)
	}
}

func (a *Autocommit) letGo() {
	a.session.Forget()
	a.gone = true
}

// start admits reads, and then at most one write.
func (a *Autocommit) start(_ context.Context, r request) (ownCall, error) {
	switch {
	case a.ctx.Err() != nil:
		return nil, a.ctx.Err()
	case a.gone || a.spent || len(r.flight) != 1:
		return nil, errNeedsTransaction
	case !r.flight[0].Changes:
		a.running = a.session.ForRead(!a.onlyReads)
	case a.onlyReads || !a.pool.AllowsAutocommit() || Fenced(a.ctx) || !a.session.IsLikelyAlive(a.answered):
		return nil, errNeedsTransaction
	default:
		a.running, a.spent = a.session.ForCommit(), true
	}
	return autocommitCall{a}, nil
}

type autocommitCall struct{ *Autocommit }

func (c autocommitCall) Context() context.Context { return c.running }
func (c autocommitCall) Sender() backend.Sender   { return c.session.Sender() }
func (c autocommitCall) reuse() *backend.Reuse    { return &c.cached }
func (autocommitCall) InTransaction() bool        { return false }
func (autocommitCall) NoteAnswered()              {}
func (autocommitCall) KeepOpen(func())            {}

// Finish gives the write ErrCommitUnknown, unless there is proof that it was not applied.
func (c autocommitCall) Finish(err error) error {
	c.session.Unwatch()
	if !c.spent {
		err = c.session.Outcome(err)
	}
	alive := err == nil || c.session.Outlives(err)
	if c.answered = alive; !alive {
		c.letGo()
	}
	switch {
	case !c.spent:
		return cmp.Or(err, c.ctx.Err())
	case err == nil:
		return nil
	case !provesRefusal(c.pool.Engine(), err, alive):
		return &sqlock.CommitUnknownError{Cause: backend.MatchContext(c.ctx, err)}
	case !alive:
		return session.MarkIfGone(c.ctx, err)
	}
	return errNeedsTransaction
}

// CallBack runs users' code. That may block, so the connection goes back to the pool if the context ends meanwhile.
func (a *Autocommit) CallBack(callback func() error) (err error) {
	a.calledBack = true
	a.session.ReleaseIfCancelled()
	defer func() {
		if !a.session.Unwatch() {
			a.letGo()
		}
		if a.ctx.Err() == nil {
			return
		}
		if err == nil || errors.Is(err, backend.ErrTaken) {
			err = a.ctx.Err()
		}
		err = backend.MatchContext(a.ctx, err)
	}()
	return callback()
}

// Write sends a statement that commits by itself, at most once. If it is certain that the statement
// changed nothing, applied is false and there is no error: a transaction can then find out why.
// Any error but ErrCommitUnknown also means that nothing was changed.
func (a *Autocommit) Write(statement backend.Statement) (rows []record.Row, applied bool, _ error) {
	reply, err := a.Send(a.ctx, statement, nil)
	switch {
	case errors.Is(err, errNeedsTransaction):
		return nil, false, nil
	case err != nil || statement.Limit > 0:
		return reply.Rows, len(reply.Rows) > 0, err
	}
	count, err := reply.Result.RowsAffected()
	if err != nil {
		return nil, false, &sqlock.CommitUnknownError{Cause: err}
	}
	return nil, count > 0, nil
}

// Begin is the Route that goes on in a transaction.
func (a *Autocommit) Begin(ctx context.Context, options Options) (*Attempt, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if a.gone {
		return a.pool.Begin(ctx, options)
	}
	a.letGo()
	tx, err := a.session.Begin(a.pool.forSession(options))
	switch {
	case err == nil:
		attempt, err := a.pool.watched(ctx, tx, options)
		if err != nil {
			return nil, err
		}
		attempt.notes.calledBack.Store(a.calledBack)
		return attempt, nil
	case errors.Is(err, session.ErrDisconnected) && !a.calledBack: // It died in the pool, and any other will do.
		return a.pool.Begin(ctx, options)
	}
	return nil, err
}

// Deliver calls makeResult to build the result of a write that has committed by itself. If that fails or
// panics, the error is ErrCommitUnknown: the call can report neither success nor that nothing was applied.
func Deliver(makeResult func() error) (err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("panic: %v", panicked)
		}
		if err != nil {
			err = &sqlock.CommitUnknownError{Cause: fmt.Errorf("the write was made, but its row could not be returned: %w", err)}
		}
	}()
	return makeResult()
}
