package pgxnative

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
)

// This file runs users' statements, with pgx's own types, through a guard.

// senderOf returns the pgx sender of a call. It fails if the call's transaction is on database/sql.
func senderOf(call backend.Call) (*sender, error) {
	own, ok := backend.Real(call.Sender()).(interface{ native() *sender })
	if !ok {
		return nil, backend.ErrNeedsPGX
	}
	return own.native(), nil
}

// runGuarded runs a statement that is over when send returns.
func runGuarded(ctx context.Context, guard backend.Guard, statement backend.Statement, send func(context.Context, target) error) error {
	return backend.Run(ctx, guard, statement, func(call backend.Call) error {
		on, err := senderOf(call)
		if err != nil {
			return err
		}
		return on.run(func() error { return send(call.Context(), on.target) })
	})
}

// Exec runs pgx's Exec through the guard.
func Exec(ctx context.Context, guard backend.Guard, text string, args []any) (tag pgconn.CommandTag, err error) {
	err = runGuarded(ctx, guard, backend.Statement{Text: text, Args: args}, func(ctx context.Context, to target) (err error) {
		tag, err = to.Exec(ctx, text, args...)
		return err
	})
	return tag, err
}

// CopyFrom runs pgx's CopyFrom through the guard.
func CopyFrom(ctx context.Context, guard backend.Guard, table pgx.Identifier, columns []string, source pgx.CopyFromSource) (copied int64, err error) {
	err = runGuarded(ctx, guard, backend.Statement{Text: "COPY"}, func(ctx context.Context, to target) (err error) {
		copied, err = to.CopyFrom(ctx, table, columns, source)
		return err
	})
	return copied, err
}

// Prepare runs pgx's Prepare through the guard.
func Prepare(ctx context.Context, guard backend.Guard, name, text string) (prepared *pgconn.StatementDescription, err error) {
	// The guard is shown the text now, because it will see only the name later.
	err = runGuarded(ctx, guard, backend.Statement{Text: text}, func(ctx context.Context, to target) (err error) {
		prepared, err = to.Prepare(ctx, name, text)
		return err
	})
	return prepared, err
}

// Query runs pgx's Query through the guard. As in pgx, the rows are never nil, and their Err returns the error too.
func Query(ctx context.Context, guard backend.Guard, text string, args []any) (pgx.Rows, error) {
	var opened *rows
	err := backend.RunOpen(ctx, guard, []backend.Statement{{Text: text, Args: args}}, func(call backend.Call) error {
		on, err := senderOf(call)
		if err != nil {
			return err
		}
		if opened, err = on.query(call.Context(), text, args); err != nil {
			return err
		}
		// pgx keeps a refusal for Next, when it would be too late to send the statement again.
		if !call.InTransaction() && len(opened.fields) == 0 {
			if opened.Close(); engine.Has(opened.Err(), engine.StalePlan) {
				return opened.Err()
			}
			call.NoteAnswered()
			opened.err = call.Finish(opened.err)
			return nil
		}
		opened.finish = call.Finish
		call.NoteAnswered()
		call.KeepOpen(opened.Close)
		return nil
	})
	if err != nil {
		return failedRows(err), err
	}
	return opened, nil
}

// QueryRow does what pgx's QueryRow does, through the guard.
func QueryRow(ctx context.Context, guard backend.Guard, text string, args []any) pgx.Row {
	rows, _ := Query(ctx, guard, text, args)
	return firstRow{rows}
}

var errBatchBegins = errors.New("sqlock: a batch cannot begin a transaction; send it inside Do")

// SendBatch runs pgx's SendBatch through the guard.
func SendBatch(ctx context.Context, guard backend.Guard, batch *pgx.Batch) pgx.BatchResults {
	results := &batchResults{queued: batch.QueuedQueries, unread: batch.Len()}
	err := backend.RunOpen(ctx, guard, statementsOf(batch), func(call backend.Call) error {
		on, err := senderOf(call)
		if err != nil {
			return err
		}
		if beginsTransaction(batch) {
			return errBatchBegins
		}
		results.on, results.call = on, call
		return on.use(func() error {
			results.BatchResults = on.target.SendBatch(call.Context(), batch)
			on.closeOpen = func() { _ = results.drain(batch.Len()) }
			call.KeepOpen(results.abandon)
			return nil
		})
	})
	if err != nil {
		return &batchResults{ended: true, err: err}
	}
	return results
}

// statementsOf returns a statement for each distinct text in a batch.
func statementsOf(batch *pgx.Batch) (flight []backend.Statement) {
	seen := map[string]bool{}
	for _, queued := range batch.QueuedQueries {
		if !seen[queued.SQL] {
			seen[queued.SQL] = true
			flight = append(flight, backend.Statement{Text: queued.SQL, Args: queued.Arguments})
		}
	}
	return flight
}
