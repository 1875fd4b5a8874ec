package txn

import (
	"context"
	"database/sql"
	"errors"

	"github.com/sqlock/sqlock/internal/relay"
)

var errPanic = errors.New("sqlock: the statement was interrupted by a panic")

// Statements has the ways to run a statement, which a Pool and a Scope share.
type Statements struct {
	source interface {
		start(ctx context.Context, query string) (*call, error)
	}
}

// do runs one statement. If a Valuer or a Scanner panics, the call is finished with errPanic.
func (s Statements) do(ctx context.Context, query string, run func(*call) error) (err error) {
	c, err := s.source.start(ctx, query)
	if err != nil {
		return err
	}
	err = errPanic
	defer func() { err = c.finish(err) }()
	return run(c)
}

// Exec implements relay.Target.
func (s Statements) Exec(ctx context.Context, statement relay.Statement, args []any) (result sql.Result, err error) {
	err = s.do(ctx, statement.Text, func(c *call) error {
		answer := c.run(statement, args, noRows)
		result = answer.result
		return answer.err
	})
	return result, err
}

// Open implements relay.Target.
func (s Statements) Open(ctx context.Context, statement relay.Statement, args []any) (cursor *relay.Cursor, err error) {
	c, err := s.source.start(ctx, statement.Text)
	if err != nil {
		return nil, err
	}
	err = errPanic
	defer func() {
		if err != nil {
			err = c.finish(err)
		}
	}()
	c.bind(args)
	rows, err := c.query(statement)
	if err != nil {
		return nil, err
	}
	cursor = relay.NewCursor(rows, c.finish)
	if c.opened != nil {
		c.opened(cursor)
	}
	cursor.CloseWith(ctx)
	return cursor, nil
}

// Read runs a query and gives up to limit of its rows to each, whose error counts as the statement's.
func (s Statements) Read(ctx context.Context, query string, args []any, limit int, each func(relay.Row) error) error {
	return s.do(ctx, query, func(c *call) error {
		answer := c.run(relay.Statement{Text: query}, args, limit)
		if answer.err != nil {
			return answer.err
		}
		for _, row := range answer.rows {
			if err := each(row); err != nil {
				return err
			}
		}
		return nil
	})
}

// Scan reads the first row of a query into targets, and reports whether there was one.
func (s Statements) Scan(ctx context.Context, query string, args []any, targets ...any) (found bool, err error) {
	err = s.Read(ctx, query, args, 1, func(row relay.Row) error {
		found = true
		return row.Scan(targets...)
	})
	return found && err == nil, err
}

// ExecContext implements sqlock.DBTX.
func (s Statements) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return s.Exec(ctx, relay.Statement{Text: query}, args)
}

// QueryContext implements sqlock.DBTX.
func (s Statements) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	cursor, err := s.Open(ctx, relay.Statement{Text: query}, args)
	if err != nil {
		return nil, err
	}
	return relay.Rows(cursor)
}

// QueryRowContext implements sqlock.DBTX.
func (s Statements) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	var first []relay.Row
	err := s.Read(ctx, query, args, 1, func(row relay.Row) error {
		first = append(first, row)
		return nil
	})
	return relay.SQLRow(first, err)
}
