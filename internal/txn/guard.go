package txn

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
)

var (
	errOverlap = errors.New("sqlock: overlapping use of one transaction: it serves one call at a time, " +
		"so do not share it between goroutines, close rows and batches before the next statement, and use an inner Do's own context inside it")
	errSavepointOpen = errors.New("sqlock: a savepoint from Begin was left open; commit it or roll it back before the callback returns")
	// ErrNotRun comes with the error of the earlier statement that is to blame.
	ErrNotRun = errors.New("sqlock: not run, because the transaction has failed")
)

// A guard has all of an attempt's state that decides what may run and what may commit. It sends no
// statements and calls no other code. Only this file takes its mutex, or touches a scope's standing.
type guard struct {
	mu    sync.Mutex
	state state
	// cause is why the transaction was lost, if it was.
	cause error
	// refusal is the first error that suggests that the server is not the primary.
	refusal error
	// current is the innermost open scope, which alone may run statements.
	current *Scope
	// abandon closes the rows or the batch of the running statement, if those have outlived its method.
	abandon func()
}

// standing is the part of a scope that belongs to the guard.
type standing struct {
	// failed is set only on a scope that owns its failures.
	failed error
	ended  bool
	// undone is set once the scope's savepoint has been rolled back.
	undone bool
	hooks  []func(context.Context)
}

// move is the one place where the state changes. It reports whether the event was allowed.
func (g *guard) move(e event) (allowed bool) {
	g.state, allowed = g.state.after(e)
	return allowed
}

// A reach says how much of the transaction a failure affects.
type reach int

const (
	// itsDo fails the innermost Do. In a caller's own transaction, what follows is up to the caller.
	itsDo reach = iota
	// itsWrites is like itsDo, but also keeps a caller's own transaction from committing.
	itsWrites
	wholeAttempt
	// wrongServer is like wholeAttempt, and also suggests that the server is not the primary.
	wrongServer
)

// resolve returns the scope that a use of s stands for. carried is the one in that use's context, if any.
func (g *guard) resolve(s, carried *Scope) *Scope {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.innermost(s, carried)
}

// innermost is resolve with the mutex held. It lets the Tx of an outer Do be used with the context of an
// inner Do. As in pgx, it also lets a transaction be used while a savepoint that was begun by hand is open.
func (g *guard) innermost(s, carried *Scope) *Scope {
	if s.ended {
		return s
	}
	if carried != nil && carried.attempt == s.attempt && carried.depth > s.depth && !carried.ended {
		s = carried
	}
	for inner := g.current; inner.kind == byHand; inner = inner.parent {
		if inner.parent == s {
			return g.current
		}
	}
	return s
}

// check returns nil if s may run a statement or open a scope now, and otherwise the reason why not.
func (g *guard) check(s *Scope) error {
	if s.ended {
		return sql.ErrTxDone
	}
	// A write made from outside the current scope would vanish with its savepoint.
	if g.cause == nil && (g.state != ready || g.current != s) {
		g.lose(errOverlap)
		return errOverlap
	}
	if cause := g.failureOf(s); cause != nil {
		return fmt.Errorf("%w: %w", ErrNotRun, cause)
	}
	return nil
}

// beginStatement admits a statement, and returns the scope that it runs in.
func (g *guard) beginStatement(s, carried *Scope) (*Scope, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s = g.innermost(s, carried)
	if err := g.check(s); err != nil {
		return nil, err
	}
	g.move(statementBegins)
	return s, nil
}

// beginTidying admits a statement that undoes something, even after a failure.
func (g *guard) beginTidying() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.move(tidyingBegins)
}

func (g *guard) keepOpen(abandon func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.abandon = abandon
}

// endStatement takes the outcome of a statement that was admitted.
func (g *guard) endStatement(s *Scope, err error, r reach) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.move(statementEnds)
	g.abandon = nil
	if err != nil {
		g.record(s, err, r)
	}
}

// fail records a failure that did not come from a statement.
func (g *guard) fail(s *Scope, err error, r reach) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.record(s, err, r)
}

func (g *guard) record(s *Scope, err error, r reach) {
	if r == wrongServer && g.refusal == nil {
		g.refusal = err
	}
	switch owner := s.owner(); {
	case r >= wholeAttempt:
		g.lose(err)
	case g.failureOf(s) != nil:
	case owner.kind != adopted:
		owner.failed = err
	case r == itsWrites:
		g.lose(err)
	}
}

func (g *guard) lose(cause error) {
	if g.move(everythingFails) {
		g.cause = cause
	}
}

func (g *guard) failureOf(s *Scope) error {
	if failed := s.owner().failed; failed != nil {
		return failed
	}
	return g.cause
}

// failure returns the first failure that stands against s, if any.
func (g *guard) failure(s *Scope) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.failureOf(s)
}

// A glance is the guard at one moment.
type glance struct {
	state          state
	cause, refusal error
	current        *Scope
}

func (g *guard) glance() glance {
	g.mu.Lock()
	defer g.mu.Unlock()
	return glance{g.state, g.cause, g.refusal, g.current}
}

// enter opens a scope inside s.
func (g *guard) enter(s, carried *Scope, k kind) (*Scope, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s = g.innermost(s, carried)
	if err := g.check(s); err != nil {
		return nil, err
	}
	g.current = newScope(s.attempt, s, k)
	return g.current, nil
}

// close marks s as ended, so that it runs no more statements. If s has left rows open,
// close returns the function that closes them.
func (g *guard) close(s *Scope) (abandon func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s.ended = true
	if g.current != s {
		return nil
	}
	return g.abandon
}

// requireQuiet follows close, and loses the attempt if anything is still going on inside s.
func (g *guard) requireQuiet(s *Scope) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.current != s && g.current.kind == byHand:
		g.lose(errSavepointOpen)
	case g.current != s || g.state.isRunning():
		g.lose(errOverlap)
	}
}

// leave hands the attempt back to the scope around s.
func (g *guard) leave(s *Scope, kept bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.current == s {
		g.current = s.parent
	}
	s.undone = !kept
	if kept {
		s.parent.hooks = append(s.parent.hooks, s.hooks...)
	}
}

// isUndone reports whether what s wrote has been rolled back, with it or with a scope around it.
func (g *guard) isUndone(s *Scope) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for s != nil && !s.undone {
		s = s.parent
	}
	return s != nil
}

// currentFor returns the innermost open scope or, if s has ended, s.
func (g *guard) currentFor(s *Scope) (_ *Scope, ended bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if s.ended {
		return s, true
	}
	return g.current, false
}

// beginEnding takes commitBegins or rollbackBegins, and reports whether it may happen.
func (g *guard) beginEnding(e event) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if e == rollbackBegins {
		g.lose(sql.ErrTxDone)
	}
	return g.move(e)
}

func (g *guard) addHook(s *Scope, hook func(context.Context)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !s.ended {
		g.current.hooks = append(g.current.hooks, hook)
	}
}

func (g *guard) addFirstHook(root *Scope, hook func(context.Context)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	root.hooks = slices.Insert(root.hooks, 0, hook)
}

func (g *guard) takeHooks(root *Scope) []func(context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	hooks := root.hooks
	root.hooks = nil
	return hooks
}
