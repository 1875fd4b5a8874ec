package sqlgate

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"regexp"
)

// A statement is prepared within its first step. On PostgreSQL, preparing takes locks and begins the snapshot.
type statement struct {
	conn     *conn
	text     string
	prepared driver.Stmt
}

func (s *statement) prepare(ctx context.Context) (err error) {
	if s.prepared != nil {
		return nil
	}
	prepared, err := s.conn.inner.PrepareContext(ctx, s.text)
	if err == nil {
		s.prepared = prepared
	}
	return err
}

// prepareAs returns the driver's statement as the interface that a call needs.
func prepareAs[T any](ctx context.Context, s *statement, args []driver.NamedValue) (none T, _ error) {
	if err := s.prepare(ctx); err != nil {
		return none, err
	}
	if wanted := s.prepared.NumInput(); wanted >= 0 && wanted != len(args) {
		return none, fmt.Errorf("sql: expected %d arguments, got %d", wanted, len(args))
	}
	prepared, ok := s.prepared.(T)
	if !ok {
		return none, fmt.Errorf("the driver's %T has no methods that take a context", s.prepared)
	}
	return prepared, nil
}

func (s *statement) exec(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	prepared, err := prepareAs[driver.StmtExecContext](ctx, s, args)
	if err != nil {
		return nil, err
	}
	return prepared.ExecContext(ctx, args)
}

func (s *statement) query(ctx context.Context, args []driver.NamedValue) (*rows, error) {
	prepared, err := prepareAs[driver.StmtQueryContext](ctx, s, args)
	if err != nil {
		return nil, err
	}
	return readAll(prepared.QueryContext(ctx, args))
}

func (s *statement) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.passExec(ctx, s.text, args, func() (driver.Result, error) { return s.exec(ctx, args) })
}

func (s *statement) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.passQuery(ctx, s.text, args, func() (*rows, error) { return s.query(ctx, args) })
}

func (s *statement) NumInput() int { return -1 }

// database/sql never calls these two, since those with a context are there.
func (s *statement) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }
func (s *statement) Query([]driver.Value) (driver.Rows, error)  { return nil, errors.ErrUnsupported }

func (s *statement) Close() error {
	if s.prepared == nil {
		return nil
	}
	return s.prepared.Close()
}

func (s *statement) release() { _ = s.Close() }

var beginsCopy = regexp.MustCompile(`(?i)^\s*copy\s`)

// A copyIn is lib/pq's COPY, which takes a row with each Exec, and ends at one that has no arguments. All of that is one step.
type copyIn struct {
	statement
	rows [][]driver.Value
}

// A rowTaker is lib/pq's statement for a COPY, which has no method with a context.
type rowTaker interface {
	Exec(row []driver.Value) (driver.Result, error)
}

func (c *copyIn) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	if len(args) > 0 {
		row := make([]driver.Value, len(args))
		for i, arg := range args {
			row[i] = owned(arg.Value)
		}
		c.rows = append(c.rows, row)
		return driver.RowsAffected(0), nil
	}
	rows := c.rows
	c.rows = nil
	return c.conn.passExec(ctx, c.text, nil, func() (driver.Result, error) {
		if err := c.prepare(ctx); err != nil {
			return nil, err
		}
		var taker rowTaker = c.prepared
		for _, row := range rows {
			if _, err := taker.Exec(row); err != nil {
				return nil, err
			}
		}
		return taker.Exec(nil)
	})
}

// Close ends a COPY that is still open, as lib/pq does.
func (c *copyIn) Close() (err error) {
	if len(c.rows) > 0 {
		_, err = c.ExecContext(context.Background(), nil)
	}
	return errors.Join(err, c.statement.Close())
}
