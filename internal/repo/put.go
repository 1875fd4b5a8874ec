package repo

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/clause"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// insertRounds is how often we try again. An insert can find its key taken and then find no row, if somebody deleted it in between.
const insertRounds = 2

// Put inserts a row or, if its key is taken, patches it.
//
// It is not the servers' upsert, because MySQL's changes whichever row has any of the new row's unique keys.
func (t Table) Put(ctx context.Context, fields []any, clauses []*clause.Clause, stored any) error {
	row, err := t.keyedRow("Put", fields)
	if err != nil {
		return err
	}
	w, err := t.rows.WriteFor(row.Key, clauses)
	if err != nil {
		return err
	}
	if len(w.Changes) == 0 {
		w.Changes = t.rows.Overwriting(row)
	}
	return value.ResetOn(stored, t.sendOther(ctx, "Put", w.Key, func(ctx context.Context, scope *txn.Scope) error {
		return t.put(ctx, scope, row, w, stored)
	}))
}

func (t Table) put(ctx context.Context, scope *txn.Scope, row table.NewRow, w table.Write, stored any) (err error) {
	var exists bool
	var inserted any
	if row.Key.IsComplete() {
		exists, inserted, err = t.rows.Engine.Probe(ctx, t.rows, scope, row)
	}
	for round := 0; err == nil && inserted == nil; round, exists = round+1, true {
		if exists {
			if err := t.rows.Update(ctx, scope, store.Write{Write: w}, t.rows.Into(stored)); !errors.Is(err, sqlock.ErrNotFound) {
				return err
			}
		}
		inserted, err = t.tryInsert(ctx, scope, row, round)
	}
	if err != nil {
		return err
	}
	return t.deliver(scope, row, inserted, stored)
}

// GetOrInsert reads the row that has a new row's key, or else inserts that. It never changes a row.
func (t Table) GetOrInsert(ctx context.Context, fields []any, stored any) (created bool, _ error) {
	row, err := t.keyedRow("GetOrInsert", fields)
	if err != nil {
		return false, err
	}
	if !row.Key.IsComplete() {
		return false, fmt.Errorf("sqlock: %s: GetOrInsert needs a whole key, but a part of it is nil; use Insert for a key that the server chooses", t.rows.Name)
	}
	// Most calls find their row, and need no transaction.
	if t.readsAlone(ctx) {
		if err := t.lookUp(ctx, "GetOrInsert", row.Key, stored); !errors.Is(err, sqlock.ErrNotFound) && !errors.Is(err, sqlock.ErrUnavailable) {
			return false, err
		}
	}
	err = t.sendOther(ctx, "GetOrInsert", row.Key, func(ctx context.Context, scope *txn.Scope) (err error) {
		created, err = t.getOrInsert(ctx, scope, row, stored)
		return err
	})
	return created && err == nil, value.ResetOn(stored, err)
}

// getOrInsert reads without a lock at first, since on InnoDB those who lock a missing row deadlock when they insert it.
func (t Table) getOrInsert(ctx context.Context, scope *txn.Scope, row table.NewRow, stored any) (created bool, err error) {
	err = t.getFirst(ctx, scope, row.Key, stored)
	for round := 0; errors.Is(err, sqlock.ErrNotFound) && !scope.Failed(); round++ {
		switch inserted, err := t.tryInsert(ctx, scope, row, round); {
		case err != nil:
			return false, err
		case inserted != nil:
			return true, t.deliver(scope, row, inserted, stored)
		}
		err = t.rows.GetTaken(ctx, scope, row.Key, stored)
	}
	return false, err
}

// getFirst makes a plain read. It gives up the snapshot if it can, unless the caller has asked for consistent reads.
func (t Table) getFirst(ctx context.Context, scope *txn.Scope, key table.Key, stored any) (outcome error) {
	if scope.Attempt().Options().TxOptions == (sql.TxOptions{}) {
		peeked, err := scope.Peek(ctx, func() error {
			if outcome = t.rows.Get(ctx, scope, key, stored); scope.Failed() {
				return outcome
			}
			return nil
		})
		if peeked || err != nil {
			return cmp.Or(err, outcome)
		}
	}
	if err := scope.BeforeRead(ctx); err != nil {
		return err
	}
	return t.rows.Get(ctx, scope, key, stored)
}

// keyedRow returns a new row with the key that t goes by. It refuses NULL there, which would match no row, not even its own.
func (t Table) keyedRow(operation string, fields []any) (row table.NewRow, err error) {
	if t.unusable != nil {
		return row, t.unusable
	}
	if row, err = t.rows.NewRow(fields); err != nil {
		return row, err
	}
	if t.by != nil {
		row = t.rows.KeyedBy(t.by, row)
	}
	for i, c := range t.rows.ColumnsOf(row.Key) {
		if row.Key.Values[i] == nil {
			return row, fmt.Errorf("sqlock: %s: %s needs a whole key, but %s is NULL", t.rows.Name, operation, c.Label)
		}
	}
	return row, nil
}

// tryInsert returns nil if a unique key is taken, so that its caller looks for the row again. In the last round that is ErrExists.
func (t Table) tryInsert(ctx context.Context, scope *txn.Scope, row table.NewRow, round int) (inserted any, _ error) {
	if err := t.rows.CheckNewRow(row); err != nil {
		return nil, err
	}
	if !row.Key.IsComplete() || round == insertRounds {
		return t.rows.InsertOne(ctx, scope, row)
	}
	return t.rows.Engine.InsertUnlessTaken(ctx, t.rows, scope, row)
}

// deliver gives the caller an inserted row. It refuses a key of 0 that MySQL has replaced with a number, since each call would make another row.
func (t Table) deliver(scope *txn.Scope, row table.NewRow, inserted, stored any) error {
	for _, c := range t.rows.ColumnsOf(row.Key) {
		if !row.AsksForNumber(c) || row.Leaves(c) {
			continue
		}
		kept, err := t.rows.ValuesIn(inserted, []*table.Column{c})
		if err == nil && kept[0] != int64(0) {
			err = fmt.Errorf("sqlock: %s: the server takes 0 in %s as a request for a new number, so it cannot be the key of this call", t.rows.Name, c.Label)
		}
		if err != nil {
			scope.Fail(err)
			return err
		}
	}
	table.Copy(stored, inserted)
	return nil
}
