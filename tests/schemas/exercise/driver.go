package exercise

import (
	"context"
	"database/sql/driver"
	"strings"
)

// preparing offers database/sql no way to run a statement but to prepare it first.
type preparing struct {
	driver driver.Driver
	dsn    string
	report func(query string, err error)
}

func (p preparing) Driver() driver.Driver { return p.driver }

func (p preparing) Connect(context.Context) (driver.Conn, error) {
	inner, err := p.driver.Open(p.dsn)
	if err != nil {
		return nil, err
	}
	return conn{inner, inner.(driver.ConnBeginTx), p.report}, nil
}

type conn struct {
	driver.Conn
	driver.ConnBeginTx
	report func(query string, err error)
}

func (c conn) Prepare(query string) (driver.Stmt, error) {
	stmt, err := c.Conn.Prepare(query)
	c.report(query, err)
	return stmt, err
}

// ExecContext lets through the savepoints that MySQL cannot prepare.
func (c conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if !strings.Contains(query, "SAVEPOINT sqlock_") {
		return nil, driver.ErrSkip
	}
	return c.Conn.(driver.ExecerContext).ExecContext(ctx, query, args)
}

// QueryContext does the same for the one query of that kind.
func (c conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if query != "SHOW WARNINGS" {
		return nil, driver.ErrSkip
	}
	return c.Conn.(driver.QueryerContext).QueryContext(ctx, query, args)
}

func (c conn) CheckNamedValue(value *driver.NamedValue) error {
	if checker, ok := c.Conn.(driver.NamedValueChecker); ok {
		return checker.CheckNamedValue(value)
	}
	return driver.ErrSkip
}
