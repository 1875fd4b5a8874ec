package mysql

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// insertAndReadBack stands in for INSERT ... RETURNING, which MySQL lacks. To
// find the rows again it has to know every key.
func (t inserter) insertAndReadBack(ctx context.Context, scope *txn.Scope, given []table.NewRow) ([]any, error) {
	rows := slices.Clone(given) // The next attempt chooses its own keys.
	for i := range rows {
		rows[i].Values = slices.Clone(rows[i].Values)
	}
	for _, c := range t.Key {
		if err := t.chooseKeys(ctx, scope, c, rows); err != nil {
			return nil, err
		}
	}
	return t.insertUnderOwnKeys(ctx, scope, rows)
}

func (t inserter) insertWithKeys(ctx context.Context, scope *txn.Scope, rows []table.NewRow) ([]any, error) {
	inserted, err := t.statement(rows).Exec(ctx, scope)
	if err != nil {
		return nil, err
	}
	keys, err := t.insertedKeys(ctx, scope, rows, inserted)
	if err != nil {
		scope.Fail(err)
		return nil, err
	}
	matches, err := t.ReadBackMany(ctx, scope, keys)
	return matches.Models(), err
}

// chooseKeys evaluates a key column's default for the rows that leave it out.
func (t inserter) chooseKeys(ctx context.Context, scope *txn.Scope, c *table.Column, rows []table.NewRow) error {
	rows = slices.DeleteFunc(slices.Clone(rows), func(row table.NewRow) bool { return !row.Leaves(c) })
	if c.KeyDefault == "" || len(rows) == 0 {
		return nil
	}
	query := "SELECT " + c.KeyDefault + strings.Repeat(" UNION ALL SELECT "+c.KeyDefault, len(rows)-1)
	_, err := scope.Send(ctx, t.Statement(query).ForRows(len(rows)), func(chosen record.Row) (err error) {
		field := t.Model.Fields(t.Model.New())[c.Index]
		if err = chosen.Scan(c.Target(field)); err == nil {
			rows[0].Values[c.Index], err = c.Encode(field)
		}
		rows = rows[1:]
		return err
	})
	return err
}

// insertedKeys returns the keys of the rows that an INSERT stored. It relies on InnoDB
// reserving all the ids of a plain INSERT at once.
func (t inserter) insertedKeys(ctx context.Context, scope *txn.Scope, rows []table.NewRow, inserted sql.Result) ([][]any, error) {
	keys := make([][]any, len(rows))
	for i, row := range rows {
		keys[i] = table.Pick(row.Values, t.Key)
	}
	part := slices.IndexFunc(t.Key, rows[0].AsksForNumber)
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
