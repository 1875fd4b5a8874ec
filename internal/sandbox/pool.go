// Package sandbox is a back end for tests. All its connections are one real
// transaction, which is never committed, and each of its transactions is a savepoint in that.
package sandbox

import (
	"context"
	"database/sql"
	"sync"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/value"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/runner"
	"github.com/sqlock/sqlock/internal/txn"
)

// New returns a runner in a sandbox. end undoes all its work, and returns an error if the real transaction was lost.
func New[Tx any](ctx context.Context, from backend.Pool, config runner.Config[Tx]) (_ *runner.Runner, end func() error, _ error) {
	outside, err := runner.New(ctx, from, config)
	if err != nil {
		return nil, nil, err
	}
	// At this level each call sees what others have committed, as a transaction of its own would.
	whole, err := outside.Pool().Begin(ctx, txn.Options{TxOptions: sql.TxOptions{Isolation: sql.LevelReadCommitted}})
	if err != nil {
		return nil, nil, err
	}
	p := &pool{tx: whole.Unguarded(), turn: make(chan struct{}, 1)}
	end = func() error {
		defer whole.Abandon()
		return p.close()
	}
	inside, err := open(ctx, p, outside.Pool(), config)
	if err != nil {
		whole.Abandon()
		return nil, nil, err
	}
	return inside, end, nil
}

func open[Tx any](ctx context.Context, p *pool, outside *txn.Pool, config runner.Config[Tx]) (_ *runner.Runner, err error) {
	if p.sql, err = outside.Engine().SandboxIn(ctx, backend.Querier{Sender: p.tx}); err != nil {
		return nil, err
	}
	if p.violations, err = p.countViolations(); err != nil {
		return nil, err
	}
	p.habits.SeesContext = outside.Backend().Habits().SeesContext
	var from backend.Pool = p
	if types, ok := outside.Backend().(value.NativeTypes); ok {
		from = nativePool{p, types}
	}
	inside, err := runner.New(ctx, from, config)
	if err != nil {
		return nil, err
	}
	inside.Pool().Confine(outside)
	return inside, nil
}

// A pool has one connection, for which calls take turns.
type pool struct {
	tx     backend.Sender
	sql    engine.Sandbox
	habits backend.Habits
	turn   chan struct{}
	// violations is how many there were before the test.
	violations int

	mu sync.Mutex
	// unusable is set once the real transaction is lost, or the test has ended.
	unusable error
}

type nativePool struct {
	*pool
	value.NativeTypes
}

func (p *pool) Key() any                  { return p }
func (p *pool) Stats() backend.Stats      { return backend.Stats{Open: 1, Max: 1} }
func (p *pool) CloseIdle(context.Context) {}
func (p *pool) Adapt(backend.Settings)    {}
func (p *pool) Habits() backend.Habits    { return p.habits }

// maxWait bounds the wait for the connection. A call that waits this long is almost surely waiting for its own caller.
const maxWait = 30 * time.Second

func refusal(reason string) error { return &backend.OwnFault{Reason: reason, NotApplied: true} }

var (
	errDetached = refusal("a RolledBack runner has only one connection, so it cannot run a call with retry.Detach inside a transaction")
	errWaited   = refusal("a RolledBack runner has only one connection, and that is still busy; inside a callback use the callback's context, and close rows before the next call")
	errEnded    = refusal("the test of this RolledBack runner has ended")
)

// Pin implements backend.Pool.
func (p *pool) Pin(ctx context.Context) (backend.Conn, error) {
	if txn.HidesOpenScope(ctx, p.Key()) {
		return nil, errDetached
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case p.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(maxWait):
		return nil, errWaited
	}
	// With no socket and no address, nothing will try to end the real session.
	c := &conn{Sender: p.tx, pool: p, link: backend.Link{Described: true, ChecksItself: true}, open: true}
	if err := p.mustRun("SAVEPOINT " + savepoint); err != nil {
		<-p.turn
		return nil, err
	}
	return c, nil
}

// run runs a statement in the real transaction. It takes no context, since drivers give
// up the connection of a statement that is cancelled.
func (p *pool) run(statement string) error {
	_, err := backend.Querier{Sender: p.tx}.Exec(context.Background(), statement)
	return err
}

func (p *pool) countViolations() (n int, _ error) {
	if p.sql.Violations == "" {
		return 0, nil
	}
	rows, err := backend.Querier{Sender: p.tx}.Read(context.Background(), p.sql.Violations, nil, 1)
	if err == nil {
		err = rows[0].Scan(&n)
	}
	return n, err
}

// checkForeignKeys stands in for the check that a COMMIT makes of deferred ones, on an engine that cannot be told to make it sooner.
func (p *pool) checkForeignKeys() error {
	n, err := p.countViolations()
	if err == nil && n > p.violations {
		err = &sqlock.ForeignKeyError{}
	}
	if err != nil {
		return &backend.OwnFault{Reason: "nothing was stored", Cause: err, NotApplied: true}
	}
	return nil
}

// mustRun is run for a statement that can fail only if the real transaction is gone.
func (p *pool) mustRun(statement string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.unusable != nil {
		return p.unusable
	}
	if err := p.run(statement); err != nil {
		// The cause is only text, so that nothing takes it for a reason to retry.
		p.unusable = &backend.OwnFault{Reason: "the transaction of this RolledBack runner is lost, as after a cancelled statement, " +
			"a deadlock or an implicit commit: " + err.Error()}
	}
	return p.unusable
}

// close refuses all later calls. If the real transaction was lost, it returns that error.
func (p *pool) close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	lost := p.unusable
	p.unusable = errEnded
	return lost
}
