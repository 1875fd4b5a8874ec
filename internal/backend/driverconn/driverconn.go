// Package driverconn finds out what database/sql does not tell about one of a
// driver's connections: which driver made it, and which socket it uses.
//
// lib/pq cannot be interrupted while a server is silent, and go-sql-driver/mysql
// cannot during COMMIT or ROLLBACK. Closing the socket is the only way to end such
// a wait, and a net.Conn allows that from any goroutine. Neither driver exports its
// socket, so it is read by reflection. Where that fails, the caller does without.
package driverconn

import (
	"context"
	"database/sql/driver"
	"net"
	"reflect"
	"slices"
	"strings"
	"unsafe"
)

// A Driver is one of the drivers that this package knows.
type Driver int

// The drivers.
const (
	Unknown Driver = iota
	PQ
	PGX
	MySQL
	// SQLite is modernc's, ncruces's or mattn's. It has no socket, so behind a wrapper it is Unknown.
	SQLite
)

const pqPath = "github.com/lib/pq"

var sqlitePaths = []string{"modernc.org/sqlite", "github.com/ncruces/go-sqlite3/driver", "github.com/mattn/go-sqlite3", "github.com/glebarez/go-sqlite"}

// maxWrappers is how many layers, such as otelsql, may lie around a connection.
const maxWrappers = 8

// Details describes a connection. All of it is zero for an unknown driver.
type Details struct {
	Driver Driver
	// Wrapped is set if other code lies around the driver.
	Wrapped bool
	// Socket is nil if it was not found.
	Socket net.Conn
	// Watchable is set if Closed works.
	Watchable bool
	// ProcessID is what PostgreSQL, or a pooler, announced at start-up.
	ProcessID int64
	// InTransaction reads the status that came with the server's last reply. It is nil if that was not found.
	InTransaction func() bool
	// Exchange says how the driver sends a statement with arguments.
	Exchange Exchange
	// Hooked is set if users' code gets the context of each call that takes or uses the connection.
	Hooked bool
	// Gated is set if an exploration holds the connection's statements.
	Gated bool
	// Native is the *pgx.Conn. If it belongs to a pgxpool, it outlives database/sql's connection.
	Native interface{ Close(context.Context) error }

	// ended is closed when the driver has closed the connection. lib/pq has no such channel.
	ended <-chan struct{}
	peek  func() bool
}

// HasSpoken reports whether a pinned, idle connection has something to read, or has been closed. That shows an ended
// session, because the server announces the end without being asked. The answer is false if the socket cannot be checked.
func (d *Details) HasSpoken() bool { return d.peek != nil && d.peek() }

// Inspect looks at a connection that the caller has to itself.
func Inspect(conn any) Details {
	conn, gated := behindGate(conn)
	details := inspect(reflect.ValueOf(conn), 0)
	details.Gated = gated
	details.Watchable, details.peek = details.canWatch(), peekAt(details.Socket)
	return details
}

func inspect(conn reflect.Value, depth int) Details {
	fields := reflect.Indirect(conn)
	if fields.Kind() != reflect.Struct || depth > maxWrappers {
		return Details{}
	}
	details := Details{Wrapped: depth > 0}
	switch path := fields.Type().PkgPath(); {
	case path == pqPath:
		details.Driver = PQ
		details.Socket = socketIn(fields, "c")
		details.ProcessID = integerIn(fields, "pid")
	case path == "github.com/go-sql-driver/mysql":
		details.Driver = MySQL
		details.Socket = socketIn(fields, "netConn")
		details.ended, _ = fieldIn(fields, "closech").(chan struct{})
	case strings.HasPrefix(path, "github.com/jackc/pgx/"):
		details.Driver = PGX
		details.readPGX(conn)
	case slices.Contains(sqlitePaths, path):
		details.Driver = SQLite
	default:
		return inspectWrapped(fields, depth)
	}
	details.readState(fields)
	return details
}

// inspectWrapped follows a wrapper's fields to the connection inside it. A wrapper
// around several connections counts as unknown, since any of them may be in use.
func inspectWrapped(wrapper reflect.Value, depth int) (found Details) {
	if !wrapper.CanAddr() {
		copied := reflect.New(wrapper.Type()).Elem()
		copied.Set(wrapper)
		wrapper = copied
	}
	for _, field := range wrapper.Fields() {
		if !field.Type().Implements(reflect.TypeFor[driver.Conn]()) {
			continue
		}
		inner := inspect(reflect.ValueOf(valueOf(field)), depth+1)
		if inner.Socket == nil {
			continue
		}
		if found.Socket != nil {
			return Details{}
		}
		found = inner
	}
	return found
}

// StatusOfPQ returns the letter with which PostgreSQL last reported a connection's transaction.
// It is 0 unless conn is lib/pq's own, with no wrapper around it.
func StatusOfPQ(conn any) byte {
	conn, _ = behindGate(conn)
	fields := reflect.Indirect(reflect.ValueOf(conn))
	if fields.Kind() != reflect.Struct || fields.Type().PkgPath() != pqPath {
		return 0
	}
	if status := fields.FieldByName("txnStatus"); status.CanUint() {
		return byte(status.Uint())
	}
	return 0
}

// readPGX needs only exported methods. They are called by name so that pgx is not imported.
func (d *Details) readPGX(conn reflect.Value) {
	native := result(conn.MethodByName("Conn"))
	if !native.IsValid() {
		return
	}
	lowLevel := result(native.MethodByName("PgConn"))
	if !lowLevel.IsValid() {
		return
	}
	if wire, ok := lowLevel.Interface().(PGXWire); ok {
		d.Socket, d.ProcessID, d.ended = withoutTLS(wire.Conn()), int64(wire.PID()), wire.CleanupDone()
		d.Native, _ = native.Interface().(interface{ Close(context.Context) error })
	}
}

// A PGXWire is a *pgconn.PgConn.
type PGXWire interface {
	Conn() net.Conn
	PID() uint32
	CleanupDone() chan struct{}
}

// OfPGX is Inspect for a connection that is used without database/sql.
func OfPGX(wire PGXWire) Details {
	details := Details{Driver: PGX, Socket: withoutTLS(wire.Conn()), ProcessID: int64(wire.PID()), ended: wire.CleanupDone()}
	details.Watchable, details.peek = details.canWatch(), peekAt(details.Socket)
	return details
}

// result calls a method that has no parameters and one result, if that is what it is.
func result(method reflect.Value) reflect.Value {
	if !method.IsValid() || method.Type().NumIn() != 0 || method.Type().NumOut() != 1 {
		return reflect.Value{}
	}
	return method.Call(nil)[0]
}

// valueOf reads an addressable field, even one that is not exported.
func valueOf(field reflect.Value) any {
	return reflect.NewAt(field.Type(), unsafe.Pointer(field.UnsafeAddr())).Elem().Interface()
}

// fieldIn returns nil if the struct has no such field.
func fieldIn(fields reflect.Value, name string) any {
	if field := fields.FieldByName(name); field.CanAddr() {
		return valueOf(field)
	}
	return nil
}

func socketIn(fields reflect.Value, name string) net.Conn {
	socket, _ := fieldIn(fields, name).(net.Conn)
	return withoutTLS(socket)
}

func integerIn(fields reflect.Value, name string) int64 {
	if field := fields.FieldByName(name); field.CanInt() {
		return field.Int()
	}
	return 0
}

// withoutTLS returns the socket under a tls.Conn. Closing the tls.Conn would write to the socket, and so could block.
func withoutTLS(socket net.Conn) net.Conn {
	if secured, ok := socket.(interface{ NetConn() net.Conn }); ok {
		return secured.NetConn()
	}
	return socket
}

// HeedsContext reports whether the driver is known to stop waiting for a server when a call's context ends.
func (d Driver) HeedsContext() bool { return d == PGX || d == MySQL || d == SQLite }
