package store

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// This file has the statements with which a batch reads and writes many rows, in the form that any engine takes.

const (
	// MaxListedKeys keeps a list short of the length at which MariaDB makes a join of it.
	MaxListedKeys = 512
	// MaxCompared is about the size at which sending a value back costs as much as a round trip.
	MaxCompared = 4096
	// maxCases bounds an UPDATE in which the server tries each row against each key.
	maxCases = 128
	// fewRows is the largest number of rows for which an INSERT is worth keeping prepared. Each number of rows needs its own.
	fewRows = 4
)

// Padded repeats the last item until their number is a power of two, so that a few prepared statements serve every batch.
func Padded[T any](items []T) []T {
	items = slices.Clip(items)
	for len(items)&(len(items)-1) != 0 {
		items = append(items, items[len(items)-1])
	}
	return items
}

// Shaped is a table with what the catalog says of all that looks at its rows.
type Shaped struct {
	*Table
	Rules *table.Rules
}

// Shaped asks the catalog, unless its last answer is recent enough.
func (t *Table) Shaped(ctx context.Context, scope *txn.Scope) (Shaped, error) {
	rules, err := t.Catalog.Rules(ctx, scope, scope.Partition())
	return Shaped{t, rules}, err
}

// Shape returns what the catalog says of a column.
func (t Shaped) Shape(c *table.Column) *table.Shape { return &t.Rules.Shapes[c.Index] }

// Foresee returns the row that a write will leave if the server takes it, or nil if that is not certain.
func (t Shaped) Foresee(row record.Row, w table.Write) *record.Row {
	f := t.Apply(t.Rules, nil, row, table.Write{Key: w.Key, Changes: w.Changes})
	if f.Unknown != "" || f.Refusal != nil || t.Rules.HasClock() {
		return nil
	}
	return &f.Row
}

// searchForBatch runs users' Scanners only on the key.
func (t *Table) searchForBatch(lock string) Search {
	s := t.searchByKey(lock)
	s.keyOnly = true
	return s
}

// LockInOrder waits for rows, in the order of their keys. It returns an item for each key, which is nil if it has no row.
func (t *Table) LockInOrder(ctx context.Context, scope *txn.Scope, keys [][]any) ([]*Match, error) {
	return t.searchForBatch(t.WriteLock()).lock(ctx, scope, keys)
}

// LockFree is like LockInOrder, but passes over the rows that others hold, and so needs no order.
func (t Shaped) LockFree(ctx context.Context, scope *txn.Scope, keys [][]any) (all []*Match, _ error) {
	lock := t.WriteLock() + t.Server.Syntax.SkipLocked
	s := t.searchForBatch(lock)
	for len(keys) > 0 {
		query, n := s.selectColumns(keys).Write(" FROM ", s.from, " WHERE "), 1
		if len(keys) == 1 {
			query.Join(" AND ", t.Have(t.Key, keys[0]))
		} else {
			n = t.Engine.MatchKeys(t, query, keys)
		}
		matches, err := s.findWith(ctx, scope, query.And(s.Only...).Write(lock), keys[:n])
		if err != nil {
			return nil, err
		}
		all, keys = append(all, matches...), keys[n:]
	}
	return all, nil
}

// FindAll reads rows with no lock. It returns an item for each key, which is nil if it has no row.
func (t *Table) FindAll(ctx context.Context, scope *txn.Scope, keys [][]any) ([]*Match, error) {
	return t.searchForBatch("").Find(ctx, scope, keys)
}

// ListKeys is Bulk.MatchKeys with a parameter for each value.
func (s *Statement) ListKeys(keys [][]any) (n int) {
	keys = keys[:min(len(keys), MaxListedKeys)]
	s.keyAmong(Padded(keys))
	return len(keys)
}

// keyAmong is KeyIn where the order does not matter. A list is then quicker to search than a chain of ORs.
func (s *Statement) keyAmong(keys [][]any) *Statement {
	if key := s.table.Key; len(key) == 1 {
		return s.keyInList(key[0], keys)
	}
	return s.KeyIn(s.table.Key, keys)
}

// ListRows is Bulk.InsertMany with a parameter for each value.
func (t *Table) ListRows(rows []table.NewRow) *Statement {
	query := t.InsertStatement(rows)
	query.Varies = len(rows) > fewRows
	return query
}

// A BulkUpdate stores new values in the same columns of several locked rows. Those of on_write are among them.
type BulkUpdate struct {
	Table   Shaped
	Columns []*table.Column
	Rows    []ChangedRow
}

// A ChangedRow is a row as the server has it, and as it is to be.
type ChangedRow struct {
	Key      []any
	Old, New record.Row
}

// Keys returns the key of each row.
func (u BulkUpdate) Keys() [][]any {
	keys := make([][]any, len(u.Rows))
	for i, row := range u.Rows {
		keys[i] = row.Key
	}
	return keys
}

// Argument returns what to send for a column of one of the rows.
func (u BulkUpdate) Argument(row record.Row, c *table.Column) any {
	return u.Table.Shape(c).Argument(row.Cells[c.Index])
}

// Untested returns the statements that store the rows on any engine.
func (u BulkUpdate) Untested() (statements []backend.Statement) {
	most := min(maxCases, maxParams/2/(1+len(u.Columns))/(1+len(u.Table.Key)))
	for some := range slices.Chunk(u.Rows, most) {
		statements = append(statements, BulkUpdate{u.Table, u.Columns, Padded(some)}.byCases().ForRows(0))
	}
	return statements
}

func (u BulkUpdate) byCases() *Statement {
	t, keys := u.Table, u.Keys()
	var set []Expr
	for _, c := range u.Columns {
		stored := func(i int) Expr { return Param(t.SQL(c).Stored, u.Argument(u.Rows[i].New, c)) }
		if len(keys) == 1 {
			set = append(set, stored(0).RightOf(t.Q(c), " = "))
			continue
		}
		cases := Text(t.Q(c) + " = CASE")
		for i, key := range keys {
			for j, test := range t.Have(t.Key, key) {
				cases = cases.Then(test.Following([]string{" WHEN ", " AND "}[min(j, 1)]))
			}
			cases = cases.Then(stored(i).Following(" THEN "))
		}
		set = append(set, cases.Then(Text(" ELSE "+t.Q(c)+" END")))
	}
	return t.Statement(t.UpdateVerb(), t.KeepRange(keys), t.ByKeyIndex(), " SET ").Join(", ", set).Write(" WHERE ").keyAmong(keys)
}

// InsertManyReturning is Insert for a batch, whose statements should not depend on the number of rows.
func (t Shaped) InsertManyReturning(ctx context.Context, scope *txn.Scope, rows []table.NewRow) ([]any, error) {
	if !t.Server.InsertReturns {
		return t.Insert(ctx, scope, rows)
	}
	return InParts(scope, rows, t.NextInsert, func(some []table.NewRow) ([]any, error) {
		return t.InsertReturning(ctx, scope, t.Engine.InsertMany(t, some), len(some))
	})
}
