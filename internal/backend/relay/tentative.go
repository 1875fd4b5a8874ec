package relay

import (
	"context"
	"database/sql/driver"
	"runtime"
	"strings"

	"github.com/sqlock/sqlock"
)

// Once its context has ended, the sql.Rows of a sql.Stmt reports that context's error, whatever the driver says. So outside
// a transaction, a prepared write that returns rows gets a transaction, which rolls back if the context ends before the last row.

// A tentativeCursor has the rows of such a write.
type tentativeCursor struct {
	finalCursor
	ctx context.Context
	// oneRow is set if the caller will scan one row, and then never look at Rows.Err.
	oneRow bool
}

// Next commits before it returns the row to a caller that reads only one. A rollback after that would go unnoticed.
func (c *tentativeCursor) Next(dest []driver.Value) error {
	if err := c.cursor.Next(dest); err != nil || !c.oneRow {
		return err
	}
	return c.Close()
}

// Close commits, unless the context has ended.
func (c *tentativeCursor) Close() error {
	c.mu.Lock()
	wasOpen := c.end == nil
	c.mu.Unlock()
	err := c.finalCursor.Close()
	if err == nil && wasOpen && c.ctx.Err() != nil { // The context ended during COMMIT, so its error is about to be shown.
		return &sqlock.CommitUnknownError{Cause: c.ctx.Err()}
	}
	return err
}

// readsOneRow reports whether the query comes from the QueryRow of database/sql or of sqlx. Only the stack tells a driver that.
func readsOneRow() bool {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		inLibrary := strings.HasPrefix(frame.Function, "database/sql.") || strings.HasPrefix(frame.Function, "github.com/jmoiron/sqlx.")
		if inLibrary && strings.Contains(frame.Function, "QueryRow") {
			return true
		}
	}
	return false
}
