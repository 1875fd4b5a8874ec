package record

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
)

// SQLRows gives a driver's rows the type that database/sql has for them.
func SQLRows(source driver.Rows) (*sql.Rows, error) {
	db := sql.OpenDB(result{rows: source})
	defer db.Close() // Open rows outlive it; this only stops the pool's goroutine.
	rows, err := db.Query("")
	if err != nil {
		_ = source.Close()
	}
	return rows, err
}

// SQLRow returns a sql.Row that gives err or, if that is nil, the first of rows. It
// holds no connection, so it may be scanned late or never.
func SQLRow(rows []Row, err error) *sql.Row {
	db := sql.OpenDB(result{rows: &heldRows{rows: rows}, err: err})
	defer db.Close()
	return db.QueryRowContext(context.Background(), "")
}

// heldRows is a result that is in memory.
type heldRows struct {
	rows []Row
	next int
}

func (h *heldRows) Close() error { return nil }

func (h *heldRows) Columns() []string {
	if len(h.rows) == 0 {
		return nil
	}
	return h.rows[0].Columns
}

func (h *heldRows) Next(dest []driver.Value) error {
	if h.next == len(h.rows) {
		return io.EOF
	}
	copy(dest, h.rows[h.next].Cells)
	h.next++
	return nil
}

// result is a database whose only query has run already.
type result struct {
	Inert
	rows driver.Rows
	err  error
}

func (r result) Connect(context.Context) (driver.Conn, error) { return r, nil }

func (r result) QueryContext(context.Context, string, []driver.NamedValue) (driver.Rows, error) {
	return r.rows, r.err
}

// Inert is embedded by a driver that works in memory. It has the methods that the driver
// interfaces require, and that database/sql never calls once the context-aware ones exist.
type Inert = inert

type inert struct{}

func (i inert) Driver() driver.Driver                    { return i }
func (inert) Open(string) (driver.Conn, error)           { return nil, errors.ErrUnsupported }
func (inert) Prepare(string) (driver.Stmt, error)        { return nil, errors.ErrUnsupported }
func (inert) Begin() (driver.Tx, error)                  { return nil, errors.ErrUnsupported }
func (inert) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }
func (inert) Query([]driver.Value) (driver.Rows, error)  { return nil, errors.ErrUnsupported }
func (inert) Close() error                               { return nil }

// CloseRows closes rows and returns the error that ended them, if any.
func CloseRows(rows *sql.Rows) error {
	closeErr := rows.Close()
	return cmp.Or(rows.Err(), closeErr)
}
