package relay

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"io"
	"reflect"
	"sync"

	"github.com/sqlock/sqlock/internal/record"
)

// A cursor reads a real result set for the sql.Rows that the user holds, and
// reports how it ended.
type cursor struct {
	mu      sync.Mutex
	rows    *sql.Rows
	finish  func(error) error
	columns []string
	types   []*sql.ColumnType
	targets []any
	cells   []any
	// tentative is set if closing the rows commits a write.
	tentative bool
	// another is set once rows has moved on to the next result set, until the user moves on too.
	another bool
	// end is what Next returns once the rows are closed.
	end error
	// unreported is the error of a closing that the user has not yet been told of.
	unreported error
	// unwatch, if set, stops the watch on the statement's context.
	unwatch func() bool
}

// newCursor calls finish once, when rows has been read or closed, with the
// error that ended it, if any. The user sees the error that finish returns.
func newCursor(rows *sql.Rows, finish func(error) error) *cursor {
	c := &cursor{rows: rows, finish: finish}
	c.describe()
	return c
}

// closeWith closes the cursor when ctx ends. If the user's sql.Rows did the closing, it
// would report the context's error and hide the error from finish, which may say more.
func (c *cursor) closeWith(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Done() == nil || c.end != nil {
		return
	}
	c.unwatch = context.AfterFunc(ctx, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.end == nil {
			c.unreported = c.close(ctx.Err(), ctx.Err())
		}
	})
}

func (c *cursor) describe() {
	// These fail only on closed rows, and Next reports why those were closed.
	c.types, _ = c.rows.ColumnTypes()
	c.columns = make([]string, len(c.types))
	c.cells = make([]any, len(c.types))
	c.targets = make([]any, len(c.types))
	for i, column := range c.types {
		c.columns[i] = column.Name()
		c.targets[i] = &c.cells[i]
	}
}

// Next implements driver.Rows.
func (c *cursor) Next(dest []driver.Value) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.end != nil:
		c.unreported = nil
		return c.end
	case c.another:
		return io.EOF
	case !c.rows.Next():
		if c.another = c.rows.Err() == nil && c.rows.NextResultSet(); c.another {
			return io.EOF
		}
		_ = c.close(nil, io.EOF)
		return c.end
	}
	if err := c.rows.Scan(c.targets...); err != nil {
		return c.close(err, err)
	}
	for i, cell := range c.cells {
		dest[i] = cell
	}
	return nil
}

// Close reads to the end of the result, where a lock error may be waiting.
func (c *cursor) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.end != nil {
		return c.unreported
	}
	return c.close(nil, sql.ErrTxDone)
}

func (c *cursor) close(err, end error) error {
	if c.unwatch != nil {
		c.unwatch()
	}
	err = cmp.Or(err, record.CloseRows(c.rows))
	c.another, c.end = false, end
	if err = c.finish(err); err != nil {
		c.end = err
	}
	return err
}

// HasNextResultSet implements driver.RowsNextResultSet.
func (c *cursor) HasNextResultSet() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.another
}

// NextResultSet implements driver.RowsNextResultSet.
func (c *cursor) NextResultSet() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.end == nil && !c.another && !c.rows.NextResultSet() {
		_ = c.close(nil, io.EOF)
	}
	if c.end != nil {
		return c.end
	}
	c.another = false
	c.describe()
	return nil
}

// Columns implements driver.Rows.
func (c *cursor) Columns() []string { return c.columns }

// ColumnTypeScanType passes on what the real driver says.
func (c *cursor) ColumnTypeScanType(i int) reflect.Type { return c.types[i].ScanType() }

// ColumnTypeDatabaseTypeName passes on what the real driver says.
func (c *cursor) ColumnTypeDatabaseTypeName(i int) string { return c.types[i].DatabaseTypeName() }

// ColumnTypeLength passes on what the real driver says.
func (c *cursor) ColumnTypeLength(i int) (int64, bool) { return c.types[i].Length() }

// ColumnTypeNullable passes on what the real driver says.
func (c *cursor) ColumnTypeNullable(i int) (nullable, ok bool) { return c.types[i].Nullable() }

// ColumnTypePrecisionScale passes on what the real driver says.
func (c *cursor) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	return c.types[i].DecimalSize()
}
