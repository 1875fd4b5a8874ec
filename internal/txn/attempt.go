package txn

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/relay"
)

// ErrDisconnected marks an attempt that lost its connection, or got none, before
// anything could commit.
var ErrDisconnected = errors.New("sqlock: no connection to the server")

// Options are those that a transaction begins with.
type Options = sql.TxOptions

// An Attempt is one transaction.
type Attempt struct {
	pool    *Pool
	ctx     context.Context
	tx      *sql.Tx
	options Options
	// lease is nil for a transaction that the caller owns.
	lease   *lease
	session *session
	began   time.Time
	// maxPacket and timeLimit are the session's.
	maxPacket int
	timeLimit time.Duration
	// Uncached, if set before the attempt is run, has it send every statement as text.
	Uncached bool
	// Private is set if only one repository call runs in the attempt, and none of the caller's statements.
	Private bool
	// CalledBack is set once a Private attempt has run a callback of the caller's.
	CalledBack bool
	// switched is set if a statement has chosen another schema, database or role.
	switched atomic.Bool
	// interrupt cancels the context that the driver holds for the transaction, if its socket cannot be cut.
	interrupt context.CancelFunc
	// unwatch stops the rollback that follows the end of ctx, and reports whether it was in time.
	unwatch func() bool
	closing sync.Once
	// rolledBack is set under closing.
	rolledBack rollbackResult
	// Doubt is set if COMMIT was sent and not answered.
	Doubt *sqlock.CommitUnknownError
	// lostReply, if set, stands in for the reply to COMMIT.
	lostReply error
	// contention is the observe.Outcome that was last reported as such.
	contention atomic.Value

	mu      sync.Mutex
	current *Scope
	// busy is set while a statement runs or its rows, which are in cursor, are open.
	busy   bool
	cursor *relay.Cursor
	// lost is why nothing of this attempt may commit.
	lost error
	// refusal is the first error that suggests that the server is not the primary.
	refusal error
	// changedSettings counts the session settings that are yet to be restored.
	changedSettings int
	stale           []StaleRow
	// statements are those that the user prepared.
	statements []*sql.Stmt
	// last has what is to run just before COMMIT.
	last map[any]Func
}

// A Route begins a transaction, on a server of its choice.
type Route func(ctx context.Context, options Options) (*Attempt, error)

// Run makes one attempt. The attempt is nil if it did not begin.
func (p *Pool) Run(ctx context.Context, options Options, fn Func) (*Attempt, error) {
	a, err := p.Begin(ctx, options)
	if err != nil {
		return nil, err
	}
	return a, a.Run(fn)
}

// Begin is the Route to the pool's own server. The attempt must then be run.
func (p *Pool) Begin(ctx context.Context, options Options) (*Attempt, error) {
	a, err := p.begin(ctx, options)
	switch {
	case err == nil || ctx.Err() != nil || errors.Is(err, ErrDisconnected):
		return a, err
	case isNetworkError(err):
		return nil, fmt.Errorf("%w: %w", ErrDisconnected, err)
	case refusedBegin(err):
		return nil, p.demoted(ctx, err)
	}
	return nil, err
}

// Admit calls check before anything else of the attempt, which it ends if that fails.
func (a *Attempt) Admit(check Func) error {
	if err := check(a.ctx, a.current); err != nil {
		return a.Run(func(context.Context, *Scope) error { return err })
	}
	return nil
}

// Run calls fn, commits if nothing failed, and releases the connection.
func (a *Attempt) Run(fn Func) error {
	ctx := a.ctx
	root := a.current
	returned := false
	defer func() {
		if !returned { // A panic or runtime.Goexit.
			a.unwind(root)
		}
	}()
	err := fn(root.Context(ctx), root)
	if err == nil {
		err = a.runLast(root)
	}
	returned = true

	if err = root.end(err); err == nil {
		return a.commit()
	}
	switch result := a.rollBack(); {
	case result == onReadOnlyServer:
		return MatchContext(ctx, a.pool.demoted(ctx, err))
	case result == connectionBroken && ctx.Err() == nil && blamesConnection(root.firstFailure()):
		return fmt.Errorf("%w: %w", ErrDisconnected, err)
	}
	return MatchContext(ctx, err)
}

// RunLast has fn run after the callback, once for each key, if the attempt is about to commit.
// In a caller's transaction it never runs.
func (a *Attempt) RunLast(key any, fn Func) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.last == nil {
		a.last = map[any]Func{}
	}
	a.last[key] = fn
}

func (a *Attempt) runLast(root *Scope) error {
	a.mu.Lock()
	last, idle := a.last, !a.busy && root.cause() == nil
	a.last = nil
	a.mu.Unlock()
	if !idle {
		return nil
	}
	for _, fn := range last {
		if err := root.Call(a.ctx, fn); err != nil {
			return err
		}
	}
	return nil
}

func (a *Attempt) age() time.Duration { return time.Since(a.began) }

func (p *Pool) begin(ctx context.Context, options Options) (*Attempt, error) {
	a := &Attempt{pool: p, ctx: ctx, options: options, interrupt: func() {}}
	a.current = newScope(a, nil, false)
	l, err := p.lease(ctx, a.beginOn)
	if err != nil {
		a.interrupt()
		return nil, err
	}
	a.lease, a.session = l, l.session
	a.maxPacket, a.timeLimit = l.session.maxPacket, l.session.timeLimit
	a.switched.Store(l.session.lastUse != "")
	// The callback may be blocked on something else, with rows locked.
	a.unwatch = context.AfterFunc(ctx, func() {
		a.Lose(ctx.Err())
		defer time.AfterFunc(cancelGrace, l.cut).Stop()
		a.closing.Do(a.closeByRollback)
	})
	return a, nil
}

// beginOn lets the driver's context end with ctx only during BEGIN. Later it would
// race with our own rollback, and pgx would abandon a COMMIT in flight.
func (a *Attempt) beginOn(ctx context.Context, l *lease) (err error) {
	if caller := ctx; caller.Done() != nil {
		ctx, a.interrupt = context.WithCancel(context.WithoutCancel(caller))
		defer context.AfterFunc(caller, a.interrupt)()
	}
	a.began = time.Now()
	a.tx, err = l.conn.BeginTx(ctx, &a.options)
	return err
}

// unwind rolls back after a panic. One inside the driver can leave a lock of
// database/sql held for ever, and waiting on that would hide the panic.
func (a *Attempt) unwind(root *Scope) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = root.end(errPanic)
		a.rollBack()
	}()
	if !waitFor(done, replyGrace) {
		a.lease.cut() // The server then rolls back by itself.
	}
}

func (s *Scope) firstFailure() error {
	s.attempt.mu.Lock()
	defer s.attempt.mu.Unlock()
	return s.cause()
}

// Lose fails the whole attempt, unless something has already.
func (a *Attempt) Lose(cause error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lose(cause)
}

// ReadOnly reports whether the transaction was begun as read-only.
func (a *Attempt) ReadOnly() bool { return a.options.ReadOnly }

// Lost reports whether the whole attempt has failed.
func (a *Attempt) Lost() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.lost != nil
}

func (a *Attempt) lose(cause error) {
	if a.lost == nil {
		a.lost = cause
	}
}

// BeforeHooks registers a hook ahead of the user's, which may never return.
func (a *Attempt) BeforeHooks(hook func(context.Context)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	root := a.current
	for root.parent != nil {
		root = root.parent
	}
	root.hooks = slices.Insert(root.hooks, 0, hook)
}

// RunHooks calls, once, what was registered with AfterCommit.
func (a *Attempt) RunHooks() {
	a.mu.Lock()
	hooks := a.current.hooks
	a.current.hooks = nil
	a.mu.Unlock()
	runHooks(Detach(a.ctx), hooks)
}

// runHooks runs the later hooks even if an earlier one panics, since the transaction has committed.
func runHooks(ctx context.Context, hooks []func(context.Context)) {
	defer func() {
		if len(hooks) > 0 {
			runHooks(ctx, hooks)
		}
	}()
	for len(hooks) > 0 {
		hook := hooks[0]
		hooks = hooks[1:]
		hook(ctx)
	}
}
