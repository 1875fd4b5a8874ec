package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/txn"
)

// Exec runs the statement for its effect.
func (s *Statement) Exec(ctx context.Context, scope *txn.Scope) (sql.Result, error) {
	reply, err := scope.Send(ctx, s.ForRows(0), nil)
	return reply.Result, err
}

// Count runs a write, and returns the driver's count of its rows.
func (s *Statement) Count(ctx context.Context, scope *txn.Scope) (int64, error) {
	result, err := s.Exec(ctx, scope)
	if err != nil {
		return 0, err
	}
	rows, err := result.RowsAffected()
	return rows, FailIfApplied(scope, err)
}

// Affects runs a write of one row, and reports whether it counted that.
func (s *Statement) Affects(ctx context.Context, scope *txn.Scope) (bool, error) {
	rows, err := s.Count(ctx, scope)
	return rows > 0, cmp.Or(err, s.table.RefuseTwins(scope, rows, 1))
}

// Only returns the row of a statement that goes by one key, and whether there was one.
func (s *Statement) Only(ctx context.Context, scope *txn.Scope) (_ record.Row, found bool, _ error) {
	return s.table.only(ctx, scope, s.ForRows(2))
}

func (t *Table) only(ctx context.Context, scope *txn.Scope, statement backend.Statement) (_ record.Row, found bool, _ error) {
	reply, err := scope.Send(ctx, statement, nil)
	if err != nil || len(reply.Rows) == 0 {
		return record.Row{}, false, err
	}
	return reply.Rows[0], true, t.RefuseTwins(scope, int64(len(reply.Rows)), 1)
}

// Scan reads the first row of a query that is about the table, but has none of its columns.
func (s *Statement) Scan(ctx context.Context, scope *txn.Scope, targets ...any) (found bool, _ error) {
	reply, err := scope.Send(ctx, s.ForRows(1), func(row record.Row) error { return row.Scan(targets...) })
	return err == nil && len(reply.Rows) > 0, err
}

// Models returns a model for each of the statement's rows. Columns after the table's own are
// scanned into extra. The callback each, if it is set, is called after every row.
func (s *Statement) Models(ctx context.Context, scope *txn.Scope, each func(), extra ...any) (all []any, _ error) {
	_, err := scope.Send(ctx, s.ForRows(record.All), func(row record.Row) error {
		model := s.table.Model.New()
		err := s.table.Into(model)(row)
		for i := 0; err == nil && i < len(extra); i++ {
			err = row.ScanCell(len(s.table.Columns)+i, extra[i])
		}
		if err != nil {
			return err
		}
		if all = append(all, model); each != nil {
			each()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// FailIfApplied fails the scope if a write that returns rows has an error that is not
// the server's. Such an error came from reading the rows, after the write was made.
func FailIfApplied(scope *txn.Scope, err error) error {
	if err != nil && !engine.FromServer(err) {
		scope.Fail(err)
	}
	return err
}

// InSavepoint runs sqlock's own statements, which are undone if fn fails.
func InSavepoint(ctx context.Context, scope *txn.Scope, fn txn.Func) error {
	return scope.Savepoint(ctx, func(ctx context.Context, scope *txn.Scope) error { return scope.Call(ctx, fn) })
}

var errUndo = errors.New("sqlock: undoing statements that were only a trial")

// TryInSavepoint is like InSavepoint, but fn can also have its statements undone without failing, by not keeping them.
func TryInSavepoint(ctx context.Context, scope *txn.Scope, fn func(context.Context, *txn.Scope) (keep bool, err error)) error {
	err := InSavepoint(ctx, scope, func(ctx context.Context, scope *txn.Scope) error {
		if keep, err := fn(ctx, scope); keep || err != nil {
			return err
		}
		return errUndo
	})
	if errors.Is(err, errUndo) && !scope.Failed() { // If the rollback has failed, so has the scope.
		return nil
	}
	return err
}
