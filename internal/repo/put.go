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

// An insert can find its key taken and then find no row, if somebody deleted it in between. After
// quietRounds of that we ask which key is taken, and after maxRounds the last answer stands.
const (
	quietRounds = 2
	maxRounds   = 64
)

// Put inserts a row or, if its key is taken, patches it.
//
// It is not the servers' upsert, because MySQL's changes whichever row has any of the new row's unique keys.
//
//go:noinline
func (t Table) Put(ctx context.Context, fields []any, clauses, stored any) error {
	return t.do(ctx, func(u *use) error {
		row, err := u.keyedRow("Put", fields)
		if err != nil {
			return err
		}
		w, err := u.rows.WriteFor(row.Key, clause.List(clauses))
		if err != nil {
			return err
		}
		return value.ResetOn(stored, u.sendOther(ctx, "Put", w.Key, func(ctx context.Context, scope *txn.Scope) error {
			return u.put(ctx, scope, row, w, stored)
		}))
	})
}

func (u *use) put(ctx context.Context, scope *txn.Scope, row table.NewRow, patch table.Write, stored any) (err error) {
	w := store.Write{Write: patch, Whole: len(patch.Changes) == 0}
	if live := u.rows.Live(scope); w.Whole {
		w.Changes = u.rows.Overwriting(row, func(c *table.Column) bool {
			column, _ := live.Column(c.Name)
			return column.ComputesDefault
		})
	}
	var exists bool
	var inserted any
	if err = u.rows.BeforePut(ctx, scope, row, w.Changes); err == nil && row.Key.IsComplete() {
		exists, inserted, err = u.rows.Engine.Probe(ctx, u.rows.Table, scope, row)
	}
	for round := 0; err == nil && inserted == nil; round, exists = round+1, true {
		if exists {
			if err := u.rows.Update(ctx, scope, w, u.rows.Into(stored)); !errors.Is(err, sqlock.ErrNotFound) {
				return err
			}
		}
		if err = u.rows.CheckGone(scope, w.Write); err == nil {
			inserted, err = u.tryInsert(ctx, scope, row, round)
		}
	}
	if err != nil {
		return err
	}
	return u.deliver(ctx, scope, row, inserted, stored)
}

// GetOrInsert reads the row that has a new row's key, or else inserts that. It never changes a row.
//
//go:noinline
func (t Table) GetOrInsert(ctx context.Context, fields []any, stored any) (created bool, err error) {
	err = t.do(ctx, func(u *use) error {
		row, err := u.keyedRow("GetOrInsert", fields)
		if err != nil {
			return err
		}
		if !row.Key.IsComplete() {
			return fmt.Errorf("sqlock: %s: GetOrInsert needs a whole key, but a part of it is nil; use Insert for a key that the server chooses", u.rows.Name)
		}
		// Most calls find their row, and need no transaction. If the catalog gives no answer, the transaction will do.
		if way, _ := u.wayToRead(ctx); way == alone {
			if err := u.lookUp(ctx, "GetOrInsert", row.Key, stored); !errors.Is(err, sqlock.ErrNotFound) && !errors.Is(err, sqlock.ErrUnavailable) {
				return err
			}
		}
		err = u.sendOther(ctx, "GetOrInsert", row.Key, func(ctx context.Context, scope *txn.Scope) (err error) {
			created, err = u.getOrInsert(ctx, scope, row, stored)
			return err
		})
		return value.ResetOn(stored, err)
	})
	return created && err == nil, err
}

// getOrInsert reads without a lock at first, since on InnoDB those who lock a missing row deadlock when they insert it.
func (u *use) getOrInsert(ctx context.Context, scope *txn.Scope, row table.NewRow, stored any) (created bool, err error) {
	err = u.getFirst(ctx, scope, row.Key, stored)
	for round := 0; errors.Is(err, sqlock.ErrNotFound) && !scope.Failed(); round++ {
		switch inserted, err := u.tryInsert(ctx, scope, row, round); {
		case err != nil:
			return false, err
		case inserted != nil:
			return true, u.deliver(ctx, scope, row, inserted, stored)
		}
		err = u.rows.GetTaken(ctx, scope, row.Key, stored)
	}
	return false, err
}

// getFirst makes a plain read. It gives up the snapshot if it can, unless the caller has asked for consistent reads.
func (u *use) getFirst(ctx context.Context, scope *txn.Scope, key table.Key, stored any) (outcome error) {
	if scope.Attempt().Options().TxOptions == (sql.TxOptions{}) {
		peeked, err := scope.Peek(ctx, func() error {
			if outcome = u.rows.Get(ctx, scope, key, stored); scope.Failed() {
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
	return u.rows.Get(ctx, scope, key, stored)
}

// keyedRow returns a new row with the key that t goes by. It refuses NULL there, which would match no row, not even its own.
func (u *use) keyedRow(operation string, fields []any) (row table.NewRow, err error) {
	if row, err = u.rows.NewRow(fields); err != nil {
		return row, err
	}
	if u.further != nil {
		row = u.rows.KeyedBy(u.further, row)
	}
	if !u.asked && row.Key.IsComplete() && u.rows.RoundsKey(row.Key) {
		return row, errRoundsKey
	}
	for i, c := range u.rows.ColumnsOf(row.Key) {
		if row.Key.Values[i] == nil {
			return row, fmt.Errorf("sqlock: %s: %s needs a whole key, but %s is NULL", u.rows.Name, operation, c.Label)
		}
	}
	return row, nil
}

// tryInsert returns nil if a unique key is taken, so that its caller looks for the row again. If that cannot help, it gives ErrExists.
func (u *use) tryInsert(ctx context.Context, scope *txn.Scope, row table.NewRow, round int) (inserted any, _ error) {
	if err := u.rows.CheckNewRow(row); err != nil {
		return nil, err
	}
	if err := u.rows.BeforeInsert(ctx, scope, row); err != nil {
		return nil, err
	}
	switch {
	case !row.Key.IsComplete() || round == maxRounds:
		return u.rows.InsertOne(ctx, scope, row)
	case round != quietRounds:
		return u.rows.Engine.InsertUnlessTaken(ctx, u.rows.Table, scope, row)
	}
	refusal := store.InSavepoint(ctx, scope, func(ctx context.Context, scope *txn.Scope) (err error) {
		inserted, err = u.rows.InsertOne(ctx, scope, row)
		return err
	})
	if errors.Is(refusal, sqlock.ErrExists) {
		if final, err := u.rows.KeepsKeyTaken(ctx, scope, row.Key, refusal); !final || err != nil {
			return nil, err
		}
	}
	if refusal != nil {
		scope.Note(refusal)
	}
	return inserted, refusal
}

// deliver gives the caller an inserted row. It refuses a key of 0 that MySQL has replaced with a number, since each call would make another row.
func (u *use) deliver(ctx context.Context, scope *txn.Scope, row table.NewRow, inserted, stored any) error {
	for _, c := range u.rows.ColumnsOf(row.Key) {
		if !row.AsksForNumber(c) || row.Leaves(c) {
			continue
		}
		kept, err := u.rows.ValuesIn(inserted, []*table.Column{c})
		if err == nil && kept[0] != int64(0) {
			err = fmt.Errorf("sqlock: %s: the server takes 0 in %s as a request for a new number, so it cannot be the key of this call", u.rows.Name, c.Label)
		}
		if err != nil {
			scope.Fail(err)
			return err
		}
	}
	table.Copy(stored, inserted)
	return u.rows.RaiseParentsOf(ctx, scope, []any{inserted}, nil)
}
