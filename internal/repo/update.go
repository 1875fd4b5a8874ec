package repo

import (
	"context"

	"github.com/sqlock/sqlock/internal/clause"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/route"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// Update stores a whole row if its version holds.
func (t Table) Update(ctx context.Context, model, stored any) error {
	w, given, err := t.versionedWrite(model)
	if err != nil {
		return err
	}
	for i, c := range t.rows.Columns {
		if c.Fixed == "" && !c.OnUpdate {
			w.Changes = append(w.Changes, table.Change{Column: c, Value: given[i]})
		}
	}
	return t.update(ctx, "Update", w, stored)
}

// Patch makes changes to a row if conditions hold.
func (t Table) Patch(ctx context.Context, pointer any, clauses []*clause.Clause, stored any) error {
	w, err := t.writeAt(pointer, clauses)
	if err != nil {
		return err
	}
	return t.update(ctx, "Patch", w, stored)
}

func (t Table) update(ctx context.Context, operation string, w table.Write, stored any) error {
	r := t.route(ctx, route.Call{Operation: route.Update, ChangesNothing: len(w.Changes) == 0})
	return value.ResetOn(stored, t.send(ctx, r, w.Key, t.updateCall(ctx, r, operation, w, t.rows.Into(stored)), nil))
}

// PatchMany takes a slice of keys, and patches all of their rows or none.
func (t Table) PatchMany(ctx context.Context, slice any, clauses []*clause.Clause, models any) error {
	keys, err := t.keysAt("PatchMany", slice)
	if err != nil {
		return err
	}
	w, err := t.rows.WriteFor(table.Key{}, clauses)
	if err != nil || len(keys) == 0 {
		return err
	}
	c := t.call("PatchMany", func(ctx context.Context, scope *txn.Scope) error {
		patched, err := t.rows.UpdateMany(ctx, scope, w, keys)
		table.CopyAll(models, patched)
		return err
	})
	c.Own.CallersVersion = true
	return value.ResetOn(models, c.Run(ctx))
}

// CompareAndSwap stores the columns in which changed differs from old, if the row still equals old.
func (t Table) CompareAndSwap(ctx context.Context, old, changed, stored any) error {
	key, expected, err := t.keyAndValues(old)
	if err != nil {
		return err
	}
	wanted, err := t.rows.Values(changed)
	if err != nil {
		return err
	}
	changes, err := t.rows.ChangesBetween(expected, wanted)
	if err != nil {
		return err
	}
	return value.ResetOn(stored, t.sendOther(ctx, "CompareAndSwap", key, func(ctx context.Context, scope *txn.Scope) error {
		row, err := t.rows.LockIfEqual(ctx, scope, key, engine.Lock{NoKey: true}, t.rows.Columns, expected)
		if err != nil {
			return err
		}
		return t.rows.Update(ctx, scope, store.Write{Write: table.Write{Key: key, Changes: changes}, Held: &row}, t.rows.Into(stored))
	}))
}

func (t Table) versionedWrite(model any) (w table.Write, given []any, err error) {
	if w.Key, given, err = t.keyAndValues(model); err != nil {
		return w, nil, err
	}
	version, err := t.rows.VersionIs(given[t.rows.Version.Index])
	w.Conditions = []table.Condition{version}
	return w, given, err
}

func (t Table) writeAt(pointer any, clauses []*clause.Clause) (table.Write, error) {
	key, err := t.keyAt(pointer)
	if err != nil {
		return table.Write{}, err
	}
	return t.rows.WriteFor(key, clauses)
}
