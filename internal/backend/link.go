package backend

import (
	"maps"
	"reflect"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/sqlock/sqlock/internal/backend/driverconn"
	"github.com/sqlock/sqlock/internal/engine"
)

// A Link holds what is known about one physical connection, so that the server is asked once and not in
// every transaction. Details never changes. The other fields belong to whoever has the connection pinned.
type Link struct {
	// InProcess is set if there is no server, and so no reply that might never come.
	InProcess bool
	driverconn.Details
	// ChecksItself is set if the driver finds a dead connection before it hands it out.
	ChecksItself bool
	// Cache is the back end's own.
	Cache any

	// Described is set once the server has been asked for Facts.
	Described bool
	Facts     engine.Facts
	// SeenPrimary is when the server was last seen to be the primary.
	Opened, Released, SeenPrimary time.Time
	// Membership is that of the server's cluster at the time SawMembership, on an engine with MasksLostCommits.
	Membership    string
	SawMembership time.Time
	// LastUse is the last USE statement, since MySQL prepares a statement for the database of the moment.
	LastUse string

	// cut is set once CloseSocket has been called, which the driver may never learn of.
	cut atomic.Bool
}

// Links has the links of one back end. All runners share it, because a statement that
// one runner prepares stays on the connection after that runner has released it.
type Links struct {
	mu     sync.Mutex
	byConn map[any]*Link
	// sweepAt is the size at which closed connections are looked for. No pool says when it closes one.
	sweepAt int
}

// Of returns the link of a connection that the caller has pinned. It calls inspect if that connection is new.
func (l *Links) Of(conn any, inspect func() *Link) *Link {
	l.mu.Lock()
	defer l.mu.Unlock()
	if known := l.byConn[conn]; known != nil {
		return known
	}
	if known := l.byConn[weakly(conn)]; known != nil {
		return known
	}
	link := inspect()
	link.Opened = time.Now()
	if link.Native != nil {
		conn = link.Native
	} else if !link.Watchable {
		conn = weakly(conn)
	}
	if known := l.byConn[conn]; known != nil {
		return known
	}
	if len(l.byConn) >= l.sweepAt {
		l.sweep()
	}
	l.byConn[conn] = link
	return link
}

// weakly returns a key that does not keep a connection in memory, or the connection itself if that is no pointer.
func weakly(conn any) any {
	if pointer := reflect.ValueOf(conn); pointer.Kind() == reflect.Pointer {
		return weak.Make((*byte)(pointer.UnsafePointer()))
	}
	return conn
}

// sweep forgets the links of closed connections. Nothing is prepared on a connection that cannot be watched, so its link
// does not refer to it, and the garbage collector can tell when it is gone. Failing that, its link goes even if it is open.
func (l *Links) sweep() {
	if l.byConn == nil {
		l.byConn = map[any]*Link{}
	}
	maps.DeleteFunc(l.byConn, func(key any, link *Link) bool {
		if conn, isWeak := key.(weak.Pointer[byte]); isWeak {
			return conn.Value() == nil
		}
		return !link.Watchable || link.cut.Load() || link.Closed()
	})
	const slack = 8
	l.sweepAt = 2*len(l.byConn) + slack
}

// CloseSocket ends any wait on the connection. It may be called from any goroutine.
func (l *Link) CloseSocket() {
	if l.Socket != nil {
		l.cut.Store(true)
		_ = l.Socket.Close()
	}
}

// CloseSocketAfterPGX closes the socket after a grace period. Call it when closing a pgx connection: pgx
// then sends a cancel request in the background, and a pooler drops that request once the socket is closed.
func (l *Link) CloseSocketAfterPGX() {
	grace := ReplyGrace
	if l.Facts.Address.ID != 0 { // There is no pooler.
		grace = QuickGrace
	}
	time.AfterFunc(grace, l.CloseSocket)
}
