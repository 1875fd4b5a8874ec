package txn

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/servererr"
)

// This file says what an error proves. Whatever it does not know leaves the outcome unknown.

// isRefusal reports whether only a check before the commit gives an error, and then the session goes on.
func isRefusal(server servererr.Error) bool {
	if server.MySQL {
		// Conflicts, a wait for a lock, read_only, and a taken key.
		return server.Is("1213", "1020", "3101", "1205", "1290", "1062")
	}
	return server.Is("40001", "40P01", "55P03") || inClass(server, "22", "23")
}

// wasIdleTooLong reports whether the server ended the session before it read what was last sent.
func wasIdleTooLong(err error) bool { return servererr.Has(err, "25P03", "57P05", "4031") }

func inClass(server servererr.Error, classes ...string) bool {
	return !server.MySQL && len(server.Code) == 5 && slices.Contains(classes, server.Code[:2])
}

// refusedCommit reports whether an error of COMMIT proves that the transaction did not
// commit. alive is whether the session outlived it: a FATAL can follow the commit.
func refusedCommit(err error, alive bool) bool {
	server, ok := servererr.First(err)
	switch {
	case !ok:
		return false
	case isRefusal(server) || wasIdleTooLong(err):
		return true
	case server.MySQL || !alive || len(server.Code) != 5 || server.Is("40003", "08007"):
		return false
	}
	// A deferred trigger can raise anything. These classes are the connection, the server's resources,
	// an operator and a crash. They can follow a commit, unless they name the work that they stopped.
	return server.Context() != "" || !inClass(server, "08", "53", "57", "58", "XX")
}

// refusedStatement is refusedCommit for a statement that commits by itself.
func refusedStatement(err error, alive bool) bool {
	server, _ := servererr.First(err)
	if !server.MySQL {
		return refusedCommit(err, alive)
	}
	// These are a failure during the commit, and an interruption that may have come after it.
	doubtful := server.Is("1180", "1181", "1026", "1598", "3100", "1317", "1969")
	return isRefusal(server) || wasIdleTooLong(err) || server.Is("1153") || alive && !doubtful
}

// survived reports whether the connection is still fit for use after an error. It asks if need be,
// since a severity is in the server's language, and lib/pq hides some errors altogether.
func (l *lease) survived(err error) bool {
	server, fromServer := servererr.First(err)
	switch {
	case l.wasCut() || errors.Is(err, driver.ErrBadConn):
		return false
	case fromServer && isRefusal(server) && l.ctx.Err() == nil:
		return true
	}
	return l.briefly(func(ctx context.Context) error {
		_, err := l.conn.ExecContext(ctx, l.pool.nothingSQL())
		return err
	}) == nil
}

// nothingSQL is a statement that does nothing. A ping is not used, as pgx answers a
// failed one by giving the connection back to its pgxpool.
func (p *Pool) nothingSQL() string {
	if p.Dialect == sqlock.PostgreSQL || p.Dialect == "" {
		return "SELECT 1"
	}
	return "DO 0"
}

// isNetworkError reports whether err says that the server was not reached or
// has gone away.
func isNetworkError(err error) bool {
	if server, ok := servererr.First(err); ok {
		// The server is starting, stopping, ending this session or, with 1047, outside its cluster.
		return server.Is("57P01", "57P02", "57P03", "1053", "1927", "1047") || wasIdleTooLong(err) || inClass(server, "08")
	}
	var network *net.OpError
	return errors.Is(err, driver.ErrBadConn) || errors.As(err, &network) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		// The sentinels of go-sql-driver/mysql and pgx, which are not imported.
		strings.HasSuffix(err.Error(), "invalid connection") || strings.HasSuffix(err.Error(), "conn closed")
}

// An ownFault is the loss of a connection to something that another attempt would do again.
type ownFault struct {
	reason string
	cause  error
}

func (e ownFault) Error() string { return fmt.Sprintf("sqlock: %s: %v", e.reason, e.cause) }
func (e ownFault) Unwrap() error { return e.cause }

func explainTooLarge(err error, maxPacket int) error {
	return ownFault{fmt.Sprintf("the statement is larger than the server's max_allowed_packet of %d bytes", maxPacket), err}
}

// explainLoss finds the reasons for a lost connection that drivers do not pass on.
func (a *Attempt) explainLoss(err error, query string, args []any) error {
	if a.lease == nil || !isNetworkError(err) {
		return err
	}
	if total, _ := sizes(query, args); a.maxPacket > 0 && total > a.maxPacket {
		return explainTooLarge(err, a.maxPacket)
	}
	if a.timeLimit > 0 && a.age() >= a.timeLimit {
		return ownFault{fmt.Sprintf("the transaction ran longer than the server's transaction_timeout of %v", a.timeLimit), err}
	}
	return err
}

// blamesConnection reports whether a statement's failure is the connection's, given that
// the rollback after it failed too. Only then may another attempt do better.
func blamesConnection(cause error) bool {
	if cause == nil || errors.As(cause, new(ownFault)) {
		return false
	}
	for _, other := range []error{errOverlap, errPanic, errManaged, context.Canceled, context.DeadlineExceeded} {
		if errors.Is(cause, other) {
			return false
		}
	}
	_, fromServer := servererr.First(cause)
	return !fromServer || isNetworkError(cause)
}
