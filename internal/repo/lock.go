package repo

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/sqlock/sqlock/internal/claim"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/route"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// Lock reads a row and locks it.
func (t Table) Lock(ctx context.Context, pointer any, lock engine.Lock, model any) error {
	return t.do(ctx, func(u *use) error {
		key, err := u.keyAt(pointer)
		if err != nil {
			return err
		}
		if _, err := u.rows.Server.Syntax.LockClause(lock); err != nil {
			return err
		}
		u.wants(key)
		return u.read(ctx, "Lock", inTransaction, model, func(ctx context.Context, scope *txn.Scope) error { return u.rows.Lock(ctx, scope, key, lock, model) })
	})
}

// LockMany takes a slice of keys. It locks their rows in the order of the table's own key, and returns them in the caller's.
func (t Table) LockMany(ctx context.Context, slice any, lock engine.Lock, models any) error {
	return t.do(ctx, func(u *use) error {
		keys, err := u.keysAt("LockMany", slice)
		if err != nil || len(keys) == 0 {
			return err
		}
		if _, err := u.rows.Server.Syntax.LockClause(lock); err != nil {
			return err
		}
		u.wantsAll(keys)
		return value.ResetOn(models, u.call("LockMany", func(ctx context.Context, scope *txn.Scope) error {
			locked, err := u.rows.LockMany(ctx, scope, u.further, table.ValuesOf(keys), lock)
			table.CopyAll(models, locked)
			return err
		}).Run(ctx))
	})
}

// Verify takes a shared lock on a row, and fails if the row has changed since it was read.
//
//go:noinline
func (t Table) Verify(ctx context.Context, model any) error {
	return t.do(ctx, func(u *use) error {
		key, expected, err := u.keyAndValues(model)
		if err != nil {
			return err
		}
		u.wants(key)
		witnesses := u.rows.Columns
		if u.rows.TrustsVersion {
			witnesses = []*table.Column{u.rows.Version}
		}
		return u.call("Verify", func(ctx context.Context, scope *txn.Scope) error {
			_, err := u.rows.LockIfEqual(ctx, scope, key, engine.Lock{Shared: true}, witnesses, expected)
			return err
		}).Run(ctx)
	})
}

// Claim takes up to limit rows that nobody holds, by the layout's nth claim.
//
//go:noinline
func (t Table) Claim(ctx context.Context, n, limit int, params []any, models any) error {
	return t.do(ctx, func(u *use) error {
		if limit == 0 {
			return nil
		}
		wanted := store.Claim{Table: u.rows.Table, Spec: u.rows.Layout.Claims[n], Params: params, Limit: limit}
		if most := claim.MaxRows(wanted); limit < 0 || limit > most {
			return fmt.Errorf("sqlock: %s: a claim takes from 0 to %d rows, not %d", u.rows.Name, most, limit)
		}
		var claimed []any
		var taking claim.Call
		defer taking.End()
		c := u.call("Claim", func(ctx context.Context, scope *txn.Scope) (err error) {
			claimed, err = taking.Take(ctx, scope, u.rows, wanted)
			return err
		})
		// Above this level InnoDB locks gaps, and workers wait for each other.
		c.Own.Isolation = sql.LevelReadCommitted
		r := u.route(ctx, route.Call{Operation: route.Claim, ChangesNothing: len(wanted.Spec.Set) == 0, ReadsFirst: !claim.IsPlain(u.rows, wanted)})
		if r.Way == route.Shortcut {
			c.Shortcut = &shortcut{u.rows.Table, c, func(on *txn.Autocommit, rows store.Shaped) (_ bool, err error) {
				claimed, err = rows.ClaimAlone(on, wanted)
				return len(claimed) > 0 || err != nil, err
			}}
		}
		err := c.Run(ctx)
		if err == nil && len(claimed) > 0 {
			table.CopyAll(models, claimed)
		}
		return err
	})
}
