package support

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/internal/relay"
	"github.com/sqlock/sqlock/internal/txn"
)

// insertAndReadBack stands in for INSERT ... RETURNING, which MySQL lacks. To
// find the rows again it has to know every key.
func (r Repository[R, K]) insertAndReadBack(ctx context.Context, scope *txn.Scope, given []newRow) ([]R, error) {
	p := r.plan
	rows := slices.Clone(given) // The next attempt chooses its own keys.
	for i := range rows {
		rows[i].values = slices.Clone(rows[i].values)
	}
	for _, c := range p.key {
		if err := r.chooseKeys(ctx, scope, c, rows); err != nil {
			return nil, err
		}
	}
	return r.insertUnderOwnKeys(ctx, scope, given, rows)
}

func (r Repository[R, K]) insertWithKeys(ctx context.Context, scope *txn.Scope, rows []newRow) ([]R, error) {
	p := r.plan
	query := p.insertStatement(rows)
	inserted, err := scope.ExecContext(ctx, query.String(), query.args...)
	if err != nil {
		return nil, err
	}
	keys, err := p.insertedKeys(ctx, scope, rows, inserted)
	if err != nil {
		scope.Fail(err)
		return nil, err
	}
	return r.readBackMany(ctx, scope, keys)
}

// chooseKeys evaluates a key column's default for the rows that leave it out.
func (r Repository[R, K]) chooseKeys(ctx context.Context, scope *txn.Scope, c *column, rows []newRow) error {
	rows = slices.DeleteFunc(slices.Clone(rows), func(row newRow) bool { return row.values[c.index] != absent{} })
	if c.KeyDefault == "" || len(rows) == 0 {
		return nil
	}
	query := "SELECT " + c.KeyDefault + strings.Repeat(" UNION ALL SELECT "+c.KeyDefault, len(rows)-1)
	return scope.Read(ctx, query, nil, len(rows), func(chosen relay.Row) (err error) {
		field := r.table.Fields(new(R))[c.index]
		if err = chosen.Scan(c.target(field)); err == nil {
			rows[0].values[c.index], err = c.value(field)
		}
		rows = rows[1:]
		return err
	})
}

// numberedPart returns the part of a row's key that AUTO_INCREMENT will fill, or -1.
func (p *plan) numberedPart(row newRow) int {
	return slices.IndexFunc(p.key, func(c *column) bool {
		value := row.values[c.index]
		return c.AutoIncrement && (value == absent{} || value == nil || value == int64(0))
	})
}

// insertedKeys relies on InnoDB reserving all the ids of a plain INSERT at once.
func (p *plan) insertedKeys(ctx context.Context, scope *txn.Scope, rows []newRow, inserted sql.Result) ([][]any, error) {
	keys := make([][]any, len(rows))
	for i, row := range rows {
		keys[i] = p.keyOf(row.values)
	}
	part := p.numberedPart(rows[0])
	if part < 0 {
		return keys, nil
	}
	lowest, err := inserted.LastInsertId()
	var step uint64
	if err == nil && len(rows) > 1 {
		_, err = scope.Scan(ctx, "SELECT @@auto_increment_increment", nil, &step)
	}
	for i := range keys {
		keys[i][part] = uint64(lowest) + uint64(i)*step
	}
	return keys, err
}
