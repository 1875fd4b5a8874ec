// Package sqlock holds what the rest of the library shares: the dialects, the
// DBTX interface, and errors that mean the same on every engine and driver.
//
// Start with package retry, which runs transactions, and the sqlock command,
// which generates repositories and locking variants of sqlc queries.
//
// # The promise
//
// A transaction or a repository write that returns nil was applied exactly
// once. [ErrCommitUnknown] means once or not at all. Any other error means that
// the call applied nothing. Inside a transaction, nil is provisional until the
// outermost commit.
package sqlock

import (
	"context"
	"database/sql"
)

// A Dialect names a kind of server.
type Dialect string

// The servers that sqlock works on.
const (
	PostgreSQL Dialect = "postgresql"
	MySQL      Dialect = "mysql"
	MariaDB    Dialect = "mariadb"
	SQLite     Dialect = "sqlite"
)

// DBTX is the interface that sqlc's database/sql output runs its queries on.
// [sql.DB], [sql.Tx], retry.Runner and retry.Tx all implement it.
type DBTX interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}
