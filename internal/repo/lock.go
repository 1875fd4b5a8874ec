package repo

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/route"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// Lock reads a row and locks it.
func (t Table) Lock(ctx context.Context, pointer any, lock engine.Lock, model any) error {
	key, err := t.keyAt(pointer)
	if err != nil {
		return err
	}
	if _, err := t.rows.Server.Syntax.LockClause(lock); err != nil {
		return err
	}
	return t.read(ctx, "Lock", model, func(ctx context.Context, scope *txn.Scope) error { return t.rows.Lock(ctx, scope, key, lock, model) })
}

// LockMany takes a slice of keys. It locks their rows in the order of the table's own key, and returns them in the caller's.
func (t Table) LockMany(ctx context.Context, slice any, lock engine.Lock, models any) error {
	keys, err := t.keysAt("LockMany", slice)
	if err != nil || len(keys) == 0 {
		return err
	}
	if _, err := t.rows.Server.Syntax.LockClause(lock); err != nil {
		return err
	}
	return value.ResetOn(models, t.call("LockMany", func(ctx context.Context, scope *txn.Scope) error {
		locked, err := t.rows.LockMany(ctx, scope, t.by, table.ValuesOf(keys), lock)
		table.CopyAll(models, locked)
		return err
	}).Run(ctx))
}

// Verify takes a shared lock on a row, and fails if the row has changed since it was read.
func (t Table) Verify(ctx context.Context, model any) error {
	key, expected, err := t.keyAndValues(model)
	if err != nil {
		return err
	}
	witnesses := t.rows.Columns
	if t.rows.TrustsVersion {
		witnesses = []*table.Column{t.rows.Version}
	}
	return t.call("Verify", func(ctx context.Context, scope *txn.Scope) error {
		_, err := t.rows.LockIfEqual(ctx, scope, key, engine.Lock{Shared: true}, witnesses, expected)
		return err
	}).Run(ctx)
}

// Claim takes up to limit rows that nobody holds, by the layout's nth claim.
func (t Table) Claim(ctx context.Context, n, limit int, params []any, models any) error {
	if t.unusable != nil || limit == 0 {
		return t.unusable
	}
	if most := store.MaxKeys(t.rows.Key); limit < 0 || limit > most {
		return fmt.Errorf("sqlock: %s: a claim takes from 0 to %d rows, not %d", t.rows.Name, most, limit)
	}
	wanted := store.Claim{Table: t.rows, Spec: t.rows.Layout.Claims[n], Params: params, Limit: limit}
	var claimed []any
	c := t.call("Claim", func(ctx context.Context, scope *txn.Scope) (err error) {
		claimed, err = wanted.Take(ctx, scope)
		return err
	})
	// Above this level InnoDB locks gaps, and workers wait for each other.
	c.Own.Isolation = sql.LevelReadCommitted
	r := t.route(ctx, route.Call{Operation: route.Claim, ChangesNothing: len(wanted.Spec.Set) == 0})
	t.allow(ctx, r, c, func(on *txn.Autocommit, rows store.Shaped) (_ txn.Func, err error) {
		claimed, err = rows.ClaimAlone(on, wanted)
		return unless(len(claimed) > 0 || err != nil, c.Work), err
	})
	err := c.Run(ctx)
	if err == nil && len(claimed) > 0 {
		table.CopyAll(models, claimed)
	}
	return err
}
