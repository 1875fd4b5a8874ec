// Package relay gives guarded statements the types of database/sql, on any back end:
// sql.Rows, sql.Row, sql.Stmt and sql.Tx. It serves only the public API.
//
// They are concrete types, so they cannot be wrapped, and the real ones report
// errors to the user alone. A deadlock that the user ignored would go unseen,
// and on MySQL the statements after it would commit one by one. So the user
// gets values from a small in-memory driver, which relays to the real ones.
package relay

import (
	"context"
	"database/sql"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/record"
)

// Exec runs a statement for its effect.
func Exec(ctx context.Context, guard backend.Guard, statement backend.Statement) (sql.Result, error) {
	reply, err := send(ctx, guard, statement)
	return reply.Result, err
}

// QueryRow reads a query's first row.
func QueryRow(ctx context.Context, guard backend.Guard, statement backend.Statement) *sql.Row {
	statement.Limit = 1
	reply, err := send(ctx, guard, statement)
	return record.SQLRow(reply.Rows, err)
}

func send(ctx context.Context, guard backend.Guard, statement backend.Statement) (reply backend.Reply, err error) {
	err = backend.Run(ctx, guard, statement, func(call backend.Call) (err error) {
		reply, err = backend.SendOne(call.Context(), call.Sender(), statement)
		return err
	})
	return reply, err
}

// Query returns rows that are read as they come.
func Query(ctx context.Context, guard backend.Guard, statement backend.Statement) (*sql.Rows, error) {
	opened, err := open(ctx, guard, statement)
	if err != nil {
		return nil, err
	}
	return record.SQLRows(opened)
}

func open(ctx context.Context, guard backend.Guard, statement backend.Statement) (opened *cursor, err error) {
	err = backend.RunOpen(ctx, guard, []backend.Statement{statement}, func(call backend.Call) error {
		rows, err := call.Sender().Open(call.Context(), statement)
		if err != nil {
			return err
		}
		call.NoteAnswered()
		opened = newCursor(rows, call.Finish)
		if tentative, ok := call.(backend.Tentative); ok {
			opened.tentative = tentative.CommitsWriteAtFinish()
		}
		call.KeepOpen(func() { _ = opened.Close() }) // It records its own error.
		opened.closeWith(ctx)
		return nil
	})
	return opened, err
}

// Prepare has the server prepare a statement in guard's transaction. It
// returns the driver's real statement, or nil if the back end has none.
func Prepare(ctx context.Context, guard backend.Guard, query string) (stmt *sql.Stmt, err error) {
	err = backend.Run(ctx, guard, backend.Statement{}, func(call backend.Call) (err error) {
		stmt, err = call.Sender().Prepare(call.Context(), query)
		return err
	})
	return stmt, err
}
