// Package pgxtx is the runner for code that uses pgx directly, as sqlc's pgx/v5 output does.
// It gives package retry a pgxpool and pgx's methods, under the same guards.
//
//	runner, err := pgxtx.New(ctx, pool, retry.Config{})
//	queries := db.New(runner)          // sqlc's package
//	store := store.New(runner.Runner)  // sqlock's
//
// Both then run in the transaction that a call's context carries, so they commit and roll back together.
package pgxtx

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/backend/pgxnative"
	"github.com/sqlock/sqlock/internal/handle"
	"github.com/sqlock/sqlock/internal/routing"
	"github.com/sqlock/sqlock/internal/runner"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/replica"
	"github.com/sqlock/sqlock/retry"
)

// A Runner is a [retry.Runner] with pgx's methods, which make it the DBTX of sqlc's pgx output.
// Each statement runs in the transaction that its context carries, or else on the pool,
// where it is sent at most once. Give the embedded Runner to a generated package's New.
type Runner struct {
	*retry.Runner
}

func (r *Runner) pool() *txn.Pool { return handle.Unwrap(r.Runner).Pool() }

// New returns a Runner on the service's own pool, whose settings, hooks, tracer and registered
// types all stay in force. [retry.Config.NoPreparedStatements] has no effect, since the pool's
// default_query_exec_mode says how statements are sent. Behind a pooler, the runner replaces a mode that relies on one session.
func New(ctx context.Context, pool *pgxpool.Pool, config retry.Config) (*Runner, error) {
	if pool == nil {
		return nil, errors.New("sqlock: pgxtx.New needs a *pgxpool.Pool, not nil")
	}
	core, err := runner.New(ctx, pgxnative.NewPool(pool), runner.Config[retry.Tx](config))
	if err != nil {
		return nil, err
	}
	return &Runner{handle.New[retry.Runner](core)}, nil
}

// Do is [retry.Runner.Do] with a Tx that has pgx's methods.
func (r *Runner) Do(ctx context.Context, fn func(ctx context.Context, tx *Tx) error, opts ...retry.Option) error {
	return r.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error { return fn(ctx, Wrap(tx)) }, opts...)
}

// Value is [retry.Value] with a Tx that has pgx's methods.
func Value[T any](ctx context.Context, runner *Runner, fn func(ctx context.Context, tx *Tx) (T, error), opts ...retry.Option) (T, error) {
	return retry.Value(ctx, runner.Runner, func(ctx context.Context, tx *retry.Tx) (T, error) { return fn(ctx, Wrap(tx)) }, opts...)
}

// Once is [retry.Once] with a Tx that has pgx's methods.
func Once[T any](ctx context.Context, runner *Runner, key string, body []byte, fn func(ctx context.Context, tx *Tx) (T, error), opts ...retry.Option) (result T, replayed bool, err error) {
	return retry.Once(ctx, runner.Runner, key, body, func(ctx context.Context, tx *retry.Tx) (T, error) { return fn(ctx, Wrap(tx)) }, opts...)
}

// Join is [retry.Runner.Join] for a transaction that the caller began with pgx, and will end.
// Call committed after Commit has succeeded, to run the AfterCommit hooks.
func (r *Runner) Join(ctx context.Context, tx pgx.Tx) (_ context.Context, committed func()) {
	pool := r.pool()
	if own, ok := tx.(*guardedTx); ok && own.scope.Pool().Primary().Backend().Key() == pool.Backend().Key() {
		return own.scope.Context(ctx), func() {} // The hooks wait for the real commit.
	}
	return pool.Adopt(ctx, tx, pgxnative.Adopt(tx))
}

// Replicas is [replica.New] for pools of pgx. In a Read's callback, [Wrap] gives the transaction pgx's methods.
func Replicas(ctx context.Context, runner *Runner, pools ...*pgxpool.Pool) (*replica.Set, error) {
	if runner == nil || slices.Contains(pools, nil) {
		return nil, errors.New("sqlock: pgxtx.Replicas needs a runner and pools, not nil")
	}
	replicas := make([]backend.Pool, len(pools))
	for i, pool := range pools {
		replicas[i] = pgxnative.NewPool(pool)
	}
	routes, err := routing.New(ctx, handle.Unwrap(runner.Runner), replicas)
	if err != nil {
		return nil, err
	}
	return handle.New[replica.Set](routes), nil
}
