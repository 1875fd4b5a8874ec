// Package gate is the border between an exploration and the drivers. A pool that is opened here asks a Gate before each statement.
package gate

import (
	"context"
	"database/sql"
	"errors"
)

// A Gate decides when a pool's statements run.
type Gate interface {
	// Enter returns when the request may be sent. leave must then be called, once.
	Enter(ctx context.Context, request Request) (leave func(Reply), _ error)
}

// A Request is what goes to the server at once: a statement, or a batch of them.
type Request struct {
	Statements []Statement
	// Session is the server's number for the connection.
	Session int64
	// Lingers is set if the reply may be left unread while its sender goes on.
	Lingers bool
	// SendFirst runs a statement on the connection, ahead of the request. It may be called until Enter returns.
	SendFirst func(text string)
}

// A Statement is SQL with its arguments.
type Statement struct {
	Text string
	Args []any
}

// A Reply is what came of a Request.
type Reply struct {
	// Rows has, for each statement that ran, how many rows it returned or affected.
	Rows []int64
	Err  error
}

// A Place is a database on a server. The zero value is the one that the DSN names.
type Place struct {
	Database string
	Postgres bool
}

// A Server opens pools of type DB.
type Server[DB any] interface {
	// OpenOwn returns a pool for the exploration's own statements.
	OpenOwn(at Place) (*sql.DB, error)
	// OpenGated returns a pool for users' code.
	OpenGated(ctx context.Context, at Place, gate Gate) (Pool[DB], error)
}

// A Pool is a DB whose statements go through a Gate.
type Pool[DB any] struct {
	DB DB
	// InUse counts the connections that have not been given back.
	InUse func() int
	// Close does not wait for those.
	Close func()
}

// RequireDirect compares the number that PostgreSQL announced to a connection, or 0, with that of its session.
func RequireDirect(announced, session int64) error {
	if announced != 0 && announced != session {
		return errors.New("the DSN leads to a pooler, which hides who waits for a lock; connect to the server itself")
	}
	return nil
}
