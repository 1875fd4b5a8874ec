package repo

import (
	"context"
	"database/sql"

	"github.com/sqlock/sqlock/internal/batch"
	"github.com/sqlock/sqlock/internal/method"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/route"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// route completes what is known of a call, and returns its route.
func (t Table) route(ctx context.Context, c route.Call) route.Route {
	return route.Choose(t.describe(ctx, c), t.facts(ctx))
}

func (t Table) describe(ctx context.Context, c route.Call) route.Call {
	c.Joined, c.Fenced, c.ByFurtherKey = t.binding().Joined(ctx) != nil, txn.Fenced(ctx), t.by != nil
	c.HasOptions, c.HasIsolation = t.options != nil, t.options != nil && t.options.TxOptions != sql.TxOptions{}
	return c
}

func (t Table) facts(ctx context.Context) route.Facts {
	pool := t.runner.Pool()
	f := route.Facts{
		Combine: t.combine, LocksFirst: !t.rows.TrustsVersion, Offers: t.offers, TakesShortcuts: t.runner.TakesShortcuts(),
		SharesTransactions: pool.KnowsPartitions() && !pool.Engine().Unrecognized(), InTest: t.runner.ForcesFaults() || pool.IsConfined(),
	}
	f.Triggers, f.Fresh = t.rows.Catalog.LastTriggers(pool.PartitionOf(ctx))
	return f
}

// A shortcut tries to do a call without a transaction. It returns the call's outcome, or else the work that still needs one.
type shortcut func(on *txn.Autocommit, rows store.Shaped) (rest txn.Func, err error)

// allow gives a call its shortcut, if its route has one.
func (t Table) allow(ctx context.Context, r route.Route, c *method.Call, try shortcut) {
	if r.Way != route.Shortcut {
		return
	}
	c.Shortcut = func(on *txn.Autocommit) (txn.Func, error) {
		if rows, ok := t.rows.ShapedAlone(ctx, on); ok {
			return try(on, rows)
		}
		return c.Work, nil
	}
}

func unless(done bool, rest txn.Func) txn.Func {
	if done {
		return nil
	}
	return rest
}

// send runs a write of one row when its turn has come, unless a batch has served it. shared is needed only if the route allows that.
func (t Table) send(ctx context.Context, r route.Route, key table.Key, c *method.Call, shared *batch.OneWrite) error {
	turn, served, err := t.queues.Await(ctx, r, key, t.options, shared)
	if served {
		return err
	}
	defer turn.End()
	return c.Run(ctx)
}

// sendOther is send for a write that has only the plain route. In a transaction of its own
// it is not retried for being stale, since another attempt would send the same version.
func (t Table) sendOther(ctx context.Context, operation string, key table.Key, work txn.Func) error {
	c := t.call(operation, work)
	c.Own.CallersVersion = true
	return t.send(ctx, t.route(ctx, route.Call{NewKey: !key.IsComplete()}), key, c, nil)
}

// updateCall returns a call that applies w, and gives keep the row as it then is.
func (t Table) updateCall(ctx context.Context, r route.Route, operation string, plain table.Write, keep func(record.Row) error) *method.Call {
	w := store.Write{Write: plain}
	c := t.call(operation, func(ctx context.Context, scope *txn.Scope) error { return t.rows.Update(ctx, scope, w, keep) })
	c.Own.CallersVersion = true
	t.allow(ctx, r, c, func(on *txn.Autocommit, rows store.Shaped) (txn.Func, error) {
		done, err := rows.UpdateAlone(on, w, keep)
		return unless(done, c.Work), err
	})
	return c
}
