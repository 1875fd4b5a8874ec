// Package method runs one call of a generated method: in the caller's transaction, or else in one of its own.
package method

import (
	"cmp"
	"context"
	"errors"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/runner"
	"github.com/sqlock/sqlock/internal/txn"
)

// A Binding says where generated methods run.
type Binding struct {
	Runner *runner.Runner
	// Scope, if set, is used whatever the context.
	Scope *txn.Scope
}

// Joined returns the transaction that a call with ctx runs in, if any.
func (b Binding) Joined(ctx context.Context) *txn.Scope {
	if b.Scope != nil {
		return b.Scope
	}
	return b.Runner.Pool().ScopeIn(ctx)
}

// ReadsAlone reports whether a read needs no transaction.
func (b Binding) ReadsAlone(ctx context.Context) bool {
	return b.Runner.Pool().ReadsAlone() && b.Joined(ctx) == nil
}

// A Call is one use of a repository's method, or of a portable query.
type Call struct {
	Binding
	Table, Operation string
	Options          *Options
	// Own has the options that the call needs only if it gets a transaction of its own.
	Own runner.Options
	// Confirm, if set, comes before Work.
	Confirm interface {
		Confirm(context.Context, *txn.Scope) error
	}
	// Work runs once in each attempt.
	Work txn.Func
	// Shortcut, if set, is tried before the first attempt.
	Shortcut runner.Shortcut
}

// Run does the work in the caller's transaction, or else in one of its own.
func (c *Call) Run(ctx context.Context) error {
	if err := c.Options.Check(); err != nil {
		return err
	}
	switch outer := c.Joined(ctx); {
	case outer == nil:
		return c.Runner.Do(ctx, c.ownOptions(), c.runIn)
	case c.Options == nil:
		return txn.BlameLease(ctx, c.runIn(ctx, outer))
	default: // Options make it an inner Do.
		return c.Runner.Do(outer.Context(ctx), c.Options.Options, c.runIn)
	}
}

// ownOptions returns the options for the call's own transaction.
func (c *Call) ownOptions() runner.Options {
	options := c.Own
	if c.Options != nil {
		options = c.Options.Options
		options.Isolation = cmp.Or(options.Isolation, c.Own.Isolation)
		options.ReadOnly = options.ReadOnly || c.Own.ReadOnly && options.Key == ""
		options.CallersVersion = c.Own.CallersVersion
	}
	options.Private = true
	if c.Shortcut != nil {
		options.Shortcut = c
	}
	return options
}

// RunAlone implements runner.Shortcut. The observer hears of the call once, from here or from the transaction.
func (c *Call) RunAlone(ctx context.Context, on *txn.Autocommit) (txn.Func, error) {
	clock := c.Runner.Pool().Observer().StartCall(ctx, c.Table, c.Operation)
	var rest txn.Func
	err := backend.ErrPanic
	defer func() {
		if rest == nil {
			clock.End(err)
		}
	}()
	if rest, err = c.Shortcut.RunAlone(ctx, on); rest != nil {
		return c.doing(rest), nil
	}
	err = c.namingTable(err)
	return nil, err
}

func (c *Call) runIn(ctx context.Context, outer *txn.Scope) error { return c.doIn(ctx, outer, c.Whole) }

func (c *Call) doing(work txn.Func) txn.Func {
	return func(ctx context.Context, outer *txn.Scope) error { return c.doIn(ctx, outer, work) }
}

// Whole is Confirm and then Work.
func (c *Call) Whole(ctx context.Context, scope *txn.Scope) error {
	if c.Confirm != nil {
		if err := c.Confirm.Confirm(ctx, scope); err != nil {
			return err
		}
	}
	return c.Work(ctx, scope)
}

// doIn does work once, with nothing else of the transaction between its statements.
func (c *Call) doIn(ctx context.Context, outer *txn.Scope, work txn.Func) (err error) {
	scope, err := outer.BeginCall(ctx)
	if err != nil {
		return err
	}
	clock := scope.Pool().Observer().StartCall(ctx, c.Table, c.Operation)
	outcome := backend.ErrPanic
	defer func() {
		clock.EndIn(scope.Attempt().Contention(), outcome)
		err = scope.Leave(outcome)
	}()
	outcome = c.namingTable(work(scope.Context(ctx), scope))
	return outcome
}

// namingTable classifies err, and fills in the table's name if the server did not say which table has the constraint.
func (c *Call) namingTable(err error) error {
	if err == nil {
		return nil
	}
	err = sqlock.Classify(err)
	if exists, ok := errors.AsType[*sqlock.ExistsError](err); ok && exists.Table == "" {
		exists.Table = c.Table
	}
	if check, ok := errors.AsType[*sqlock.CheckError](err); ok && check.Table == "" {
		check.Table = c.Table
	}
	return err
}
