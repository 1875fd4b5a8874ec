package sqlxtx

import (
	"context"
	"database/sql"

	"github.com/jmoiron/sqlx"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/backend/relay"
)

// queries has the methods that Runner and Tx share.
type queries struct {
	// settings is an sqlx.DB with no pool.
	settings *sqlx.DB
	guard    backend.Guard
	preparer sqlx.PreparerContext
}

// lend calls use with an sqlx.DB whose statements go through the guard. Only sqlx can build its own Rows and statements.
func lend[T any](q queries, use func(*sqlx.DB) (T, error)) (result T, err error) {
	relay.Lend(q.guard, func(lent *sql.DB) {
		db := *q.settings
		db.DB = lent
		result, err = use(&db)
	})
	return result, err
}

// DriverName returns "postgres", or else "mysql" even on SQLite, which is how sqlx picks a bind style.
func (q queries) DriverName() string { return q.settings.DriverName() }

// Rebind turns ? into the server's placeholders.
func (q queries) Rebind(query string) string { return q.settings.Rebind(query) }

// BindNamed turns :name into the server's placeholders, with values from arg.
func (q queries) BindNamed(query string, arg any) (string, []any, error) {
	return q.settings.BindNamed(query, arg)
}

// GetContext scans one row into dest, or returns [sql.ErrNoRows].
func (q queries) GetContext(ctx context.Context, dest any, query string, args ...any) error {
	_, err := lend(q, func(db *sqlx.DB) (any, error) { return nil, db.GetContext(relay.Unwatched(ctx), dest, query, args...) })
	return err
}

// SelectContext scans all rows into dest.
func (q queries) SelectContext(ctx context.Context, dest any, query string, args ...any) error {
	_, err := lend(q, func(db *sqlx.DB) (any, error) {
		return nil, db.SelectContext(relay.Unwatched(ctx), dest, query, args...)
	})
	return err
}

// QueryxContext is QueryContext with sqlx's Rows.
func (q queries) QueryxContext(ctx context.Context, query string, args ...any) (*sqlx.Rows, error) {
	return lend(q, func(db *sqlx.DB) (*sqlx.Rows, error) { return db.QueryxContext(relay.Unwatched(ctx), query, args...) })
}

// QueryRowxContext is QueryRowContext with sqlx's Row. Scan it before the next statement.
func (q queries) QueryRowxContext(ctx context.Context, query string, args ...any) *sqlx.Row {
	row, _ := lend(q, func(db *sqlx.DB) (*sqlx.Row, error) {
		return db.QueryRowxContext(relay.Unwatched(ctx), query, args...), nil
	})
	return row
}

// NamedExecContext runs a statement with :name parameters from arg.
func (q queries) NamedExecContext(ctx context.Context, query string, arg any) (sql.Result, error) {
	query, args, err := q.BindNamed(query, arg)
	if err != nil {
		return nil, err
	}
	return relay.Exec(ctx, q.guard, backend.Statement{Text: query, Args: args})
}

// NamedQueryContext runs a query with :name parameters from arg.
func (q queries) NamedQueryContext(ctx context.Context, query string, arg any) (*sqlx.Rows, error) {
	query, args, err := q.BindNamed(query, arg)
	if err != nil {
		return nil, err
	}
	return q.QueryxContext(ctx, query, args...)
}

// PreparexContext is PrepareContext with sqlx's Stmt.
func (q queries) PreparexContext(ctx context.Context, query string) (*sqlx.Stmt, error) {
	stmt, err := lend(q, func(db *sqlx.DB) (*sqlx.Stmt, error) { return db.PreparexContext(ctx, query) })
	if err != nil {
		return nil, err
	}
	if stmt.Stmt, err = q.preparer.PrepareContext(ctx, query); err != nil {
		return nil, err
	}
	return stmt, nil
}

// PrepareNamedContext prepares a statement with :name parameters.
func (q queries) PrepareNamedContext(ctx context.Context, query string) (*sqlx.NamedStmt, error) {
	named, err := lend(q, func(db *sqlx.DB) (*sqlx.NamedStmt, error) { return db.PrepareNamedContext(ctx, query) })
	if err != nil {
		return nil, err
	}
	if named.Stmt, err = q.PreparexContext(ctx, named.QueryString); err != nil {
		return nil, err
	}
	return named, nil
}
