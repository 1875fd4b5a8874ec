package runner

import (
	"cmp"
	"context"
	"database/sql"
	"slices"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/ledger"
	"github.com/sqlock/sqlock/internal/txn"
)

// transact runs fn once, as the nth attempt, and settles its COMMIT if need be. It returns a nil attempt if none began.
func (d *do) transact(ctx context.Context, n int, route txn.Route, fn txn.Func) (*txn.Attempt, error) {
	a, err := d.beginAttempt(ctx, n, route)
	if err != nil {
		return nil, err
	}
	defer a.Abandon()
	d.last = a
	var token *ledger.Token
	if d.Key != "" || d.ledger && !d.ReadOnly {
		token = ledger.NewToken(ctx, d.pool, d.Key, d.Request)
	}

	inside, scope := a.Context(), a.Root()
	err = d.precede(inside, scope, token)
	if err == nil {
		err = fn(inside, scope)
	}
	if err == nil {
		err = d.inject(a, n)
	}
	if err == nil {
		err = token.KeepYoung(inside, scope)
	}
	err = a.Finish(err)

	if token != nil && a.Doubt() != nil {
		err = d.Settle(ctx, n, token, a.Doubt())
	}
	return a, err
}

func (d *do) beginAttempt(ctx context.Context, n int, route txn.Route) (*txn.Attempt, error) {
	options := txn.Options{
		TxOptions: d.TxOptions, LockTimeout: d.LockTimeout, Private: d.Private, Uncached: d.uncached,
		Earlier: d.last, Later: d.MaxAttempts - n, Restarts: d.restarts,
	}
	if d.restart.Serializable {
		options.Isolation = sql.LevelSerializable
	}
	if route != nil {
		return route(ctx, options)
	}
	return d.pool.Begin(ctx, options)
}

// precede runs what comes before the callback. The token comes before any lock, so that a hot row is not held while it is written.
func (d *do) precede(ctx context.Context, scope *txn.Scope, token *ledger.Token) error {
	if err := d.pool.RunBegin(ctx, scope); err != nil {
		return err
	}
	if err := d.limitLockWaits(ctx, scope); err != nil {
		return err
	}
	if err := d.writeToken(ctx, scope, token); err != nil {
		return err
	}
	if scope.Attempt().Options().Earlier.FenceChanged() {
		// The fence's row failed the last attempt. Like a stale row, it is now locked before this attempt has a snapshot.
		if err := scope.Attempt().Fence(ctx); err != nil {
			return err
		}
	}
	if err := scope.RetakeLocks(ctx, d.restart.Locks); err != nil {
		return err
	}
	return lockStale(ctx, scope, d.stale)
}

// writeToken adds the token to the transaction, with the first statement if it can. Until the ledger
// has been found, it sends the token by itself, so that a missing ledger gets an error of its own.
func (r *Runner) writeToken(ctx context.Context, scope *txn.Scope, token *ledger.Token) error {
	if token == nil || r.foundLedger.Load() && token.Postpone(scope.Attempt()) {
		return nil
	}
	err := token.Write(ctx, scope)
	r.foundLedger.Store(err == nil)
	return err
}

// runInner runs fn as an inner Do.
func runInner(ctx context.Context, outer *txn.Scope, o Options, fn txn.Func) error {
	var token *ledger.Token
	if o.Key != "" {
		token = ledger.NewToken(ctx, outer.Pool(), o.Key, o.Request)
	}
	if o.LockTimeout > 0 {
		ctx = backend.WithLockTimeout(ctx, o.LockTimeout)
	}
	return outer.Savepoint(ctx, func(ctx context.Context, scope *txn.Scope) error {
		if err := scope.Require(ctx, o.TxOptions); err != nil {
			return err
		}
		if err := o.limitLockWaits(ctx, scope); err != nil {
			return err
		}
		if err := token.Write(ctx, scope); err != nil {
			return err
		}
		if err := fn(ctx, scope); err != nil {
			return err
		}
		return token.KeepYoung(ctx, scope)
	})
}

func (o Options) limitLockWaits(ctx context.Context, scope *txn.Scope) error {
	if o.LockTimeout == 0 {
		return nil
	}
	return scope.SetLockTimeout(ctx, o.LockTimeout)
}

// lockStale locks rows before the callback reads anything, parents first and then in
// order of name. Locking at the callback's own read would be wrong: under
// REPEATABLE READ it would pair a fresh row with an old snapshot.
func lockStale(ctx context.Context, scope *txn.Scope, rows []txn.StaleRow) error {
	slices.SortStableFunc(rows, func(a, b txn.StaleRow) int {
		return cmp.Or(cmp.Compare(a.Table.Level(), b.Table.Level()), cmp.Compare(a.Table.TableName(), b.Table.TableName()))
	})
	for len(rows) > 0 {
		table := rows[0].Table
		var keys [][]any
		for ; len(rows) > 0 && rows[0].Table == table; rows = rows[1:] {
			keys = append(keys, rows[0].Key)
		}
		lock := func(ctx context.Context, scope *txn.Scope) error { return table.LockKeys(ctx, scope, keys) }
		if err := scope.Watched(ctx, table.TableName(), "LockStale", lock); err != nil {
			return err
		}
	}
	return nil
}
