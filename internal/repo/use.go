package repo

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/batch"
	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/method"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// A use is one call of a method, on the column types that the server is thought to have.
type use struct {
	Table
	rows   *store.Table
	queues *batch.Table
	// further is nil unless the method takes a further key.
	further   *table.FurtherKey
	partition string
	// asked is set once the types are known to be the server's. running is set once the call's arguments have been converted.
	asked, running bool
}

// maxRevisions is how often one call begins again because a migration has changed its table.
const maxRevisions = 4

// errRounds has a call ask for the column types first. Under others, its key would name another row.
var errRounds = errors.New("sqlock: the column's type rounds the value")

// do runs a method. The types are confirmed on the call's own connection, so the method first converts its
// arguments by the last that were seen. It runs again if those prove wrong, which is before it has done anything.
func (t Table) do(ctx context.Context, run func(*use) error) (err error) {
	if t.unusable != nil {
		return t.unusable
	}
	u := &use{Table: t, partition: t.partition(ctx)}
	for range maxRevisions {
		u.begin()
		switch err = run(u); {
		case err == nil:
			return nil
		case errors.Is(err, store.ErrRevised):
			u.asked = true
		case errors.Is(err, errRounds):
			if err = u.ask(ctx); err != nil && !errors.Is(err, store.ErrRevised) {
				return err
			}
		case !u.mayRefuseWrongly(ctx, err) || !errors.Is(u.ask(ctx), store.ErrRevised):
			return err
		}
	}
	return err
}

// mayRefuseWrongly reports whether the server's column types might take what the last ones have refused.
func (u *use) mayRefuseWrongly(ctx context.Context, err error) bool {
	if scope := u.binding().Joined(ctx); u.asked || scope != nil && scope.Failed() {
		return false
	}
	return !u.running || errors.Is(err, sqlock.ErrOverflow) && !engine.FromServer(err)
}

func (t Table) partition(ctx context.Context) string {
	if scope := t.binding().Joined(ctx); scope != nil {
		return scope.Partition()
	}
	return t.runner.Pool().CatalogPartition(ctx)
}

// latest returns the table with the column types that a partition was last seen to have.
func (p *plan) latest(partition string) *batch.Table {
	live, _ := p.described.Catalog.LastDefinition(partition)
	if live.Revision.Number == 0 {
		return p.described
	}
	return catalog.Built(live.Revision, func() *batch.Table { return p.described.Revised(live.Revision) })
}

func (u *use) begin() {
	u.queues = u.latest(u.partition)
	if u.rows, u.running = u.queues.Table, false; u.by > 0 {
		u.further = u.rows.FurtherKeys[u.by-1]
	}
}

// ask confirms the table by a new answer.
func (u *use) ask(ctx context.Context) error {
	u.asked = true
	u.rows.Catalog.Doubt(u.partition)
	if u.binding().ReadsAlone(ctx) {
		return u.rows.ConfirmAlone(ctx, txn.Lookups{Pool: u.runner.Pool()}, u.partition, u.further)
	}
	c := &method.Call{Binding: u.binding(), Table: u.rows.Name, Operation: "Describe", Work: u.Confirm}
	c.Own.ReadOnly = true
	return c.Run(ctx)
}

// Confirm implements method.Call's Confirm.
func (u *use) Confirm(ctx context.Context, scope *txn.Scope) error {
	u.partition = scope.Partition() // The connection may see other tables than most do.
	return u.rows.Confirm(ctx, scope, u.further)
}

// call returns a call of one of the table's methods.
func (u *use) call(operation string, work txn.Func) *method.Call {
	u.running = true
	return &method.Call{Binding: u.binding(), Table: u.rows.Name, Operation: operation, Options: u.options, Confirm: u, Work: work}
}

// keyAt converts the key that pointer points to.
func (u *use) keyAt(pointer any) (table.Key, error) {
	key, err := u.rows.KeyAt(u.further, pointer)
	if err == nil && !u.asked && u.rows.RoundsKey(key) {
		err = errRounds
	}
	return key, err
}

// keysAt converts a slice of keys.
func (u *use) keysAt(operation string, slice any) (keys []table.Key, err error) {
	given, most := reflect.ValueOf(slice), store.MaxKeys(u.rows.Key)
	if u.further != nil {
		most = min(most, store.MaxKeys(u.further.Columns))
	}
	if given.Len() > most {
		u.asked = true // No type would change that.
		return nil, fmt.Errorf("sqlock: %s: %s takes at most %d keys, not %d", u.rows.Name, operation, most, given.Len())
	}
	keys = make([]table.Key, given.Len())
	for i := range keys {
		if keys[i], err = u.keyAt(given.Index(i).Addr().Interface()); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// keyAndValues converts a whole row. That has most likely been read, so if a column would round it, the column has changed.
func (u *use) keyAndValues(model any) (table.Key, []any, error) {
	key, err := u.rows.KeyOf(model)
	if err != nil {
		return key, nil, err
	}
	if !u.asked && table.Rounds(u.rows.Columns, u.rows.Model.Fields(model)) {
		return key, nil, errRounds
	}
	values, err := u.rows.Values(model)
	return key, values, err
}
