// Package retry runs transactions on PostgreSQL, MySQL, MariaDB and SQLite, and runs
// them again when they lose to another.
//
// A callback may run several times, so it must not touch anything outside the
// database. Put such effects in [Tx.AfterCommit].
package retry

import (
	"context"
	"database/sql"
	"errors"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/backend/relay"
	"github.com/sqlock/sqlock/internal/backend/stdsql"
	"github.com/sqlock/sqlock/internal/handle"
	"github.com/sqlock/sqlock/internal/runner"
	"github.com/sqlock/sqlock/internal/txn"
)

// A Runner runs transactions on a pool. It is safe for concurrent use, and
// needs no closing.
//
// It is also a [sqlock.DBTX], so sqlc's Queries can be built on it. Each
// statement then runs in the transaction that its context carries, or else on
// the pool, where it is sent at most once. Statements return the driver's own
// errors: see [sqlock.Classify].
type Runner struct {
	runnerHandle
}

type runnerHandle = handle.Handle[runner.Runner]

// New returns a Runner on the service's own pool, whose settings it leaves
// alone. It asks the server which dialect it is.
func New(ctx context.Context, db *sql.DB, config Config) (*Runner, error) {
	if db == nil {
		return nil, errors.New("sqlock: retry.New needs a *sql.DB, not nil")
	}
	if begin := config.Begin; begin != nil {
		config.Begin = func(ctx context.Context, tx *Tx) error { return explainForeignStatement(begin(ctx, tx)) }
	}
	core, err := runner.New(ctx, stdsql.NewPool(db), runner.Config[Tx](config))
	if err != nil {
		return nil, err
	}
	return &Runner{handle.Wrap(core)}, nil
}

func (r *Runner) core() *runner.Runner { return handle.Unwrap[runner.Runner](r) }
func (r *Runner) pool() *txn.Pool      { return r.core().Pool() }

// Dialect returns the kind of server that the runner is on.
func (r *Runner) Dialect() sqlock.Dialect { return sqlock.Dialect(r.pool().Engine().Name) }

// ExecContext runs a statement in the transaction in ctx, or else on the pool.
func (r *Runner) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return relay.Exec(ctx, r.pool(), backend.Statement{Text: query, Args: args})
}

// QueryContext runs a query in the transaction in ctx, or else on the pool.
func (r *Runner) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return relay.Query(ctx, r.pool(), backend.Statement{Text: query, Args: args})
}

// QueryRowContext runs a query in the transaction in ctx, or else on the pool.
func (r *Runner) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return relay.QueryRow(ctx, r.pool(), backend.Statement{Text: query, Args: args})
}

// PrepareContext prepares a statement in the transaction in ctx. Without one it
// returns a statement that, each time it runs, joins the transaction in that
// call's context or else uses the pool.
func (r *Runner) PrepareContext(ctx context.Context, query string) (*sql.Stmt, error) {
	if scope := r.pool().ScopeIn(ctx); scope != nil {
		return prepareIn(ctx, scope, query)
	}
	return prepareOn(ctx, r.pool(), query)
}

// Join adopts a transaction that the caller began on the runner's pool and will
// end. Do, repository calls and Runner statements made with the returned
// context run in it, and nothing retries. Call committed after Commit has
// succeeded, to run the AfterCommit hooks. Join runs [Config.Begin] in the transaction.
//
// If the transaction is lost where the server would still accept a COMMIT, as
// after a deadlock on MySQL, it is rolled back so that Commit fails.
func (r *Runner) Join(ctx context.Context, tx *sql.Tx) (_ context.Context, committed func()) {
	pool := r.pool()
	return pool.Adopt(ctx, tx, stdsql.Adopt(pool.Backend(), pool.Engine(), tx))
}

// Detach returns a context that carries no transaction, for work that must
// stand alone. Such work needs a connection of its own, and waits like anyone
// else for the rows that the transaction has locked. On SQLite that is every row.
func Detach(ctx context.Context) context.Context { return txn.Detach(ctx) }
