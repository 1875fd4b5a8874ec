package backend

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/engine"
)

var (
	// ErrPanic stands for the outcome of work that never returned.
	ErrPanic = errors.New("sqlock: the statement was interrupted by a panic")

	// ErrBroken marks an error after which the driver says that its connection is closed.
	ErrBroken = errors.New("the connection is closed")

	// ErrAnswered marks an error that came after the server had begun to send rows.
	ErrAnswered = errors.New("the server had begun to answer")

	// ErrEnded means that a statement in a transaction has left none open.
	ErrEnded = errors.New("a statement ended the transaction, and may have committed what came before it")

	// ErrLeftOpen is the outcome of a statement that began a transaction, where it should have committed by itself.
	ErrLeftOpen error = &OwnFault{Reason: "the statement left a transaction open, which has been rolled back; use Do", NotApplied: true}

	// ErrTaken means that a row could not be decoded, because its connection has gone on to something else.
	// It is a conflict so that a combined call which meets it runs again, by itself.
	ErrTaken = fmt.Errorf("%w: the row's connection is no longer free to decode it", sqlock.ErrConflict)

	// ErrNeedsPGX is the answer of database/sql to a Native statement.
	ErrNeedsPGX = errors.New("sqlock: this needs native pgx, but the runner or its transaction is on database/sql; " +
		"make the runner with pgxtx.New, and join transactions with its Join")
)

// AfterAnswer marks an error from reading rows with ErrAnswered. An error from the server needs no mark, and gets none.
func AfterAnswer(err error) error {
	if engine.FromServer(err) {
		return err
	}
	return Answered(err)
}

// Answered marks any error with ErrAnswered, even a server's. It is for errors from
// users' code, which may pass on the server's error for a different statement.
func Answered(err error) error {
	if err == nil {
		return nil
	}
	return answered{err}
}

// answered matches ErrAnswered, and keeps the message of the error that it wraps.
type answered struct{ error }

func (e answered) Unwrap() []error { return []error{e.error, ErrAnswered} }

// An OwnFault is a failure that another attempt would bring about again, even if it cost the connection.
type OwnFault struct {
	Reason string
	// Cause may be nil.
	Cause error
	// NotApplied is set if it is certain that nothing was committed.
	NotApplied bool
}

func (e *OwnFault) Error() string {
	if e.Cause == nil {
		return "sqlock: " + e.Reason
	}
	return fmt.Sprintf("sqlock: %s: %v", e.Reason, e.Cause)
}

func (e *OwnFault) Unwrap() error { return e.Cause }

// KnowsNotApplied reports whether err has a back end's word that nothing was committed.
func KnowsNotApplied(err error) bool {
	var fault *OwnFault
	return errors.As(err, &fault) && fault.NotApplied
}

// IsNetworkError reports whether err says that the server was not reached or has gone away.
func IsNetworkError(err error) bool {
	if traits, fromServer := engine.TraitsOf(err); fromServer {
		return traits.Any(engine.Gone)
	}
	var network *net.OpError
	return errors.Is(err, ErrBroken) || errors.Is(err, driver.ErrBadConn) || errors.As(err, &network) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		// Under database/sql, these sentinels of go-sql-driver/mysql and pgx can be told only by their text.
		strings.HasSuffix(err.Error(), "invalid connection") || strings.HasSuffix(err.Error(), "conn closed")
}

// MatchContext makes the error of a cancelled call match the context's. lib/pq
// reports only that the server cancelled the statement.
func MatchContext(ctx context.Context, err error) error {
	if err == nil || ctx.Err() == nil || errors.Is(err, ctx.Err()) {
		return err
	}
	return fmt.Errorf("%w: %w", ctx.Err(), err)
}
