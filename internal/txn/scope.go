package txn

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"

	"github.com/sqlock/sqlock"
)

// A Func runs inside a scope, which its context carries.
type Func func(ctx context.Context, scope *Scope) error

// A Scope is the part of an attempt that one Do or one repository call covers.
// Only the innermost open scope may run statements.
type Scope struct {
	Statements
	attempt   *Attempt
	parent    *Scope
	depth     int
	savepoint bool

	// The attempt's mutex guards the rest.
	failed error
	ended  bool
	hooks  []func(context.Context)
	view   *sql.Tx
	// endView closes view, and the statements and rows that came from it.
	endView func()
	// restore undoes the scope's LockTimeout.
	restore string
	// keyID is the ledger's id for the scope's idempotency key.
	keyID []byte
}

func newScope(a *Attempt, parent *Scope, savepoint bool) *Scope {
	s := &Scope{attempt: a, parent: parent, savepoint: savepoint}
	s.Statements = Statements{s}
	if parent != nil {
		s.depth = parent.depth + 1
	}
	return s
}

// Attempt returns the attempt that s is part of.
func (s *Scope) Attempt() *Attempt { return s.attempt }

// Pool returns the pool that s runs on.
func (s *Scope) Pool() *Pool { return s.attempt.pool }

// Partition returns the name of what the transaction sees. Those whose tables are not known share a name of their own.
func (s *Scope) Partition() string {
	if !s.KnowsPartition() {
		return "unknown"
	}
	return s.attempt.pool.PartitionOf(s.attempt.ctx)
}

// KnowsPartition is false if the transaction may see other tables than the rest of its partition does.
func (s *Scope) KnowsPartition() bool {
	a := s.attempt
	return a.pool.Partition != nil || a.pool.KnowsPartitions() && !a.switched.Load()
}

// Current returns the attempt's context and its innermost open scope, for a
// statement made on behalf of s. If s has ended, that is s.
func (s *Scope) Current() (context.Context, *Scope) {
	s.attempt.mu.Lock()
	defer s.attempt.mu.Unlock()
	if s.ended {
		return s.attempt.ctx, s
	}
	return s.attempt.ctx, s.attempt.current
}

// SetKeyID records the scope's idempotency key, before its callback runs.
func (s *Scope) SetKeyID(id []byte) { s.keyID = id }

// KeyID returns the idempotency key of s or of the nearest scope around it, or nil.
func (s *Scope) KeyID() []byte {
	for s.keyID == nil && s.parent != nil {
		s = s.parent
	}
	return s.keyID
}

// AfterCommit registers a hook with the innermost open scope.
func (s *Scope) AfterCommit(hook func(context.Context)) {
	a := s.attempt
	a.mu.Lock()
	defer a.mu.Unlock()
	if !s.ended {
		a.current.hooks = append(a.current.hooks, hook)
	}
}

// Savepoint runs fn in a scope that can fail and leave the transaction usable.
func (s *Scope) Savepoint(ctx context.Context, fn Func) error { return s.nest(ctx, true, fn) }

// Call runs fn as one call of several statements, which nothing may come
// between. A statement that fails in it fails s.
func (s *Scope) Call(ctx context.Context, fn Func) error { return s.nest(ctx, false, fn) }

func (s *Scope) nest(ctx context.Context, savepoint bool, fn Func) (err error) {
	a := s.attempt
	if err := ctx.Err(); err != nil {
		return err
	}
	a.mu.Lock()
	s = s.innermost(ctx)
	if err := s.admit(); err != nil {
		a.mu.Unlock()
		return sqlock.Classify(err)
	}
	inner := newScope(a, s, savepoint)
	a.current = inner
	a.mu.Unlock()

	err = errPanic
	defer func() { err = inner.leave(inner.end(err)) }()
	if savepoint {
		if _, err := inner.ExecContext(ctx, "SAVEPOINT "+inner.name()); err != nil {
			inner.savepoint = false
			inner.Fail(err)
			return err
		}
	}
	if err := fn(inner.Context(ctx), inner); err != nil || !savepoint {
		return err
	}
	return ctx.Err()
}

// name differs by depth, because InnoDB replaces a savepoint whose name is reused.
func (s *Scope) name() string { return "sqlock_" + strconv.Itoa(s.depth) }

// end closes the scope to statements and returns its outcome, given what its
// function returned.
func (s *Scope) end(returned error) error {
	a := s.attempt
	a.mu.Lock()
	s.ended = true
	cursor, endView := a.cursor, s.endView
	alone := a.current == s
	a.mu.Unlock()

	if cursor != nil && alone {
		_ = cursor.Close() // It records its own error.
	}
	a.mu.Lock()
	if !alone || a.busy {
		a.lose(errOverlap)
	}
	a.mu.Unlock()
	if endView != nil {
		endView()
	}
	s.restoreSettings()

	a.mu.Lock()
	defer a.mu.Unlock()
	return sqlock.Classify(outcome(explainForeignStatement(returned), s.cause()))
}

// outcome keeps both what the function returned and the failure that came first.
func outcome(returned, cause error) error {
	switch {
	case cause == nil || errors.Is(returned, cause):
		return returned
	case returned == nil:
		return cause
	}
	return fmt.Errorf("%w (the transaction had failed: %w)", returned, cause)
}

// leave hands the attempt back to the parent scope, and returns the outcome.
func (s *Scope) leave(err error) error {
	a := s.attempt
	// Whatever else the callback did came from a snapshot that lost.
	if errors.Is(err, sqlock.ErrConflict) && a.lease != nil {
		a.Lose(err)
	}
	if s.savepoint {
		err = s.closeSavepoint(err)
	}

	a.mu.Lock()
	if a.current == s {
		a.current = s.parent
	}
	if err == nil || !s.savepoint {
		s.parent.hooks = append(s.parent.hooks, s.hooks...)
	}
	a.mu.Unlock()
	a.closeAdoptedIfLost()
	return err
}

func (s *Scope) closeSavepoint(err error) error {
	a := s.attempt
	a.mu.Lock()
	lost, cause := a.lost, s.failed
	a.mu.Unlock()
	if lost != nil {
		return sqlock.Classify(outcome(err, lost))
	}

	var closeErr error
	if err != nil {
		_, closeErr = a.tx.ExecContext(a.ctx, "ROLLBACK TO SAVEPOINT "+s.name())
	}
	if closeErr == nil {
		_, closeErr = a.tx.ExecContext(a.ctx, "RELEASE SAVEPOINT "+s.name())
	}
	if closeErr == nil {
		return err
	}
	// The savepoint is gone, so the transaction is.
	if cause == nil {
		cause = fmt.Errorf("sqlock: the transaction ended inside an inner Do: %w", MatchContext(a.ctx, closeErr))
	}
	a.Lose(cause)
	return outcome(err, cause)
}
