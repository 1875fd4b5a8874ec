package support

import (
	"context"
	"errors"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/optlock"
)

// putRounds is how often a row may appear and vanish under Put before the taken
// key is held to be another row's.
const putRounds = 2

// Put inserts a row or, if its key is taken, patches it.
//
// It is not the servers' upsert, because MySQL's changes whichever row has any
// of the new row's unique keys.
func (r Repository[R, K]) Put(ctx context.Context, fields []any, clauses []optlock.Clause[R]) (stored R, err error) {
	if r.unusable != nil {
		return stored, r.unusable
	}
	row, err := r.newRow(fields)
	if err != nil {
		return stored, err
	}
	w, err := r.plan.conditionalWrite(row.key, unwrapClauses(clauses))
	if err != nil {
		return stored, err
	}
	if len(w.set) == 0 {
		r.plan.overwrite(&w, row)
	}
	return result(&stored, r.runWithVersion(ctx, "Put", w.key, func(ctx context.Context, scope *txn.Scope) error {
		return r.put(ctx, scope, row, w, &stored)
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

func (r Repository[R, K]) put(ctx context.Context, scope *txn.Scope, row newRow, w write, stored *R) error {
	p := r.plan
	hasKey := row.key.isComplete()
	exists, err := p.mayExist(ctx, scope, row.key.values, hasKey)
	for round := 0; err == nil; round, exists = round+1, true {
		if exists {
			if err := p.update(ctx, scope, w, r.into(stored)); !errors.Is(err, sqlock.ErrNotFound) {
				return err
			}
		}
		if err := p.checkNewRow(row); err != nil {
			return err
		}
		insert := r.insertUnlessTaken
		if !hasKey || round == putRounds {
			insert = r.insertBatch
		}
		var inserted []R
		if inserted, err = insert(ctx, scope, []newRow{row}); len(inserted) == 1 {
			*stored = inserted[0]
			break
		}
	}
	return err
}

// mayExist spares InnoDB an UPDATE of a missing row. That would lock the gap, and
// two callers who then insert into it would deadlock.
func (p *plan) mayExist(ctx context.Context, scope *txn.Scope, key []any, hasKey bool) (bool, error) {
	if !hasKey || p.postgres {
		return hasKey, nil
	}
	query := p.statement("SELECT 1 FROM ", p.table, " WHERE ").join(" AND ", p.keyIs(key))
	return scope.Scan(ctx, query.String(), query.args, new(int))
}

// insertUnlessTaken returns no row if a unique key is taken. A savepoint then undoes what triggers did.
func (r Repository[R, K]) insertUnlessTaken(ctx context.Context, scope *txn.Scope, rows []newRow) (stored []R, err error) {
	insert := r.insertBatch
	if r.plan.postgres {
		insert = r.insertOrNothing
		if known, err := r.plan.triggers(ctx, scope); err != nil {
			return nil, err
		} else if known.absent {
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
	if errors.Is(err, sqlock.ErrExists) && (taken || !r.plan.postgres) {
		return nil, nil
	}
	if err != nil {
		scope.Note(err)
	}
	return result(&stored, err)
}

// insertOrNothing is for PostgreSQL. Unlike a plain INSERT, it gives a conflict if the row is newer than the snapshot.
func (r Repository[R, K]) insertOrNothing(ctx context.Context, scope *txn.Scope, rows []newRow) ([]R, error) {
	p := r.plan
	query := p.insertStatement(rows).write(" ON CONFLICT ")
	if len(p.layout.Arbiter) > 0 {
		var arbiter []*column
		for _, name := range p.layout.Arbiter {
			arbiter = append(arbiter, p.column(name))
		}
		query.write("(").join(", ", names(arbiter)).write(") ")
	}
	return r.returning(ctx, scope, query.write("DO NOTHING RETURNING ", p.list))
}
