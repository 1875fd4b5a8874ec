package repo

import (
	"context"
	"reflect"
	"slices"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/txn"
)

// A newRow has a value for each column, or absent.
type newRow struct {
	values []any
	// key is meaningful only where its values are not absent.
	key rowKey
	// model points to a row that has the fields that were given.
	model any
	// locksDuplicate has the INSERT lock the row that has one of its keys, before it fails.
	locksDuplicate bool
}

// absent stands for a value that is left to the server.
type absent struct{}

// Insert adds a row. Fields point to its values in the order of the columns, and
// are nil for those left to the server.
func (t Table) Insert(ctx context.Context, fields []any, row any) error {
	stored, err := t.insert(ctx, 1, func(int) []any { return fields })
	if err == nil {
		copyThrough(row, stored[0])
	}
	return err
}

// InsertMany adds n rows, all or none.
func (t Table) InsertMany(ctx context.Context, n int, fields func(i int) []any, rows any) error {
	stored, err := t.insert(ctx, n, fields)
	if len(stored) > 0 {
		copyRows(rows, stored)
	}
	return err
}

func (t Table) insert(ctx context.Context, n int, fields func(i int) []any) (stored []any, err error) {
	p := t.plan
	rows, err := p.newRows(n, fields)
	if err != nil || n == 0 {
		return nil, err
	}
	c := t.call("Insert", func(ctx context.Context, scope *txn.Scope) (err error) {
		stored, err = p.insertAll(ctx, scope, rows)
		return err
	})
	if err := c.run(ctx); err != nil {
		return nil, err
	}
	return stored, nil
}

func (p *plan) insertAll(ctx context.Context, scope *txn.Scope, rows []newRow) ([]any, error) {
	stored := make([]any, 0, len(rows))
	for len(stored) < len(rows) {
		batch, err := p.insertBatch(ctx, scope, p.nextBatch(rows[len(stored):]))
		if err != nil {
			if len(stored) > 0 {
				scope.Fail(err)
			}
			return nil, err
		}
		stored = append(stored, batch...)
	}
	p.noteNewRows(scope, rows, stored)
	return stored, nil
}

// newRows converts the fields of n new rows, and checks their values against the columns' limits.
func (p *plan) newRows(n int, fields func(i int) []any) (rows []newRow, err error) {
	if p.unusable != nil {
		return nil, p.unusable
	}
	rows = make([]newRow, n)
	for i := range rows {
		if rows[i], err = p.newRow(fields(i)); err != nil {
			return nil, err
		}
		if err := p.checkNewRow(rows[i]); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (p *plan) newRow(fields []any) (row newRow, err error) {
	typed := p.model.newRow()
	typedFields := p.model.Fields(typed)
	for i, c := range p.columns {
		switch {
		case c == p.version && !c.HasDefault:
			fields[i] = int64(1)
		case fields[i] == nil || reflect.ValueOf(fields[i]).IsNil():
			fields[i] = absent{}
		default:
			copyThrough(typedFields[i], fields[i])
			if fields[i], err = c.value(fields[i]); err != nil {
				return row, err
			}
			if fields[i] == nil && c.AutoIncrement && p.engine.NumbersNull {
				fields[i] = absent{}
			}
		}
	}
	return newRow{values: fields, key: rowKey{pointer: p.model.KeyOf(typed), values: pick(fields, p.key)}, model: typed}, nil
}

func (p *plan) checkNewRow(row newRow) error {
	for i, c := range p.columns {
		if err := p.checkValue(c, row.values[i], row.key); err != nil {
			return err
		}
	}
	return p.checkNewRelations(row)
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
		if i > 0 && (size > maxBatchBytes || !p.engine.InsertReturns && !p.numberedAlike(row, rows[0])) {
			return rows[:i]
		}
	}
	return rows
}

// insertedColumns returns the columns for an INSERT. It leaves out the columns that every row leaves to the server.
func (p *plan) insertedColumns(rows []newRow) []*column {
	columns := slices.DeleteFunc(slices.Clone(p.columns), func(c *column) bool {
		return !c.OnInsert && !slices.ContainsFunc(rows, func(row newRow) bool { return row.values[c.index] != absent{} })
	})
	if len(columns) == 0 {
		return p.columns[:1]
	}
	return columns
}

func (p *plan) insertStatement(rows []newRow) *statement {
	columns := p.insertedColumns(rows)
	query := p.statement("INSERT INTO ", p.table, " (").join(", ", names(columns)).write(") VALUES ")
	cells := make([]expr, len(columns))
	for i, row := range rows {
		for j, c := range columns {
			switch value := row.values[c.index]; {
			case c.OnInsert:
				cells[j] = text("(" + c.OnWrite + ")")
			case value == absent{} && c.AutoIncrement && p.engine.NumbersNull:
				cells[j] = text("NULL") // DEFAULT is 0, which one sql_mode stores as it is.
			case value == absent{}:
				cells[j] = text("DEFAULT")
			default:
				cells[j] = c.stored(value)
			}
		}
		if i > 0 {
			query.write(", ")
		}
		query.write("(").join(", ", cells).write(")")
	}
	if rows[0].locksDuplicate {
		query.write(engine.FailOnDuplicate(p.key[0].quoted))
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
func (p *plan) insertBatch(ctx context.Context, scope *txn.Scope, rows []newRow) ([]any, error) {
	if !p.engine.InsertReturns {
		return p.insertAndReadBack(ctx, scope, rows)
	}
	stored, err := p.returning(ctx, scope, p.insertStatement(rows).write(" RETURNING ", p.list))
	if err == nil && len(stored) != len(rows) {
		return nil, p.skipped(scope)
	}
	return stored, err
}

// returning runs a write that returns rows.
func (p *plan) returning(ctx context.Context, scope *txn.Scope, write *statement) ([]any, error) {
	rows, err := p.query(ctx, scope, write, nil)
	return rows, failIfApplied(scope, err)
}
