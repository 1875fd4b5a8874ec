package store

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// The limits of one statement. Both protocols count parameters in 16 bits, and
// escaping can waste half of MySQL's packet.
const (
	maxParams     = 65535
	maxBatchRows  = 1000
	maxBatchBytes = 2 << 20
	// perValue is half of what a number or a time may take.
	perValue = 16
)

// Insert adds rows, all or none, and returns them as they were stored.
func (t *Table) Insert(ctx context.Context, scope *txn.Scope, rows []table.NewRow) ([]any, error) {
	stored, err := InParts(scope, rows, t.NextInsert, func(some []table.NewRow) ([]any, error) { return t.Engine.Insert(ctx, t, scope, some) })
	if err == nil {
		t.noteNewRows(scope, rows, stored)
	}
	return stored, err
}

// Append adds rows, all or none. It reads nothing back, so the account needs only the right to insert.
func (t *Table) Append(ctx context.Context, scope *txn.Scope, rows []table.NewRow) error {
	_, err := InParts(scope, rows, t.NextInsert, func(some []table.NewRow) ([]any, error) {
		inserted, err := t.InsertStatement(some).Count(ctx, scope)
		if err == nil && inserted != int64(len(some)) {
			err = t.Skipped(scope)
		}
		return nil, err
	})
	return err
}

// InParts calls insert for each share of the rows that next picks. If a later one fails, the earlier ones must not commit.
func InParts(scope *txn.Scope, rows []table.NewRow, next func([]table.NewRow) []table.NewRow, insert func([]table.NewRow) ([]any, error)) (stored []any, _ error) {
	for rest := rows; len(rest) > 0; {
		some := next(rest)
		inserted, err := insert(some)
		if err != nil {
			if len(rest) < len(rows) {
				scope.Fail(err)
			}
			return nil, err
		}
		stored, rest = append(stored, inserted...), rest[len(some):]
	}
	return stored, nil
}

// NextInsert returns as many rows as one INSERT can take.
func (t *Table) NextInsert(rows []table.NewRow) []table.NewRow {
	rows = rows[:min(len(rows), maxBatchRows, maxParams/len(t.Columns))]
	size, most := 0, maxBatchBytes
	if packet := t.Server.MaxPacket; packet > 0 {
		most = min(most, packet/2)
	}
	for i, row := range rows {
		for _, given := range row.Values {
			size += perValue
			if given := reflect.ValueOf(given); given.Kind() == reflect.String || given.Kind() == reflect.Slice {
				size += given.Len()
			}
		}
		if i > 0 && (size > most || !t.Engine.FitTogether(t, row, rows[0])) {
			return rows[:i]
		}
	}
	return rows
}

// InsertedColumns returns the columns for an INSERT. It leaves out the columns that every row leaves to the server.
func (t *Table) InsertedColumns(rows []table.NewRow) []*table.Column {
	columns := slices.DeleteFunc(slices.Clone(t.Columns), func(c *table.Column) bool {
		return !c.OnInsert && !slices.ContainsFunc(rows, func(row table.NewRow) bool { return !row.Leaves(c) })
	})
	if len(columns) == 0 {
		return t.Columns[:1]
	}
	return columns
}

// InsertStatement returns the plain INSERT of rows.
func (t *Table) InsertStatement(rows []table.NewRow) *Statement {
	columns := t.InsertedColumns(rows)
	query := t.Statement(t.verb("INSERT "), "INTO ", t.Quoted, " (").Join(", ", t.Names(columns)).Write(") VALUES ")
	cells := make([]Expr, len(columns))
	for i, row := range rows {
		for j, c := range columns {
			switch {
			case c.OnInsert:
				cells[j] = Text("(" + c.OnWrite + ")")
			case !row.Leaves(c):
				cells[j] = t.spelledAsStored(row, c)
			case c.Habits().NullAsksForNumber:
				cells[j] = Text("NULL") // DEFAULT is 0, which one sql_mode stores as it is.
			default:
				cells[j] = Text(t.SQL(c).Default)
			}
		}
		if i > 0 {
			query.Write(", ")
		}
		query.Write("(").Join(", ", cells).Write(")")
	}
	return query
}

// InsertReturning runs an INSERT of n rows, on a server that can return them.
func (t *Table) InsertReturning(ctx context.Context, scope *txn.Scope, insert *Statement, n int) ([]any, error) {
	stored, err := insert.Write(" RETURNING ", t.List).Models(ctx, scope, nil)
	if err == nil && len(stored) != n {
		return nil, t.Skipped(scope)
	}
	return stored, FailIfApplied(scope, err)
}

// InsertOne is Insert for a row whose key the caller relies on.
func (t *Table) InsertOne(ctx context.Context, scope *txn.Scope, row table.NewRow) (stored any, _ error) {
	rows, err := t.Engine.Insert(ctx, t, scope, []table.NewRow{row})
	if err != nil {
		return nil, err
	}
	return rows[0], nil
}

// InsertInSavepoint is InsertUnlessTaken by way of the plain INSERT's error. The savepoint undoes what triggers did.
func (t *Table) InsertInSavepoint(ctx context.Context, scope *txn.Scope, row table.NewRow) (stored any, _ error) {
	err := InSavepoint(ctx, scope, func(ctx context.Context, scope *txn.Scope) (err error) {
		stored, err = t.InsertOne(ctx, scope, row)
		return err
	})
	if err == nil || errors.Is(err, sqlock.ErrExists) && !scope.Failed() {
		return stored, nil
	}
	scope.Note(err)
	return nil, err
}

// KeepsKeyTaken reports whether a duplicate would also refuse the next insert of a row, although no row can be read under its key.
func (t *Table) KeepsKeyTaken(ctx context.Context, scope *txn.Scope, key table.Key, duplicate error) (bool, error) {
	live := t.Live(scope)
	_, name := engine.Constraint(duplicate, engine.Duplicate)
	index, known := live.UniqueKeys[name]
	if live.HidesLocks || known && !live.IsWithin(index, t.ColumnsOf(key)) || !known && !live.HidesKeys {
		return true, nil
	}
	if t.SoftDelete == nil {
		return false, nil
	}
	query := t.Statement("SELECT 1 FROM ", t.Quoted, " WHERE ").Join(" AND ", t.Have(t.ColumnsOf(key), key.Values))
	return query.Write(" AND NOT (").Join("", t.Alive).Write(")", t.Syntax.PastInsert).Scan(ctx, scope, new(int))
}

// spelledAsStored returns a new row's value. A time in a key takes the spelling of any row that has that key, since
// a unique index that goes by the spelling would let the same moment in twice.
func (t *Table) spelledAsStored(row table.NewRow, c *table.Column) Expr {
	given := Param(t.SQL(c).Stored, row.Values[c.Index])
	if !c.Habits().ManySpellings || !c.Type.IsTime() {
		return given
	}
	keys := [][]*table.Column{t.Key}
	for _, further := range t.FurtherKeys {
		keys = append(keys, further.Columns)
	}
	for _, key := range keys {
		if !slices.Contains(key, c) || slices.ContainsFunc(key, row.Leaves) {
			continue
		}
		stored := Text("COALESCE((SELECT " + t.Q(c) + " FROM " + t.Quoted + " WHERE TRUE")
		for _, part := range key {
			stored = stored.Then(t.has(part, row.Values[part.Index]).Following(" AND "))
		}
		given = stored.Then(given.Following("), "), Text(")"))
	}
	return given
}
