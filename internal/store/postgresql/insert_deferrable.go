package postgresql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// insertDeferrable is InsertUnlessTaken for a deferrable key, which ON CONFLICT refuses.
func insertDeferrable(ctx context.Context, t *store.Table, scope *txn.Scope, row table.NewRow) (stored any, _ error) {
	key, names := row.Key, t.Catalog.Names
	names.Key = nil
	for _, c := range t.ColumnsOf(key) {
		names.Key = append(names.Key, c.Name)
	}
	keys, err := catalog.UniqueKeysWithin(ctx, scope, names)
	if err != nil {
		return nil, err
	}
	err = store.InSavepoint(ctx, scope, func(ctx context.Context, scope *txn.Scope) (err error) {
		// Such a key lets two racers both insert. Each one's check would then wait for the other.
		if err := lockKey(ctx, t, scope, key); err != nil {
			return err
		}
		// The racer before may have inserted the row. A twin of it would deadlock with anyone who is changing that row.
		// Above READ COMMITTED the snapshot can hide the row, and such a deadlock is retried.
		switch taken, err := t.HasRow(ctx, scope, key); {
		case err != nil:
			return err
		case taken:
			return sqlock.ErrExists
		}
		if stored, err = t.InsertOne(ctx, scope, row); err != nil {
			return err
		}
		return checkNow(ctx, scope, keys)
	})
	if errors.Is(err, sqlock.ErrExists) {
		_, index := engine.Constraint(err, engine.Duplicate)
		stored, err = nil, conflictIfUnseen(ctx, t, scope, key, keys, index)
	}
	if err != nil {
		scope.Note(err)
	}
	return stored, err
}

// checkNow checks the keys, and leaves them as deferred as they were.
func checkNow(ctx context.Context, scope *txn.Scope, keys catalog.UniqueKeys) error {
	if keys.Check == "" {
		return nil
	}
	return store.TryInSavepoint(ctx, scope, func(ctx context.Context, scope *txn.Scope) (keep bool, err error) {
		_, err = scope.Exec(ctx, keys.Check)
		return false, err
	})
}

// conflictIfUnseen gives a conflict, as ON CONFLICT would, if the row that has the key in an index is newer than the snapshot.
func conflictIfUnseen(ctx context.Context, t *store.Table, scope *txn.Scope, key table.Key, keys catalog.UniqueKeys, index string) error {
	var tests []store.Expr
	for i, c := range t.ColumnsOf(key) {
		if slices.Contains(keys.Columns[index], c.Name) {
			tests = append(tests, t.Have([]*table.Column{c}, key.Values[i:])...)
		}
	}
	if len(tests) == 0 {
		return nil
	}
	options, err := scope.Characteristics(ctx)
	if err != nil || options.Isolation < sql.LevelRepeatableRead {
		return err
	}
	query := t.Statement("SELECT 1 FROM ", t.Quoted, " WHERE ").Join(" AND ", tests)
	if seen, err := query.Scan(ctx, scope, new(int)); seen || err != nil {
		return err
	}
	// The duplicate may be among the caller's own rows, which have until COMMIT to differ.
	switch err := checkNow(ctx, scope, keys); {
	case errors.Is(err, sqlock.ErrExists):
		return nil
	case err != nil:
		return err
	}
	return fmt.Errorf("%w: %s: the row that has the key is newer than the snapshot", sqlock.ErrConflict, t.Name)
}

// lockKey waits until no other transaction is inserting this key. The lock ends with its savepoint or its transaction.
func lockKey(ctx context.Context, t *store.Table, scope *txn.Scope, key table.Key) error {
	const lock = "SELECT pg_advisory_xact_lock(to_regclass($1::text)::oid::int, $2::int) IS NULL"
	_, err := scope.Read(ctx, lock, []any{t.Quoted, int64(int32(crc32.ChecksumIEEE([]byte(key.Identity()))))}, record.All)
	return err
}
