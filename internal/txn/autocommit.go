package txn

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/session"
)

// This file is the door for a repository call that tries to do without a transaction.

// An Autocommit is a pinned connection on which a call may read, and then send one write that commits by itself.
// If that settles nothing, the call goes on in a transaction on the same connection, and so with the same tables.
type Autocommit struct {
	pool *Pool
	ctx  context.Context
	// session is nil once it has been given up, or handed to a transaction.
	session   *session.Visit
	partition string
	// answered is set once the session has replied, and calledBack once users' code has seen what it read.
	answered, calledBack bool
}

// AllowsAutocommit reports whether a write outside a transaction would really commit,
// and would have the same settings as a write inside one. With MasksLostCommits, the server may run it twice.
func (p *Pool) AllowsAutocommit() bool {
	e := p.Engine()
	return !p.IsConfined() && !p.HasBegin() && !p.habits.NeedsTransaction && !e.Unrecognized() && !e.MasksLostCommits
}

// Autocommit pins a connection. The caller must defer Close.
func (p *Pool) Autocommit(ctx context.Context) (*Autocommit, error) {
	partition := p.PartitionOf(ctx)
	s, err := p.sessions.Visit(ctx)
	if err != nil {
		return nil, err
	}
	return &Autocommit{pool: p, ctx: ctx, session: s, partition: partition}, nil
}

// Partition returns the name of the call's partition. known is false if this connection
// may see other tables than the rest of that partition does.
func (a *Autocommit) Partition() (name string, known bool) {
	return a.partition, a.pool.NamesPartitions() || a.pool.KnowsPartitions() && a.session.LastUse() == ""
}

// Close gives up the connection, unless a transaction has it.
func (a *Autocommit) Close() {
	if s := a.session; s != nil {
		a.letGo()
		s.EndStatement(nil)
	}
}

func (a *Autocommit) letGo() {
	a.session.Forget()
	a.session = nil
}

// send runs a statement, and reports whether the connection outlived it.
func (a *Autocommit) send(ctx context.Context, statement backend.Statement) (reply backend.Reply, alive bool, err error) {
	err = backend.ErrPanic
	defer func() {
		a.session.Unwatch()
		if alive = err == nil || a.session.Outlives(err); !alive {
			a.letGo()
		}
		a.answered = alive
	}()
	statement.Reuse = &backend.Reuse{Partition: a.partition, LastUse: a.session.LastUse()}
	reply, err = backend.SendOne(ctx, a.session.Sender(), statement)
	return reply, alive, err
}

// Query runs a statement that writes nothing. After an error, only Begin and Close may follow.
func (a *Autocommit) Query(statement backend.Statement) ([]record.Row, error) {
	reply, err := a.ask(statement)
	return reply.Rows, err
}

func (a *Autocommit) ask(statement backend.Statement) (backend.Reply, error) {
	if err := a.ctx.Err(); err != nil {
		return backend.Reply{}, err
	}
	reply, _, err := a.send(a.session.ForRead(), statement)
	return reply, cmp.Or(err, a.ctx.Err())
}

// Read implements engine.Querier.
func (a *Autocommit) Read(_ context.Context, query string, args []any, limit int) ([]record.Row, error) {
	return a.Query(backend.Statement{Text: query, Args: args, Limit: limit})
}

// Exec implements engine.Querier.
func (a *Autocommit) Exec(_ context.Context, query string, args ...any) (sql.Result, error) {
	reply, err := a.ask(backend.Statement{Text: query, Args: args})
	return reply.Result, err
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
	if err := a.ctx.Err(); err != nil {
		return nil, false, err
	}
	if !a.session.IsLikelyAlive(a.answered) {
		return nil, false, nil
	}
	reply, alive, err := a.send(a.session.ForCommit(), statement)
	count := int64(len(reply.Rows))
	if err == nil && statement.Limit == 0 {
		count, err = reply.Result.RowsAffected()
		err = backend.Answered(err)
	}
	switch {
	case err == nil:
		return reply.Rows, count > 0, nil
	case !provesRefusal(a.pool.Engine(), err, alive):
		return nil, false, &sqlock.CommitUnknownError{Cause: backend.MatchContext(a.ctx, err)}
	case !alive:
		return nil, false, session.MarkIfGone(a.ctx, err)
	}
	return nil, false, nil
}

// Begin is the Route that goes on in a transaction.
func (a *Autocommit) Begin(ctx context.Context, options Options) (*Attempt, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s := a.session
	if s == nil {
		return a.pool.Begin(ctx, options)
	}
	a.letGo()
	tx, err := s.Begin(a.pool.forSession(options))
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
