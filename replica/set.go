// Package replica sends reads to replicas, each as fresh as its caller asks:
// current, possibly old, or no older than the caller's own last write.
package replica

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/backend/stdsql"
	"github.com/sqlock/sqlock/internal/handle"
	"github.com/sqlock/sqlock/internal/routing"
	"github.com/sqlock/sqlock/internal/runner"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/retry"
)

// A Set is a primary and its replicas. It is safe for concurrent use, and needs no closing.
type Set struct {
	setHandle
}

type setHandle = handle.Handle[routing.Set]

func (s *Set) routes() *routing.Set { return handle.Unwrap[routing.Set](s) }

// New returns a Set of the runner's server and these replicas, of which there may
// be none. A replica that is down is no error: it is left out until it is back.
//
// PostgreSQL's replicas must be physical standbys. MySQL needs gtid_mode=ON, and
// MariaDB's primary needs log_bin.
// SQLite is refused.
func New(ctx context.Context, runner *retry.Runner, replicas ...*sql.DB) (*Set, error) {
	if runner == nil || slices.Contains(replicas, nil) {
		return nil, errors.New("sqlock: replica.New needs a runner and pools, not nil")
	}
	pools := make([]backend.Pool, len(replicas))
	for i, db := range replicas {
		pools[i] = stdsql.NewPool(db)
	}
	routes, err := routing.New(ctx, handle.Unwrap(runner), pools)
	if err != nil {
		return nil, err
	}
	return &Set{handle.Wrap(routes)}, nil
}

// Read calls fn as [retry.Runner.Do] does with [retry.ReadOnly], on a server that is fresh
// enough. Repository calls and Runner statements made with fn's context run there too. A
// write gives an error. If a replica fails while fn is running, fn runs again on the primary.
//
// Only an [Eventual] read can join a transaction in ctx, and that transaction must be read-only.
func (s *Set) Read(ctx context.Context, consistency Consistency, fn func(ctx context.Context, tx *retry.Tx) error, opts ...retry.Option) error {
	o, err := runner.Collect(append(slices.Clip(opts), retry.ReadOnly()))
	if err != nil {
		return err
	}
	wanted := routing.Freshness{Eventual: consistency.eventual, Token: consistency.token}
	return s.routes().Read(ctx, wanted, o, func(ctx context.Context, scope *txn.Scope) error {
		return fn(ctx, handle.New[retry.Tx](scope))
	})
}

// A Consistency says how old a read may be. The zero value is [Consistent].
type Consistency struct {
	eventual bool
	token    string
}

// Consistent sees every commit. The primary answers.
func Consistent() Consistency { return Consistency{} }

// Eventual may miss any number of commits. Any replica that is up answers.
func Eventual() Consistency { return Consistency{eventual: true} }

// After sees every commit made before [Set.Token] gave the token. A replica answers if it catches up with the token
// within 100 ms, or within a quarter of the context's remaining time if that is less. Otherwise the primary answers.
//
// The token need not be trusted. If it is empty, altered, too long, or from another
// cluster or an earlier primary, the read is [Consistent].
func After(token string) Consistency { return Consistency{token: token} }

// Token returns the primary's position, for [After]. Call it once a write has
// committed. It has at most 3,000 characters, all safe in a cookie or a URL.
func (s *Set) Token(ctx context.Context) (string, error) { return s.routes().Token(ctx) }
