package repo

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/clause"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/route"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// Update stores a whole row if its version holds.
//
//go:noinline
func (t Table) Update(ctx context.Context, model, stored any) error {
	return t.do(ctx, func(u *use) error {
		w, given, err := u.versionedWrite(model)
		if err != nil {
			return err
		}
		for i, c := range u.rows.Columns {
			if c.Fixed == "" && !c.OnUpdate {
				w.Changes = append(w.Changes, table.Change{Column: c, Value: given[i]})
			}
		}
		return u.update(ctx, "Update", store.Write{Write: w, Whole: true}, stored)
	})
}

// Patch makes changes to a row if conditions hold.
//
//go:noinline
func (t Table) Patch(ctx context.Context, pointer, clauses, stored any) error {
	return t.do(ctx, func(u *use) error {
		w, err := u.writeAt(pointer, clauses)
		if err != nil {
			return err
		}
		return u.update(ctx, "Patch", store.Write{Write: w}, stored)
	})
}

func (u *use) update(ctx context.Context, operation string, w store.Write, stored any) error {
	r := u.route(ctx, route.Call{Operation: route.Update, ChangesNothing: len(w.Changes) == 0, ReadsFirst: w.Whole && slices.ContainsFunc(w.Changes, table.Change.MayLose)})
	return value.ResetOn(stored, u.send(ctx, r, w.Key, u.updateCall(r, operation, w, u.rows.Into(stored))))
}

// PatchMany takes a slice of keys, and patches all of their rows or none.
//
//go:noinline
func (t Table) PatchMany(ctx context.Context, slice, clauses, models any) error {
	return t.do(ctx, func(u *use) error {
		keys, err := u.keysAt("PatchMany", slice)
		if err != nil {
			return err
		}
		w, err := u.rows.WriteFor(table.Key{}, clause.List(clauses))
		if err != nil || len(keys) == 0 {
			return err
		}
		u.wantsAll(keys)
		c := u.call("PatchMany", func(ctx context.Context, scope *txn.Scope) error {
			patched, err := u.rows.UpdateMany(ctx, scope, w, keys)
			table.CopyAll(models, patched)
			return err
		})
		c.Own.CallersVersion = true
		return value.ResetOn(models, c.Run(ctx))
	})
}

// CompareAndSwap stores the columns in which changed differs from old, if the row still equals old.
//
//go:noinline
func (t Table) CompareAndSwap(ctx context.Context, old, changed, stored any) error {
	return t.do(ctx, func(u *use) error {
		key, expected, err := u.keyAndValues(old)
		if err != nil {
			return err
		}
		wanted, err := u.rows.Values(changed)
		if err != nil {
			return err
		}
		changes, err := u.rows.ChangesBetween(expected, wanted)
		if err != nil {
			return err
		}
		return value.ResetOn(stored, u.sendOther(ctx, "CompareAndSwap", key, func(ctx context.Context, scope *txn.Scope) error {
			row, err := u.rows.LockIfEqual(ctx, scope, key, engine.Lock{NoKey: true}, u.rows.Columns, expected, changes...)
			if err != nil {
				return err
			}
			return u.rows.Update(ctx, scope, store.Write{Write: table.Write{Key: key, Changes: changes}, Held: &row, Whole: true}, u.rows.Into(stored))
		}))
	})
}

func (u *use) versionedWrite(model any) (w table.Write, given []any, err error) {
	if w.Key, given, err = u.keyAndValues(model); err != nil {
		return w, nil, err
	}
	version, err := u.rows.VersionIs(given[u.rows.Version.Index])
	w.Conditions = []table.Condition{version}
	return w, given, err
}

func (u *use) writeAt(pointer, clauses any) (table.Write, error) {
	key, err := u.keyAt(pointer)
	if err != nil {
		return table.Write{}, err
	}
	return u.rows.WriteFor(key, clause.List(clauses))
}
