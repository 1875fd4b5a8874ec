package repo

import (
	"context"
	"errors"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/runner"
	"github.com/sqlock/sqlock/internal/txn"
)

// Options are what a caller gave a method. A call without any has nil.
type Options struct {
	runner.Options
	// Invalid is why they cannot be used.
	Invalid error
}

func (o *Options) check() error {
	if o == nil {
		return nil
	}
	return o.Invalid
}

// A binding says where generated methods run.
type binding struct {
	runner *runner.Runner
	// scope, if set, is used whatever the context.
	scope *txn.Scope
}

// joined returns the transaction that a call with ctx runs in, if any.
func (b binding) joined(ctx context.Context) *txn.Scope {
	if b.scope != nil {
		return b.scope
	}
	return b.runner.Pool().ScopeIn(ctx)
}

// readsAlone reports whether a read needs no transaction.
func (b binding) readsAlone(ctx context.Context) bool {
	return b.runner.Pool().ReadsAlone() && b.joined(ctx) == nil
}

// A call is one use of a repository's method, or of a portable query.
type call struct {
	binding
	table, operation string
	options          *Options
	// alone has the options that the call needs only if it gets a transaction of its own.
	alone runner.Options
	// work runs once in each attempt.
	work txn.Func
}

// run does the work in the caller's transaction, or else in one of its own.
func (c *call) run(ctx context.Context) error {
	outer, options := c.joined(ctx), c.alone
	if c.options != nil {
		options = c.options.Options
	}
	switch {
	case outer == nil:
		options.Private = true
	case c.options == nil:
		return c.runIn(ctx, outer)
	default:
		ctx = outer.Context(ctx) // Options make it an inner Do.
	}
	return c.runner.Do(ctx, options, c.runIn)
}

// runIn does the work once, with nothing else of the transaction between its statements.
func (c *call) runIn(ctx context.Context, outer *txn.Scope) (err error) {
	scope, err := outer.BeginCall(ctx)
	if err != nil {
		return err
	}
	clock := scope.Pool().Observer().StartCall(ctx, c.table, c.operation)
	outcome := backend.ErrPanic
	defer func() {
		clock.EndIn(scope.Attempt().Contention(), outcome)
		err = scope.Leave(outcome)
	}()
	outcome = c.namingTable(c.work(scope.Context(ctx), scope))
	return outcome
}

// namingTable classifies err, and completes it for MariaDB, which does not say whose key is taken.
func (c *call) namingTable(err error) error {
	if err == nil {
		return nil
	}
	err = sqlock.Classify(err)
	var exists *sqlock.ExistsError
	if errors.As(err, &exists) && exists.Table == "" {
		exists.Table = c.table
	}
	return err
}
