package repo

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/clause"
	"github.com/sqlock/sqlock/internal/txn"
)

// Put inserts a row or, if its key is taken, patches it.
//
// It is not the servers' upsert, because MySQL's changes whichever row has any
// of the new row's unique keys.
func (t Table) Put(ctx context.Context, fields []any, clauses []*clause.Clause, stored any) error {
	p := t.plan
	row, err := t.keyedRow("Put", fields)
	if err != nil {
		return err
	}
	w, err := p.conditionalWrite(row.key, clauses)
	if err != nil {
		return err
	}
	if len(w.set) == 0 {
		p.overwrite(&w, row)
	}
	c := t.call("Put", func(ctx context.Context, scope *txn.Scope) error {
		return p.put(ctx, scope, row, w, stored)
	})
	return result(stored, t.writeWithVersion(ctx, c, w.key))
}

// keyedRow returns a new row with the key that t goes by. It refuses NULL there, which would match no row, not even its own.
func (t Table) keyedRow(operation string, fields []any) (newRow, error) {
	p := t.plan
	if p.unusable != nil {
		return newRow{}, p.unusable
	}
	row, err := p.newRow(fields)
	if err != nil {
		return row, err
	}
	if t.by != nil {
		row.key = t.by.keyOf(p, row)
	}
	for i, c := range p.columnsOf(row.key) {
		if row.key.values[i] == nil {
			return row, fmt.Errorf("sqlock: %s: %s needs a whole key, but %s is NULL", p.name, operation, c.Label)
		}
	}
	return row, nil
}

// overwrite gives each column what an insert would, but keeps the ids that the server chose.
func (p *plan) overwrite(w *write, row newRow) {
	for i, c := range p.columns {
		switch {
		case c.fixed != "" || slices.Contains(p.columnsOf(row.key), c):
		case row.values[i] != absent{}:
			p.assign(w, c, row.values[i])
		case c.AutoIncrement || c.Identifies:
		case c.related:
			p.assign(w, c, c.constant())
		default:
			w.set = append(w.set, text(c.quoted+" = DEFAULT"))
		}
	}
}

func (p *plan) put(ctx context.Context, scope *txn.Scope, row newRow, w write, stored any) error {
	exists, inserted, err := p.mayExist(ctx, scope, row, stored)
	for round := 0; err == nil && !inserted; round, exists = round+1, true {
		if exists {
			if err := p.update(ctx, scope, w, p.into(stored)); !errors.Is(err, sqlock.ErrNotFound) {
				return err
			}
		}
		inserted, err = p.tryInsert(ctx, scope, row, round, stored)
	}
	return err
}

// mayExist spares InnoDB an UPDATE of a missing row. That would lock the gap, and
// two callers who then insert into it would deadlock. It may find out by inserting the row.
func (p *plan) mayExist(ctx context.Context, scope *txn.Scope, row newRow, stored any) (exists, inserted bool, _ error) {
	if !row.key.isComplete() || !p.engine.LocksGaps {
		return row.key.isComplete(), false, nil
	}
	look := func() (err error) {
		exists, err = p.hasRow(ctx, scope, row.key)
		return err
	}
	if peeked, err := scope.Peek(ctx, look); peeked || err != nil {
		return exists, false, err
	}
	if inserted, tried, err := p.insertFirst(ctx, scope, row, stored); tried || err != nil {
		return true, inserted, err
	}
	err := look()
	return exists, false, err
}

// hasRow looks for a row without locking it.
func (p *plan) hasRow(ctx context.Context, scope *txn.Scope, key rowKey) (bool, error) {
	query := p.statement("SELECT 1 FROM ", p.table, " WHERE ").join(" AND ", p.keyIs(key))
	scope.NoteSnapshot()
	return scope.Scan(ctx, query.String(), query.args, new(int))
}
