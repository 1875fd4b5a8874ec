package runner

import (
	"context"

	"github.com/sqlock/sqlock/internal/txn"
)

// A Shortcut tries to make a call's first attempt with no transaction. It returns
// the call's outcome, or else the work that is left for a transaction.
type Shortcut interface {
	RunAlone(ctx context.Context, on *txn.Autocommit) (rest txn.Func, err error)
}

// TakesShortcuts reports whether the runner itself has nothing that needs a transaction.
func (r *Runner) TakesShortcuts() bool {
	return !r.ledger && !r.ForcesFaults() && r.pool.AllowsAutocommit()
}

// attempt makes the nth attempt. It returns a nil attempt if no transaction began.
func (d *do) attempt(ctx context.Context, n int, fn txn.Func) (*txn.Attempt, error) {
	shortcut := d.Shortcut
	if shortcut == nil {
		return d.transact(ctx, n, d.Route, fn)
	}
	d.Shortcut = nil
	on, err := d.pool.Autocommit(ctx)
	if err != nil {
		return nil, err
	}
	defer on.Close()
	rest, err := shortcut.RunAlone(ctx, on)
	if rest == nil {
		return nil, err
	}
	return d.transact(ctx, n, on.Begin, rest)
}
