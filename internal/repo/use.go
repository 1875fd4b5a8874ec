package repo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/batch"
	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/family"
	"github.com/sqlock/sqlock/internal/method"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/waiting"
)

// A use is one call of a method, on the column types that the server is thought to have.
type use struct {
	Table
	rows   *family.Table
	queues *batch.Table
	// further is nil unless the method takes a further key.
	further   *table.FurtherKey
	partition string
	// revision is nil until the call has found the last types to be wrong.
	revision *catalog.Revision
	// asked is set once the types are known to be the server's. running is set once the call's arguments have been converted.
	asked, running bool
	// own is the call that was made last.
	own method.Call
	// listed shows the call to HotRows. only has its key, if it names one row.
	listed waiting.Call
	only   [1]table.Key
	// foreign is set if the call's error is not about this table, as when it is a callback's.
	foreign bool
}

// maxRevisions is how often one call begins again because a migration has changed its table.
const maxRevisions = 4

// These have a call ask for the column types first. Under others, it would name another row, or keep more of a value.
var (
	errRounds    = errors.New("sqlock: the column's type rounds the value")
	errRoundsKey = fmt.Errorf("%w of the key", errRounds)
)

// do runs a method. The types are confirmed on the call's own connection, so the method first converts its
// arguments by the last that were seen. It runs again if those prove wrong, which is before it has done anything.
func (t Table) do(ctx context.Context, run func(*use) error) (err error) {
	if t.unusable != nil {
		return t.unusable
	}
	u := &use{Table: t, partition: t.partition(ctx)}
	defer func() {
		if u.listed.Leave(); err != nil {
			err = u.namingRow(err)
		}
	}()
	for range maxRevisions {
		u.begin()
		switch err = run(u); {
		case err == nil:
			return nil
		case u.isRevised(err):
		case errors.Is(err, errRounds):
			if err = cmp.Or(u.ask(ctx), u.requireKeyTypes(err)); err != nil && !u.isRevised(err) {
				return err
			}
		case !u.mayRefuseWrongly(ctx, err) || !u.isRevised(u.ask(ctx)):
			return err
		}
	}
	return err
}

// isRevised reports whether the call has to begin again, and notes the types that it is to use.
func (u *use) isRevised(err error) bool {
	var revised *store.RevisedError
	if !errors.As(err, &revised) {
		return false
	}
	if revised.Catalog == u.rows.Catalog { // A CombinedTx has other tables too.
		u.asked, u.revision = true, revised.Revision
	}
	return true
}

// requireKeyTypes refuses to round a key by types that the server has not confirmed.
func (u *use) requireKeyTypes(rounding error) error {
	if live, _ := u.rows.Catalog.LastDefinition(u.partition); live.Columns != nil || !errors.Is(rounding, errRoundsKey) {
		return nil
	}
	return fmt.Errorf("sqlock: %s: the key is finer than its column, whose type on the server cannot be read; round the key first", u.rows.Name)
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
	return p.revised(live.Revision)
}

func (p *plan) revised(r *catalog.Revision) *batch.Table {
	if r.Number == 0 {
		return p.described
	}
	return catalog.Built(r, func() *batch.Table { return p.described.Revised(r) })
}

func (u *use) begin() {
	if u.revision == nil {
		u.queues = u.latest(u.partition)
	} else {
		u.queues = u.revised(u.revision)
	}
	if u.rows, u.running = u.queues.Table, false; u.by > 0 {
		u.further = u.rows.FurtherKeys[u.by-1]
	}
}

// ask confirms the table by a new answer.
func (u *use) ask(ctx context.Context) error {
	u.asked = true
	u.rows.Catalog.Doubt(u.partition)
	if u.binding().ReadsAlone(ctx) {
		return u.confirmAlone(ctx)
	}
	c := &method.Call{Binding: u.binding(), Table: u.rows.Name, Operation: "Describe", Work: u.Confirm}
	c.Own.ReadOnly = true
	return c.Run(ctx)
}

// Confirm implements method.Call's Confirm.
func (u *use) Confirm(ctx context.Context, scope *txn.Scope) error {
	u.partition = scope.Partition() // The connection may see other tables than most do.
	return u.rows.Confirm(ctx, scope, store.Need{By: u.further, Sure: u.asked})
}

func (u *use) confirmAlone(ctx context.Context) error {
	pool := u.runner.Pool()
	return u.rows.ConfirmAlone(ctx, txn.Lookups{Pool: pool}, u.partition, pool.KnowsPartitions(), store.Need{By: u.further, Sure: u.asked})
}

// call returns a call of one of the table's methods.
func (u *use) call(operation string, work txn.Func) *method.Call {
	u.running = true
	u.own = method.Call{Binding: u.binding(), Table: u.rows.Name, Operation: operation, Options: u.options, Confirm: u, Work: work}
	return &u.own
}

// keyAt converts the key that pointer points to.
func (u *use) keyAt(pointer any) (table.Key, error) {
	key, err := u.rows.KeyAt(u.further, pointer)
	if err == nil && !u.asked && u.rows.RoundsKey(key) {
		err = errRoundsKey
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
