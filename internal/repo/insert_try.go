package repo

import (
	"context"
	"errors"
	"fmt"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/txn"
)

// insertRounds is how often a key may be taken, and its row then be missing, before the
// taken key is held to be another row's.
const insertRounds = 2

// tryInsert reports false if a unique key is taken, so that its caller looks for the row again. In the last round that is ErrExists.
func (p *plan) tryInsert(ctx context.Context, scope *txn.Scope, row newRow, round int, stored any) (inserted bool, _ error) {
	if err := p.checkNewRow(row); err != nil {
		return false, err
	}
	insert := p.insertUnlessTaken
	if !row.key.isComplete() || round == insertRounds {
		insert = p.insertBatch
	}
	return p.insertOne(ctx, scope, insert, row, stored)
}

// An inserter returns the rows as they were stored.
type inserter func(ctx context.Context, scope *txn.Scope, rows []newRow) ([]any, error)

func (p *plan) insertOne(ctx context.Context, scope *txn.Scope, insert inserter, row newRow, stored any) (inserted bool, _ error) {
	rows, err := insert(ctx, scope, []newRow{row})
	if err != nil || len(rows) == 0 {
		return false, err
	}
	if err := p.checkZeroKept(row, rows[0]); err != nil {
		scope.Fail(err)
		return false, err
	}
	copyThrough(stored, rows[0])
	return true, nil
}

// checkZeroKept finds a key of 0 that MySQL has replaced with a number. Each call would make another row.
func (p *plan) checkZeroKept(row newRow, stored any) error {
	for i, c := range p.columnsOf(row.key) {
		if !c.AutoIncrement || !isZero(row.key.values[i]) {
			continue
		}
		kept, err := p.valuesIn(stored, []*column{c})
		if err != nil {
			return err
		}
		if !isZero(kept[0]) {
			return fmt.Errorf("sqlock: %s: the server takes 0 in %s as a request for a new number, so it cannot be the key of this call", p.name, c.Label)
		}
	}
	return nil
}

func isZero(value any) bool { return value == int64(0) }

// insertUnlessTaken returns no row if a unique key is taken. A savepoint then undoes what triggers did.
func (p *plan) insertUnlessTaken(ctx context.Context, scope *txn.Scope, rows []newRow) (stored []any, err error) {
	if p.hasNoArbiter(rows[0].key) {
		return p.insertDeferrable(ctx, scope, rows)
	}
	insert, arbiter := p.insertBatch, p.arbiter(rows[0].key)
	// ON CONFLICT that names one key still raises the errors of the others, also in a race for that key.
	raisesDuplicates := !p.engine.InsertsOrNothing || arbiter != ""
	if p.engine.InsertsOrNothing {
		insert = func(ctx context.Context, scope *txn.Scope, rows []newRow) ([]any, error) {
			// Unlike a plain INSERT, this gives a conflict if the row is newer than the snapshot.
			return p.returning(ctx, scope, p.insertStatement(rows).write(" ON CONFLICT ", arbiter, "DO NOTHING RETURNING ", p.list))
		}
		known, err := p.triggers(ctx, scope)
		if err != nil {
			return nil, err
		}
		if known.Absent && !raisesDuplicates {
			return insert(ctx, scope, rows)
		}
	}
	taken := false
	err = inSavepoint(ctx, scope, func(ctx context.Context, scope *txn.Scope) (err error) {
		stored, err = insert(ctx, scope, rows)
		taken = err == nil && len(stored) == 0
		if taken {
			return sqlock.ErrExists
		}
		return err
	})
	if errors.Is(err, sqlock.ErrExists) && (taken || raisesDuplicates) {
		return nil, nil
	}
	if err != nil {
		scope.Note(err)
	}
	return stored, err
}

// arbiter returns what ON CONFLICT must name on a table with a deferrable key, and otherwise "".
func (p *plan) arbiter(key rowKey) string {
	labels, where := p.layout.Arbiter, ""
	if key.by != nil {
		labels, where = key.by.Arbiter, key.by.Where
	}
	if len(labels) == 0 {
		return ""
	}
	target := p.statement("(").join(", ", names(p.columnsCalled(labels))).write(") ")
	if where != "" {
		target.write("WHERE ", where, " ")
	}
	return target.String()
}
