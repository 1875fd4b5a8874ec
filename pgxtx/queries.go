package pgxtx

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/backend/pgxnative"
	"github.com/sqlock/sqlock/internal/txn"
)

// queries has the methods that Runner and Tx share.
type queries struct{ guard guard }

// A guard is a runner's pool, or one of its transactions.
type guard interface {
	backend.Guard
	// ScopeFor returns the transaction that a statement with ctx runs in, or nil.
	ScopeFor(ctx context.Context) *txn.Scope
}

// Exec runs a statement.
func (q queries) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	return pgxnative.Exec(ctx, q.guard, sql, args)
}

// Query runs a query. Close its rows before the transaction's next statement.
func (q queries) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	return pgxnative.Query(ctx, q.guard, sql, args)
}

// QueryRow runs a query for its first row. Scan it before the transaction's next statement.
func (q queries) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return pgxnative.QueryRow(ctx, q.guard, sql, args)
}

// SendBatch sends statements in one round trip. In a transaction, any error of the batch
// fails the Do, and so do results that are left open. Outside one, the batch commits as a
// whole, and its last result waits for that.
func (q queries) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	return pgxnative.SendBatch(ctx, q.guard, batch)
}
