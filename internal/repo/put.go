package repo

import (
	"context"
	"errors"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/clause"
	"github.com/sqlock/sqlock/internal/txn"
)

// putRounds is how often a row may appear and vanish under Put before the taken
// key is held to be another row's.
const putRounds = 2

// Put inserts a row or, if its key is taken, patches it.
//
// It is not the servers' upsert, because MySQL's changes whichever row has any
// of the new row's unique keys.
func (t Table) Put(ctx context.Context, fields []any, clauses []*clause.Clause, stored any) error {
	p := t.plan
	if p.unusable != nil {
		return p.unusable
	}
	row, err := p.newRow(fields)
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
	return result(stored, t.writeWithVersion(ctx, "Put", w.key, func(ctx context.Context, scope *txn.Scope) error {
		return p.put(ctx, scope, row, w, stored)
	}))
}

// overwrite gives each column what an insert would, but keeps the numbers that sequences chose.
func (p *plan) overwrite(w *write, row newRow) {
	for i, c := range p.columns {
		switch {
		case c.fixed != "":
		case row.values[i] != absent{}:
			p.assign(w, c, row.values[i])
		case !c.AutoIncrement:
			w.set = append(w.set, text(c.quoted+" = DEFAULT"))
		}
	}
}

func (p *plan) put(ctx context.Context, scope *txn.Scope, row newRow, w write, stored any) error {
	hasKey := row.key.isComplete()
	exists, err := p.mayExist(ctx, scope, row.key.values, hasKey)
	for round := 0; err == nil; round, exists = round+1, true {
		if exists {
			if err := p.update(ctx, scope, w, p.into(stored)); !errors.Is(err, sqlock.ErrNotFound) {
				return err
			}
		}
		if err := p.checkNewRow(row); err != nil {
			return err
		}
		insert := p.insertUnlessTaken
		if !hasKey || round == putRounds {
			insert = p.insertBatch
		}
		var inserted []any
		inserted, err = insert(ctx, scope, []newRow{row})
		if err == nil && len(inserted) == 1 {
			copyThrough(stored, inserted[0])
			break
		}
	}
	return err
}

// mayExist spares InnoDB an UPDATE of a missing row. That would lock the gap, and
// two callers who then insert into it would deadlock.
func (p *plan) mayExist(ctx context.Context, scope *txn.Scope, key []any, hasKey bool) (bool, error) {
	if !hasKey || !p.engine.LocksGaps {
		return hasKey, nil
	}
	query := p.statement("SELECT 1 FROM ", p.table, " WHERE ").join(" AND ", p.keyIs(key))
	return scope.Scan(ctx, query.String(), query.args, new(int))
}

// insertUnlessTaken returns no row if a unique key is taken. A savepoint then undoes what triggers did.
func (p *plan) insertUnlessTaken(ctx context.Context, scope *txn.Scope, rows []newRow) (stored []any, err error) {
	insert := p.insertBatch
	if p.engine.InsertsOrNothing {
		insert = p.insertOrNothing
		if known, err := p.triggers(ctx, scope); err != nil {
			return nil, err
		} else if known.Absent {
			return insert(ctx, scope, rows)
		}
	}
	taken := false
	try := func(ctx context.Context, scope *txn.Scope) (err error) {
		stored, err = insert(ctx, scope, rows)
		taken = err == nil && len(stored) == 0
		if taken {
			return sqlock.ErrExists
		}
		return err
	}
	err = inSavepoint(ctx, scope, try)
	if errors.Is(err, sqlock.ErrExists) && (taken || !p.engine.InsertsOrNothing) {
		return nil, nil
	}
	if err != nil {
		scope.Note(err)
	}
	return stored, err
}

// insertOrNothing, unlike a plain INSERT, gives a conflict if the row is newer than the snapshot.
func (p *plan) insertOrNothing(ctx context.Context, scope *txn.Scope, rows []newRow) ([]any, error) {
	query := p.insertStatement(rows).write(" ON CONFLICT ")
	if len(p.layout.Arbiter) > 0 {
		var arbiter []*column
		for _, name := range p.layout.Arbiter {
			arbiter = append(arbiter, p.column(name))
		}
		query.write("(").join(", ", names(arbiter)).write(") ")
	}
	return p.returning(ctx, scope, query.write("DO NOTHING RETURNING ", p.list))
}
