// Package txn guards one attempt at a transaction. Package retry decides when
// to make another, and the repositories run their statements here.
//
// Every statement of an attempt passes through Scope.start. After one fails the
// rest are refused, so nothing can run outside a transaction that the server has
// silently rolled back.
package txn

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/driverconn"
	"github.com/sqlock/sqlock/internal/relay"
	"github.com/sqlock/sqlock/observe"
)

// A Config is what a runner's settings mean to its pool.
type Config struct {
	// AlwaysBegin is set when even a single read needs a transaction.
	AlwaysBegin bool
	// Ledger is set when every transaction that can write carries a token.
	Ledger        bool
	SettleTimeout time.Duration
	// Prepare allows the cache of prepared statements.
	Prepare   bool
	Partition func(context.Context) string
	Observer  observe.Observer
}

// A Pool is a service's sql.DB and what is known of the server behind it.
// Its statements run in the attempt that their context carries, if any.
type Pool struct {
	Statements
	Config
	DB       *sql.DB
	Dialect  sqlock.Dialect
	Injector atomic.Pointer[Injector]
	// Tables has what package support keeps for each table.
	Tables sync.Map
	// MaxQueueWait is how long one turn may hold up a row's queue. The queue's other limits follow from it.
	MaxQueueWait time.Duration

	driver driverconn.Driver
	// timeoutRollsBack is InnoDB's innodb_rollback_on_timeout.
	timeoutRollsBack bool
	galera, vitess   bool
	cache            cachePolicy
	orphans          orphans
	hub              *relay.Hub
	// key is the sql.DB that contexts carry this pool's scopes under: for a replica, the primary's.
	key       *sql.DB
	evictions atomic.Uint64
	evicted   atomic.Pointer[time.Time]
}

// NewPool asks the server behind db what it is.
func NewPool(ctx context.Context, db *sql.DB, config Config) (*Pool, error) {
	p := &Pool{Config: config, DB: db, key: db, MaxQueueWait: 2 * time.Second}
	p.Statements = Statements{p}
	p.hub = relay.NewHub(p)
	if config.Prepare {
		p.cache.limit.Store(maxPrepared)
	}
	if err := p.recognize(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Pool) recognize(ctx context.Context) error {
	var version string
	l, err := p.lease(ctx, func(ctx context.Context, l *lease) error {
		return l.conn.QueryRowContext(ctx, "SELECT version()").Scan(&version)
	})
	if err != nil {
		return fmt.Errorf("sqlock: asking the server for its version: %w", err)
	}
	p.driver = l.session.Driver
	l.release()

	switch {
	case strings.HasPrefix(version, "PostgreSQL"):
		p.Dialect = sqlock.PostgreSQL
		return p.requireOwnSession(ctx)
	case strings.Contains(version, "MariaDB"):
		p.Dialect = sqlock.MariaDB
		if p.galera, err = p.isGalera(ctx); err != nil {
			return err
		}
	default:
		p.Dialect, p.vitess = sqlock.MySQL, strings.Contains(version, "Vitess")
	}
	// Even with every connection in use, the cache takes at most half of the server's statements.
	const settings = "SELECT @@innodb_rollback_on_timeout, @@max_prepared_stmt_count DIV 2 DIV @@max_connections"
	var perConnection int64
	if err := p.ask(ctx, settings, &p.timeoutRollsBack, &perConnection); err != nil {
		return fmt.Errorf("sqlock: server %q does not answer as PostgreSQL, MySQL or MariaDB: %w", version, err)
	}
	p.cache.limit.Store(min(p.cache.limit.Load(), perConnection))
	return nil
}

// PartitionOf returns the name of what a call with ctx sees.
func (p *Pool) PartitionOf(ctx context.Context) string {
	if p.Partition == nil {
		return ""
	}
	return p.Partition(ctx)
}

// KnowsPartitions reports whether calls in one partition see the same tables. Begin may show each its own.
func (p *Pool) KnowsPartitions() bool { return p.Partition != nil || !p.AlwaysBegin }

// MatchContext makes the error of a cancelled call match the context's. lib/pq
// reports only that the server cancelled the statement.
func MatchContext(ctx context.Context, err error) error {
	if err == nil || ctx.Err() == nil || errors.Is(err, ctx.Err()) {
		return err
	}
	return fmt.Errorf("%w: %w", ctx.Err(), err)
}
