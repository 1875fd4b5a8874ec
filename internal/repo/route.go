package repo

import (
	"context"
	"database/sql"

	"github.com/sqlock/sqlock/internal/method"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/route"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// route completes what is known of a call, and returns its route.
func (u *use) route(ctx context.Context, c route.Call) route.Route {
	u.running = true
	return route.Choose(u.describe(ctx, c), u.facts())
}

func (u *use) describe(ctx context.Context, c route.Call) route.Call {
	c.Joined, c.Fenced, c.ByFurtherKey = u.binding().Joined(ctx) != nil, txn.Fenced(ctx), u.further != nil
	c.HasOptions, c.HasIsolation = u.options != nil, u.options != nil && u.options.TxOptions != sql.TxOptions{}
	return c
}

func (u *use) facts() route.Facts {
	pool := u.runner.Pool()
	live, _ := u.rows.Catalog.LastDefinition(u.partition)
	f := route.Facts{
		Combine: u.combine, LocksFirst: u.rows.LocksToModify || u.rows.Version == nil && !live.Stamped, TakesShortcuts: u.runner.TakesShortcuts(),
		SharesTransactions: pool.KnowsPartitions() && !pool.Engine().Unrecognized(), InTest: u.runner.ForcesFaults() || pool.IsConfined(),
	}
	if !u.rows.HasParent() {
		f.Offers = u.rows.Engine.Offers(u.rows.Table)
	}
	f.Triggers, f.Fresh = u.rows.Catalog.LastTriggers(u.partition)
	if u.combine {
		f.Singly = u.rows.Catalog.Singly(u.partition)
	}
	return f
}

// A shortcut tries to do a call in one statement, with no transaction. It reports false if the call still needs one.
type shortcut struct {
	rows *store.Table
	call *method.Call
	try  func(on *txn.Autocommit, rows store.Shaped) (done bool, _ error)
}

// RunAlone implements runner.Shortcut.
func (s *shortcut) RunAlone(ctx context.Context, on *txn.Autocommit) (txn.Func, error) {
	if rows, ok := s.rows.ShapedAlone(ctx, on); ok {
		if done, err := s.try(on, rows); done {
			return nil, err
		}
	}
	return s.call.Whole, nil
}

// send runs a write of one row when its turn has come.
func (u *use) send(ctx context.Context, r route.Route, key table.Key, c *method.Call) error {
	u.wants(key)
	turn, served, err := u.queues.Await(ctx, r, key, u.options, nil)
	if served {
		return err
	}
	defer turn.End()
	return c.Run(ctx)
}

// sendOther is send for a write that has only the plain route. In a transaction of its own
// it is not retried for being stale, since another attempt would send the same version.
func (u *use) sendOther(ctx context.Context, operation string, key table.Key, work txn.Func) error {
	c := u.call(operation, work)
	c.Own.CallersVersion = true
	return u.send(ctx, u.route(ctx, route.Call{NewKey: !key.IsComplete()}), key, c)
}

// updateCall returns a call that applies w, and gives keep the row as it then is.
func (u *use) updateCall(r route.Route, operation string, w store.Write, keep func(record.Row) error) *method.Call {
	c := u.call(operation, func(ctx context.Context, scope *txn.Scope) error { return u.rows.Update(ctx, scope, w, keep) })
	c.Own.CallersVersion = true
	if r.Way == route.Shortcut {
		c.Shortcut = &shortcut{u.rows.Table, c, func(on *txn.Autocommit, rows store.Shaped) (bool, error) { return rows.UpdateAlone(on, w, keep) }}
	}
	return c
}
