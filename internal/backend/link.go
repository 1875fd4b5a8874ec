package backend

import (
	"maps"
	"sync"
	"time"

	"github.com/sqlock/sqlock/internal/backend/driverconn"
	"github.com/sqlock/sqlock/internal/engine"
)

// A Link is what is remembered of one physical connection, so that it costs a round trip
// once and not in every transaction. Details never changes. The rest belongs to whoever
// has the connection pinned.
type Link struct {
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
	// LastUse is the last USE statement, since MySQL prepares a statement for the database of the moment.
	LastUse string
}

// Links has the links of one back end. All runners share it, because what one
// prepares on a connection stays there after it.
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
	link := inspect()
	link.Opened = time.Now()
	if link.Native != nil {
		conn = link.Native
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

// sweep also forgets the links that may be open but cannot be watched. Nothing is prepared on those.
func (l *Links) sweep() {
	if l.byConn == nil {
		l.byConn = map[any]*Link{}
	}
	unseen := 0
	maps.DeleteFunc(l.byConn, func(_ any, link *Link) bool {
		if !link.Watchable {
			unseen++
		}
		return !link.Watchable || link.Closed()
	})
	const slack, mostUnseen = 8, 1024
	l.sweepAt = 2*(len(l.byConn)+min(unseen, mostUnseen)) + slack
}

// CloseSocket ends any wait on the connection. It may be called from any goroutine.
func (l *Link) CloseSocket() {
	if l.Socket != nil {
		_ = l.Socket.Close()
	}
}

// CloseSocketAfterPGX follows the closing of one of pgx's connections. pgx then cancels in the
// background, and a pooler drops that request once the socket is closed.
func (l *Link) CloseSocketAfterPGX() {
	grace := ReplyGrace
	if l.Facts.Address.ID != 0 { // There is no pooler.
		grace = QuickGrace
	}
	time.AfterFunc(grace, l.CloseSocket)
}
