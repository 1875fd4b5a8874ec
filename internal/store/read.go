package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

func (t *Table) selectRow(key table.Key, lock string) *Statement {
	return t.Statement("SELECT ", t.List).fromRow(key, lock)
}

// fromRow ends a query for one row.
func (s *Statement) fromRow(key table.Key, lock string) *Statement {
	return s.Write(" FROM ", s.table.Quoted).WhereKey(key).Write(lock)
}

// FetchToWrite reads a row by its own key, and locks it as an UPDATE would.
func (t *Table) FetchToWrite(ctx context.Context, scope *txn.Scope, key table.Key) (record.Row, error) {
	return t.locked(ctx, scope, key, t.selectRow(key, t.WriteLock()))
}

// Show reads a row by its own key, with no lock.
func (t *Table) Show(ctx context.Context, scope *txn.Scope, key table.Key, shown *Shown) error {
	live := *t.Live(scope)
	// The caller's own writes may share a stamp, and the table may be another tenant's.
	live.Stamped = live.Stamped && scope.Attempt().Options().Private && scope.KnowsPartition()
	all, found, err := t.only(ctx, scope, t.showing(key, &live, shown))
	if err != nil || !found {
		return cmp.Or(err, t.NotFound())
	}
	return shown.fill(t, all)
}

// ShowAlone is Show for a call that tries to do without a transaction. It leaves any trouble to the plain path.
func (t *Table) ShowAlone(ctx context.Context, on *txn.Autocommit, key table.Key, shown *Shown) (ok bool) {
	partition, _ := on.Partition()
	live, _ := t.Catalog.LastDefinition(partition)
	reply, err := on.Send(ctx, t.showing(key, live, shown), nil)
	return err == nil && len(reply.Rows) == 1 && shown.fill(t, reply.Rows[0]) == nil
}

// showing returns the query for Show. Its text is kept, since it is half of what most calls of Modify send.
func (t *Table) showing(key table.Key, live *catalog.Definition, shown *Shown) backend.Statement {
	*shown = Shown{StampSQL: t.Engine.Stamp(t, live)}
	last := t.lastShow.Load()
	if last == nil || last.stampSQL != shown.StampSQL {
		query := t.Statement("SELECT ", t.List)
		if shown.StampSQL != "" {
			query.Write(", ", shown.StampSQL)
		}
		last = &showQuery{shown.StampSQL, query.fromRow(key, "").ForRows(2)}
		last.Args = nil
		t.lastShow.Store(last)
	}
	query := last.Statement
	query.Args = key.Values
	return query
}

type showQuery struct {
	stampSQL string
	backend.Statement
}

func (s *Shown) fill(t *Table, all record.Row) error {
	if s.Row = all.First(len(t.Columns)); s.StampSQL == "" {
		return nil
	}
	return all.ScanCell(len(t.Columns), &s.Stamp)
}

// Get reads a row into a model, with no lock.
func (t *Table) Get(ctx context.Context, scope *txn.Scope, key table.Key, model any) error {
	return t.get(ctx, scope, key, "", model)
}

// GetTaken is Get for the row whose key an insert has found taken.
func (t *Table) GetTaken(ctx context.Context, scope *txn.Scope, key table.Key, model any) error {
	return t.get(ctx, scope, key, t.Syntax.PastInsert, model)
}

func (t *Table) get(ctx context.Context, scope *txn.Scope, key table.Key, lock string, model any) error {
	switch reply, err := scope.Send(ctx, t.selectRow(key, lock).ForRows(2), t.Into(model)); {
	case err != nil && key.By != nil:
		return err
	case err != nil:
		return t.NoteIfOutdated(scope, key.Values, err)
	case len(reply.Rows) == 0:
		return t.NotFound()
	case len(reply.Rows) > 1:
		return t.twins()
	default:
		return t.noteRead(scope, model, reply.Rows[0])
	}
}

// Lookup is Get with no transaction.
func (t *Table) Lookup(ctx context.Context, pool *txn.Pool, key table.Key, model any) error {
	found, err := pool.Lookup(ctx, t.selectRow(key, "").ForRows(2), t.Into(model))
	switch {
	case err != nil:
		return err
	case len(found) == 0:
		return t.NotFound()
	case len(found) > 1:
		return t.twins()
	}
	return nil
}

// twins is for a read that finds two rows under one key. The catalog cannot show that on Vitess, where an index is unique only within a shard.
func (t *Table) twins() error {
	return fmt.Errorf("sqlock: %s: the key is not unique on the server", t.Name)
}

// HasRow looks for a row without locking it.
func (t *Table) HasRow(ctx context.Context, scope *txn.Scope, key table.Key) (bool, error) {
	scope.NoteSnapshot()
	return t.Statement("SELECT 1").fromRow(key, "").Scan(ctx, scope, new(int))
}

// ReadBack reads a row that the call has written. It is a locking read so that it sees the row as it is, not as the snapshot has it.
func (t *Table) ReadBack(ctx context.Context, scope *txn.Scope, key table.Key) (record.Row, error) {
	row, err := t.FetchToWrite(ctx, scope, key)
	if errors.Is(err, sqlock.ErrNotFound) {
		err = t.Moved()
	}
	if err != nil {
		scope.Fail(err)
	}
	return row, err
}

// ReadBackMany is ReadBack for several rows.
func (t *Table) ReadBackMany(ctx context.Context, scope *txn.Scope, keys [][]any) (Matches, error) {
	matches, err := t.searchByKey(t.WriteLock()).Find(ctx, scope, keys)
	if err == nil && slices.Contains(matches, nil) {
		err = t.Moved()
	}
	if err != nil {
		scope.Fail(err)
	}
	return matches, err
}
