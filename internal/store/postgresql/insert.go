package postgresql

import (
	"context"
	"errors"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

func (postgres) Insert(ctx context.Context, t *store.Table, scope *txn.Scope, rows []table.NewRow) ([]any, error) {
	known, err := t.Triggers(ctx, scope)
	if err != nil {
		return nil, err
	}
	stored, err := returning(ctx, t, scope, known, t.InsertStatement(rows))
	if err == nil && len(stored) != len(rows) {
		return nil, t.Skipped(scope)
	}
	return stored, err
}

// returning runs an INSERT, and returns its rows as they are once its triggers have run, also those that are newer than known.
func returning(ctx context.Context, t *store.Table, scope *txn.Scope, known catalog.Triggers, insert *store.Statement) ([]any, error) {
	stored, err := mayRewrite(t, insert.Write(" RETURNING ", t.List), known, false).Models(ctx, scope, nil, &known.MayRewrite)
	if err != nil {
		return nil, store.FailIfApplied(scope, err)
	}
	return t.Settled(ctx, scope, known, stored)
}

func (postgres) FitTogether(*store.Table, table.NewRow, table.NewRow) bool { return true }

// An UPDATE of a missing row locks nothing.
func (postgres) Probe(context.Context, *store.Table, *txn.Scope, table.NewRow) (mayExist bool, inserted any, _ error) {
	return true, nil, nil
}

func (postgres) InsertUnlessTaken(ctx context.Context, t *store.Table, scope *txn.Scope, row table.NewRow) (stored any, _ error) {
	index := table.KeyIndex{Arbiter: t.Layout.Arbiter, NoArbiter: t.Layout.NoArbiter}
	if row.Key.By != nil {
		index = row.Key.By.Index
	}
	if index.NoArbiter {
		return insertDeferrable(ctx, t, scope, row)
	}
	known, err := t.Triggers(ctx, scope)
	if err != nil {
		return nil, err
	}
	// Unlike a plain INSERT, this gives a conflict if the row is newer than the snapshot.
	insert := func(ctx context.Context, scope *txn.Scope) error {
		rows, err := returning(ctx, t, scope, known, t.InsertStatement([]table.NewRow{row}).Write(" ON CONFLICT ", arbiter(t, index), "DO NOTHING"))
		if len(rows) > 0 {
			stored = rows[0]
		}
		return err
	}
	// ON CONFLICT that names one key still raises the errors of the others, also in a race for that key.
	raisesDuplicates := len(index.Arbiter) > 0
	if known.Absent && !raisesDuplicates {
		err := insert(ctx, scope)
		return stored, err
	}
	// The savepoint undoes what triggers did.
	err = store.TryInSavepoint(ctx, scope, func(ctx context.Context, scope *txn.Scope) (keep bool, _ error) {
		err := insert(ctx, scope)
		return stored != nil, err
	})
	if err == nil || raisesDuplicates && errors.Is(err, sqlock.ErrExists) {
		return stored, nil
	}
	scope.Note(err)
	return nil, err
}

// arbiter returns what ON CONFLICT must name on a table with a deferrable key, and otherwise "".
func arbiter(t *store.Table, index table.KeyIndex) string {
	if len(index.Arbiter) == 0 {
		return ""
	}
	target := t.Statement("(").Join(", ", t.Names(t.ColumnsCalled(index.Arbiter))).Write(") ")
	if index.Where != "" {
		target.Write("WHERE ", index.Where, " ")
	}
	return target.String()
}
