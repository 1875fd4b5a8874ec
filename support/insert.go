package support

import (
	"context"
	"reflect"
	"slices"

	"github.com/sqlock/sqlock/internal/relay"
	"github.com/sqlock/sqlock/internal/txn"
)

// A newRow has a value for each column, or absent.
type newRow struct {
	values []any
	// key is meaningful only where its values are not absent.
	key rowKey
}

// absent stands for a value that is left to the server.
type absent struct{}

// Insert adds a row. Fields point to its values in the order of the columns, and
// are nil for those left to the server.
func (r Repository[R, K]) Insert(ctx context.Context, fields []any) (row R, err error) {
	rows, err := r.InsertMany(ctx, 1, func(int) []any { return fields })
	if err != nil {
		return row, err
	}
	return rows[0], nil
}

// InsertMany adds n rows, all or none.
func (r Repository[R, K]) InsertMany(ctx context.Context, n int, fields func(i int) []any) (stored []R, err error) {
	if r.unusable != nil || n == 0 {
		return nil, r.unusable
	}
	rows := make([]newRow, n)
	for i := range rows {
		if rows[i], err = r.newRow(fields(i)); err != nil {
			return nil, err
		}
		if err := r.plan.checkNewRow(rows[i]); err != nil {
			return nil, err
		}
	}
	return result(&stored, r.run(ctx, "Insert", nil, func(ctx context.Context, scope *txn.Scope) error {
		stored = make([]R, 0, n)
		for len(stored) < n {
			batch, err := r.insertBatch(ctx, scope, r.plan.nextBatch(rows[len(stored):]))
			if err != nil {
				if len(stored) > 0 {
					scope.Fail(err)
				}
				return err
			}
			stored = append(stored, batch...)
		}
		return nil
	}))
}

func (r Repository[R, K]) newRow(fields []any) (row newRow, err error) {
	p := r.plan
	var typed R
	typedFields := r.table.Fields(&typed)
	for i, c := range p.columns {
		switch {
		case c == p.version && !c.HasDefault:
			fields[i] = int64(1)
		case fields[i] == nil || reflect.ValueOf(fields[i]).IsNil():
			fields[i] = absent{}
		default:
			reflect.ValueOf(typedFields[i]).Elem().Set(reflect.ValueOf(fields[i]).Elem())
			if fields[i], err = c.value(fields[i]); err != nil {
				return row, err
			}
		}
	}
	return newRow{values: fields, key: rowKey{typed: r.table.KeyOf(&typed), values: p.keyOf(fields)}}, nil
}

func (p *plan) checkNewRow(row newRow) error {
	for i, c := range p.columns {
		if err := p.checkValue(c, row.values[i], row.key); err != nil {
			return err
		}
	}
	return nil
}

// The limits of one statement. Both protocols count parameters in 16 bits, and
// MariaDB's default packet is 16 MiB, of which escaping can waste half.
const (
	maxParams     = 65535
	maxBatchRows  = 1000
	maxBatchBytes = 2 << 20
)

// nextBatch returns as many rows as one INSERT can take.
func (p *plan) nextBatch(rows []newRow) []newRow {
	rows = rows[:min(len(rows), maxBatchRows, maxParams/len(p.columns))]
	size := 0
	for i, row := range rows {
		for _, value := range row.values {
			if value := reflect.ValueOf(value); value.Kind() == reflect.String || value.Kind() == reflect.Slice {
				size += value.Len()
			}
		}
		// MySQL's ids can be worked out only if it chose all of them.
		if i > 0 && (size > maxBatchBytes || !p.insertReturns && p.numberedPart(row) != p.numberedPart(rows[0])) {
			return rows[:i]
		}
	}
	return rows
}

func (p *plan) insertStatement(rows []newRow) *statement {
	columns := slices.DeleteFunc(slices.Clone(p.columns), func(c *column) bool {
		return !c.OnInsert && !slices.ContainsFunc(rows, func(row newRow) bool { return row.values[c.index] != absent{} })
	})
	if len(columns) == 0 {
		columns = p.key[:1]
	}
	query := p.statement("INSERT INTO ", p.table, " (").join(", ", names(columns)).write(") VALUES ")
	cells := make([]expr, len(columns))
	for i, row := range rows {
		for j, c := range columns {
			switch value := row.values[c.index]; {
			case c.OnInsert:
				cells[j] = text("(" + c.OnWrite + ")")
			case value == absent{}:
				cells[j] = text("DEFAULT")
			default:
				cells[j] = p.stored(c, value)
			}
		}
		if i > 0 {
			query.write(", ")
		}
		query.write("(").join(", ", cells).write(")")
	}
	return query
}

func names(columns []*column) []expr {
	list := make([]expr, len(columns))
	for i, c := range columns {
		list[i] = text(c.quoted)
	}
	return list
}

// insertBatch runs one INSERT, and returns the rows as stored.
func (r Repository[R, K]) insertBatch(ctx context.Context, scope *txn.Scope, rows []newRow) ([]R, error) {
	if !r.plan.insertReturns {
		return r.insertAndReadBack(ctx, scope, rows)
	}
	stored, err := r.returning(ctx, scope, r.plan.insertStatement(rows).write(" RETURNING ", r.plan.list))
	if err == nil && len(stored) != len(rows) {
		return nil, r.plan.skipped(scope)
	}
	return stored, err
}

// returning runs a write that returns rows.
func (r Repository[R, K]) returning(ctx context.Context, scope *txn.Scope, write *statement) ([]R, error) {
	rows, err := r.query(ctx, scope, write)
	return rows, failIfApplied(scope, err)
}

// query returns all the rows of a statement.
func (r Repository[R, K]) query(ctx context.Context, scope *txn.Scope, query *statement) (all []R, err error) {
	err = scope.Read(ctx, query.String(), query.args, relay.All, func(cells relay.Row) error {
		var row R
		err := r.into(&row)(cells)
		all = append(all, row)
		return err
	})
	return result(&all, err)
}
