package repo

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/txn"
)

func (p *plan) hasNoArbiter(key rowKey) bool {
	if key.by != nil {
		return key.by.NoArbiter
	}
	return p.layout.NoArbiter
}

// insertDeferrable is insertUnlessTaken for a deferrable key, which ON CONFLICT refuses.
func (p *plan) insertDeferrable(ctx context.Context, scope *txn.Scope, rows []newRow) (stored []any, _ error) {
	key, table := rows[0].key, p.names()
	table.Key = nil
	for _, c := range p.columnsOf(key) {
		table.Key = append(table.Key, c.Name)
	}
	keys, err := engine.UniqueKeysWithin(ctx, scope, table)
	if err != nil {
		return nil, err
	}
	err = inSavepoint(ctx, scope, func(ctx context.Context, scope *txn.Scope) (err error) {
		// Such a key lets two racers both insert. Each one's check would then wait for the other.
		if err := engine.LockKey(ctx, scope, table, int32(crc32.ChecksumIEEE([]byte(key.queue())))); err != nil {
			return err
		}
		// The racer before may have inserted the row. A twin of it would deadlock with anyone who is changing that row.
		// Above READ COMMITTED the snapshot can hide the row, and such a deadlock is retried.
		switch taken, err := p.hasRow(ctx, scope, key); {
		case err != nil:
			return err
		case taken:
			return sqlock.ErrExists
		}
		if stored, err = p.insertBatch(ctx, scope, rows); err != nil {
			return err
		}
		return checkNow(ctx, scope, keys)
	})
	if errors.Is(err, sqlock.ErrExists) {
		_, index := engine.Constraint(err, engine.Duplicate)
		stored, err = nil, p.conflictIfUnseen(ctx, scope, key, keys, index)
	}
	if err != nil {
		scope.Note(err)
	}
	return stored, err
}

// checkNow checks the keys, and leaves them as deferred as they were.
func checkNow(ctx context.Context, scope *txn.Scope, keys engine.UniqueKeys) error {
	if keys.Check == "" {
		return nil
	}
	return tryInSavepoint(ctx, scope, func(ctx context.Context, scope *txn.Scope) (keep bool, err error) {
		_, err = scope.Exec(ctx, keys.Check)
		return false, err
	})
}

// conflictIfUnseen gives a conflict, as ON CONFLICT would, if the row that has the key in an index is newer than the snapshot.
func (p *plan) conflictIfUnseen(ctx context.Context, scope *txn.Scope, key rowKey, keys engine.UniqueKeys, index string) error {
	var tests []expr
	for i, c := range p.columnsOf(key) {
		if slices.Contains(keys.Columns[index], c.Name) {
			tests = append(tests, have([]*column{c}, key.values[i:])...)
		}
	}
	if len(tests) == 0 {
		return nil
	}
	options, err := scope.Characteristics(ctx)
	if err != nil || options.Isolation < sql.LevelRepeatableRead {
		return err
	}
	query := p.statement("SELECT 1 FROM ", p.table, " WHERE ").join(" AND ", tests)
	if seen, err := scope.Scan(ctx, query.String(), query.args, new(int)); seen || err != nil {
		return err
	}
	// The duplicate may be among the caller's own rows, which have until COMMIT to differ.
	switch err := checkNow(ctx, scope, keys); {
	case errors.Is(err, sqlock.ErrExists):
		return nil
	case err != nil:
		return err
	}
	return fmt.Errorf("%w: %s: the row that has the key is newer than the snapshot", sqlock.ErrConflict, p.name)
}
