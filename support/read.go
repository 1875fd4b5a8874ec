package support

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/relay"
	"github.com/sqlock/sqlock/internal/servererr"
	"github.com/sqlock/sqlock/internal/txn"
)

// A rowKey is a key both as the caller gave it and as the driver takes it.
type rowKey struct {
	typed  any
	values []any
}

// isComplete is false for a new row's key that the server is to fill.
func (k rowKey) isComplete() bool {
	return !slices.ContainsFunc(k.values, func(value any) bool { return value == absent{} })
}

// keyIs matches the row with this key, unless it is deleted.
func (p *plan) keyIs(key []any) []expr { return append(p.hasKey(key), p.alive...) }

func (p *plan) hasKey(key []any) []expr {
	match := make([]expr, len(key))
	for i, c := range p.key {
		match[i] = p.operand(c, key[i]).following(c.quoted + " = ")
	}
	return match
}

func (p *plan) selectRow(key []any, lock string) *statement {
	return p.statement("SELECT ", p.list, " FROM ", p.table, " WHERE ").join(" AND ", p.keyIs(key)).write(lock)
}

// fetch reads the row with this key.
func (p *plan) fetch(ctx context.Context, scope *txn.Scope, key []any, lock string) (relay.Row, error) {
	row, found, err := first(ctx, scope, p.selectRow(key, lock))
	if err == nil && !found {
		return row, p.notFound()
	}
	return row, p.noteIfOutdated(scope, key, err)
}

// first returns the first row of a statement, and whether there was one.
func first(ctx context.Context, scope *txn.Scope, query *statement) (row relay.Row, found bool, err error) {
	err = scope.Read(ctx, query.String(), query.args, 1, func(only relay.Row) error {
		row, found = only, true
		return nil
	})
	return row, found, err
}

// read scans the row with this key into fields.
func (p *plan) read(ctx context.Context, scope *txn.Scope, key []any, lock string, fields []any) error {
	query := p.selectRow(key, lock)
	found, err := scope.Scan(ctx, query.String(), query.args, p.targets(fields)...)
	if err == nil && !found {
		return p.notFound()
	}
	return p.noteIfOutdated(scope, key, err)
}

// noteIfOutdated has the next attempt lock the row first, if MariaDB's snapshot
// isolation refused it for having changed.
func (p *plan) noteIfOutdated(scope *txn.Scope, key []any, err error) error {
	if err != nil && servererr.Has(err, "1020") {
		scope.NoteStale(txn.StaleRow{Table: p, Key: key})
	}
	return err
}
