package repo

import (
	"context"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/txn"
)

// Get reads a row.
func (t Table) Get(ctx context.Context, key, row any) error {
	k, err := t.keyAt(key)
	if err != nil {
		return err
	}
	if t.readsAlone(ctx) {
		return t.lookUp(ctx, "Get", k, row)
	}
	return t.read(ctx, "Get", row, func(ctx context.Context, scope *txn.Scope) error {
		if err := scope.BeforeRead(ctx); err != nil {
			return err
		}
		return t.plan.readInto(ctx, scope, k, "", row)
	})
}

// lookUp reads a row with no transaction.
func (t Table) lookUp(ctx context.Context, operation string, key rowKey, row any) error {
	p, pool := t.plan, t.plan.runner.Pool()
	clock := pool.Observer().StartCall(ctx, p.name, operation)
	found, err := pool.Lookup(ctx, p.selectRow(key, "").forRows(1), p.into(row))
	if err == nil && len(found) == 0 {
		err = p.notFound()
	}
	clock.EndIn(nil, err)
	return result(row, sqlock.Classify(err))
}

// Lock reads a row and locks it.
func (t Table) Lock(ctx context.Context, key any, lock engine.Lock, row any) error {
	p := t.plan
	k, err := t.keyAt(key)
	if err != nil {
		return err
	}
	clause, err := p.engine.Syntax.LockClause(lock)
	if err != nil {
		return err
	}
	return t.read(ctx, "Lock", row, func(ctx context.Context, scope *txn.Scope) error {
		return p.lockFor(ctx, scope, k.by, [][]any{k.values}, lock, func() ([]any, error) {
			if k.by == nil {
				return []any{row}, p.readInto(ctx, scope, k, clause, row)
			}
			_, cells, err := p.locate(ctx, scope, k, lock)
			if err != nil {
				return nil, err
			}
			return []any{row}, p.into(row)(cells)
		})
	})
}

// read runs work, which fills row and writes nothing.
func (t Table) read(ctx context.Context, operation string, row any, work txn.Func) error {
	c := t.call(operation, work)
	c.alone.ReadOnly = t.plan.runner.HasLedger() // A read needs no token.
	return result(row, c.run(ctx))
}

func (p *plan) readInto(ctx context.Context, scope *txn.Scope, key rowKey, lock string, row any) error {
	reply, err := scope.Send(ctx, p.selectRow(key, lock).forRows(1), p.into(row))
	if err == nil && len(reply.Rows) == 0 {
		return p.notFound()
	}
	if key.by != nil {
		return err
	}
	return p.noteIfOutdated(scope, key.values, err)
}

func (p *plan) selectRow(key rowKey, lock string) *statement {
	return p.statement("SELECT ", p.list, " FROM ", p.table, " WHERE ").join(" AND ", p.keyIs(key)).write(lock)
}

// fetch reads a row by its own key.
func (p *plan) fetch(ctx context.Context, scope *txn.Scope, key rowKey, lock string) (record.Row, error) {
	row, found, err := first(ctx, scope, p.selectRow(key, lock))
	if err == nil && !found {
		return row, p.notFound()
	}
	return row, p.noteIfOutdated(scope, key.values, err)
}

// first returns the first row of a statement, and whether there was one.
func first(ctx context.Context, scope *txn.Scope, query *statement) (_ record.Row, found bool, _ error) {
	reply, err := scope.Send(ctx, query.forRows(1), nil)
	if err != nil || len(reply.Rows) == 0 {
		return record.Row{}, false, err
	}
	return reply.Rows[0], true, nil
}

// query returns a model for each row of a statement. Columns after the table's own are
// scanned into extra. The callback each, if it is set, is called after every row.
func (p *plan) query(ctx context.Context, scope *txn.Scope, query *statement, each func(row any), extra ...any) (all []any, _ error) {
	_, err := scope.Send(ctx, query.forRows(record.All), func(cells record.Row) error {
		row := p.model.newRow()
		if err := cells.Scan(append(p.targets(row), extra...)...); err != nil {
			return err
		}
		all = append(all, row)
		if each != nil {
			each(row)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// noteIfOutdated has the next attempt lock the row first, if the server refused it for being newer than the snapshot.
func (p *plan) noteIfOutdated(scope *txn.Scope, key []any, err error) error {
	if err != nil && engine.Has(err, engine.RowChanged) {
		scope.NoteStale(txn.StaleRow{Table: p, Key: key})
	}
	return err
}
