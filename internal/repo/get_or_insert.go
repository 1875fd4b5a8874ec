package repo

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/txn"
)

// GetOrInsert reads the row that has a new row's key, or else inserts that. It never changes a row.
func (t Table) GetOrInsert(ctx context.Context, fields []any, stored any) (created bool, _ error) {
	p := t.plan
	row, err := t.keyedRow("GetOrInsert", fields)
	if err != nil {
		return false, err
	}
	if !row.key.isComplete() {
		return false, fmt.Errorf("sqlock: %s: GetOrInsert needs a whole key, but a part of it is nil; use Insert for a key that the server chooses", p.name)
	}
	// Most calls find their row, and need no transaction.
	if t.readsAlone(ctx) {
		if err := t.lookUp(ctx, "GetOrInsert", row.key, stored); !errors.Is(err, sqlock.ErrNotFound) && !errors.Is(err, sqlock.ErrUnavailable) {
			return false, err
		}
	}
	c := t.call("GetOrInsert", func(ctx context.Context, scope *txn.Scope) (err error) {
		created, err = p.getOrInsert(ctx, scope, row, stored)
		return err
	})
	err = t.runWrite(ctx, c, row.key)
	return created && err == nil, result(stored, err)
}

// getOrInsert reads without a lock at first, since on InnoDB those who lock a missing row deadlock when they insert it.
func (p *plan) getOrInsert(ctx context.Context, scope *txn.Scope, row newRow, stored any) (created bool, _ error) {
	lock, found := "", false
	read := func() error {
		reply, err := scope.Send(ctx, p.selectRow(row.key, lock).forRows(1), p.into(stored))
		found = len(reply.Rows) > 0
		return err
	}
	for round, err := 0, readFirst(ctx, scope, read); ; round, err = round+1, read() {
		if err != nil || found {
			return false, err
		}
		if created, err := p.tryInsert(ctx, scope, row, round, stored); created || err != nil {
			return created, err
		}
		// On other engines, an insert that meets a row newer than the snapshot has given a conflict.
		if p.engine.LocksSeePastSnapshot {
			lock, _ = p.engine.Syntax.LockClause(engine.Lock{Shared: true})
		}
	}
}

// readFirst makes a plain read. It gives up the snapshot if it can, unless the caller has asked for consistent reads.
func readFirst(ctx context.Context, scope *txn.Scope, read func() error) error {
	if scope.Attempt().Options().TxOptions == (sql.TxOptions{}) {
		if peeked, err := scope.Peek(ctx, read); peeked || err != nil {
			return err
		}
	}
	if err := scope.BeforeRead(ctx); err != nil {
		return err
	}
	return read()
}
