// Package runner is the loop behind retry.Runner: it makes attempts at a transaction,
// waits between them, and settles a COMMIT whose reply was lost.
package runner

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/handle"
	"github.com/sqlock/sqlock/internal/ledger"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/observe"
)

// Config is retry.Config, which documents it and converts to it. Tx is retry.Tx.
type Config[Tx any] struct {
	MaxAttempts            int
	MinBackoff, MaxBackoff time.Duration
	Ledger                 bool
	SettleTimeout          time.Duration
	NoPreparedStatements   bool
	Observer               observe.Observer
	Begin                  func(ctx context.Context, tx *Tx) error
	Partition              func(ctx context.Context) string
}

// A Runner runs transactions on a pool.
type Runner struct {
	pool   *txn.Pool
	limits limits
	// ledger is set when every transaction that can write carries a token.
	ledger      bool
	foundLedger atomic.Bool
	injector    atomic.Pointer[Injector]
}

// New asks the server behind a back end what it is.
func New[Tx any](ctx context.Context, from backend.Pool, config Config[Tx]) (*Runner, error) {
	limits, err := limits{config.MaxAttempts, config.MinBackoff, config.MaxBackoff, config.SettleTimeout}.withDefaults()
	if err != nil {
		return nil, err
	}
	var begin txn.Func
	if config.Begin != nil {
		begin = func(ctx context.Context, scope *txn.Scope) error { return config.Begin(ctx, handle.New[Tx](scope)) }
	}
	pool, err := txn.NewPool(ctx, from, txn.Config{
		Begin:     begin,
		Prepare:   !config.NoPreparedStatements,
		Partition: config.Partition,
		Observer:  config.Observer,
	})
	if err != nil {
		return nil, err
	}
	if err := pool.Engine().RequireRowLog(); err != nil {
		return nil, err
	}
	if pool.Engine().Explored { // The schedule decides who goes next, so a wait would only cost time.
		limits.minBackoff, limits.maxBackoff = time.Nanosecond, time.Nanosecond
	}
	return &Runner{pool: pool, limits: limits, ledger: config.Ledger && !pool.Engine().Unrecognized()}, nil
}

// Pool returns where the runner's attempts begin.
func (r *Runner) Pool() *txn.Pool { return r.pool }

// HasLedger reports whether every transaction that can write carries a token.
func (r *Runner) HasLedger() bool { return r.ledger }

// SettleTime is the longest that a COMMIT may take to be settled.
func (r *Runner) SettleTime(hasKey bool) time.Duration {
	if !r.ledger && !hasKey {
		return 0
	}
	return r.limits.settleTimeout
}

// ForcesFaults reports whether a test has asked for faults in the runner's attempts.
func (r *Runner) ForcesFaults() bool { return r.injector.Load() != nil }

type limits struct {
	maxAttempts                           int
	minBackoff, maxBackoff, settleTimeout time.Duration
}

const (
	defaultMaxAttempts   = 20
	defaultMinBackoff    = 2 * time.Millisecond
	defaultMaxBackoff    = 500 * time.Millisecond
	defaultSettleTimeout = 30 * time.Second
)

func (l limits) withDefaults() (limits, error) {
	l.maxAttempts = cmp.Or(l.maxAttempts, defaultMaxAttempts)
	l.maxBackoff = cmp.Or(l.maxBackoff, max(defaultMaxBackoff, l.minBackoff))
	l.minBackoff = cmp.Or(l.minBackoff, min(defaultMinBackoff, l.maxBackoff))
	l.settleTimeout = cmp.Or(l.settleTimeout, defaultSettleTimeout)
	switch {
	case l.settleTimeout < 0 || l.settleTimeout > ledger.MaxSettleTime:
		return l, fmt.Errorf("sqlock: Config.SettleTimeout is %v; it must be between 0 and %v", l.settleTimeout, ledger.MaxSettleTime)
	case l.maxAttempts < 0:
		return l, fmt.Errorf("sqlock: Config.MaxAttempts is %d; it must be at least 1", l.maxAttempts)
	case l.maxBackoff < 0:
		return l, fmt.Errorf("sqlock: Config.MaxBackoff is %v; it must not be negative", l.maxBackoff)
	case l.minBackoff < 0 || l.minBackoff > l.maxBackoff:
		return l, fmt.Errorf("sqlock: Config.MinBackoff is %v; it must be between 0 and MaxBackoff (%v)", l.minBackoff, l.maxBackoff)
	}
	return l, nil
}
