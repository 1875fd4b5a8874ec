package txn

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/servererr"
)

// trustIdleFor is how long a connection is taken to be alive after its last use.
const trustIdleFor = time.Second

// A lease is a connection pinned for one transaction or statement.
type lease struct {
	pool *Pool
	// ctx is the caller's, which the pool's hooks have seen.
	ctx     context.Context
	conn    *sql.Conn
	session *session
	// address is a copy of the session's, which lasts after the connection is given up.
	address address
	// driverConn is the driver's own side of conn.
	driverConn any
	// partition is what Config.Partition said of ctx, once a cached statement has needed it.
	partition *string
	// evictions is the pool's count when the connection was taken.
	evictions uint64
	// commitMode, if set, is what restores the session's settings.
	commitMode string

	// direct is held while a cached statement runs, which database/sql does not know of.
	direct sync.Mutex
	// closing is set, under direct, before the transaction or the lease ends.
	closing bool

	socketMu sync.Mutex
	socket   socketState
}

// lease pins a connection, and runs opening on it if that is set. Connections that died in
// the pool are passed over, so opening must be safe to repeat, and must wait for no lock.
func (p *Pool) lease(ctx context.Context, opening func(context.Context, *lease) error) (*lease, error) {
	triesLeft := math.MaxInt
	for {
		l, err := p.pin(ctx)
		if err != nil {
			return nil, connectError(ctx, err)
		}
		// If every connection leads to a read-only server, that will do for a read.
		needsPrimary := triesLeft > 1
		if err = l.ready(needsPrimary, opening); err == nil {
			return l, nil
		}
		// A pgxpool has idle connections that Stats does not count.
		uncounted := errors.Is(err, ErrDemoted) && l.session.Native != nil && p.evictedSince(l.session.opened)
		l.discard()
		if l.wasCut() {
			p.endSession(ctx, l.address)
		}
		if !uncounted {
			triesLeft = min(triesLeft-1, p.DB.Stats().Idle+2)
		}
		if triesLeft == 0 || ctx.Err() != nil || !isNetworkError(err) && !errors.Is(err, ErrDemoted) {
			return nil, MatchContext(ctx, err)
		}
	}
}

// pin takes a connection from the pool.
func (p *Pool) pin(ctx context.Context) (*lease, error) {
	conn, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	l := &lease{pool: p, ctx: ctx, conn: conn, evictions: p.evictions.Load()}
	if err := conn.Raw(func(driverConn any) error { l.driverConn = driverConn; return nil }); err != nil {
		return nil, err
	}
	l.session = sessionOf(l.driverConn)
	l.address = l.session.address
	return l, nil
}

// connect gives up when ctx ends, which lib/pq does not do while it greets a silent server.
func (p *Pool) connect(ctx context.Context) (*sql.Conn, error) {
	type opened struct {
		conn *sql.Conn
		err  error
	}
	open := func() opened {
		conn, err := p.DB.Conn(ctx)
		return opened{conn, err}
	}
	if p.driver.HeedsContext() {
		got := open()
		return got.conn, got.err
	}
	got, inTime := aside(ctx.Done(), open, func(late opened) {
		if late.err == nil {
			_ = late.conn.Close()
		}
	})
	if !inTime {
		return nil, ctx.Err()
	}
	return got.conn, got.err
}

// ready runs what precedes the use of a connection. It is all quick, so it may finish
// after the caller's context has ended, which saves a healthy connection.
func (l *lease) ready(needsPrimary bool, opening func(context.Context, *lease) error) error {
	ctx, p := l.ctx, l.pool
	if l.session.Socket != nil {
		defer l.cutAfter(ctx, quickGrace)()
		ctx = context.WithoutCancel(ctx)
	}
	if !l.session.described && p.Dialect != "" {
		if err := p.describe(ctx, l.conn, l.session); err != nil {
			return err
		}
		l.address = l.session.address
	}
	if err := l.endOrphans(ctx); err != nil {
		return err
	}
	if needsPrimary {
		if err := l.checkSinceEviction(ctx); err != nil {
			return err
		}
	}
	if l.commitMode = l.session.commitMode; l.commitMode != "" {
		if _, err := l.conn.ExecContext(ctx, usualCommitMode); err != nil {
			return err
		}
	}
	if opening == nil {
		return nil
	}
	return opening(ctx, l)
}

// connectError marks a failure to connect as one to retry, unless a server refused
// or the pool is closed. Drivers have too many ways to say that no host would do.
func connectError(ctx context.Context, err error) error {
	if _, refused := servererr.First(err); refused || ctx.Err() != nil || strings.HasSuffix(err.Error(), "database is closed") {
		return MatchContext(ctx, err)
	}
	return fmt.Errorf("%w: %w", ErrDisconnected, err)
}

// pingIfIdle finds a dead connection before a statement that cannot be repeated
// is sent on it. The MySQL driver checks by itself, and lib/pq does not.
func pingIfIdle(ctx context.Context, l *lease) error {
	if l.pool.Dialect != sqlock.PostgreSQL || time.Since(l.session.released) < trustIdleFor {
		return nil
	}
	return l.conn.PingContext(ctx)
}

// stopDirectUse waits for a cached statement that is running, and refuses later ones.
func (l *lease) stopDirectUse() {
	l.direct.Lock()
	defer l.direct.Unlock()
	l.closing = true
}

// noteIfHeld tells the session of a statement, unless a rollback has given the session to another caller.
func (l *lease) noteIfHeld(query string) {
	l.direct.Lock()
	defer l.direct.Unlock()
	if !l.closing {
		l.session.note(query)
	}
}

// release returns a healthy connection to the pool.
func (l *lease) release() {
	fit := l.evictions == l.pool.evictions.Load() && l.restoreCommitMode()
	if !fit || !l.giveBackSocket() {
		l.discard()
		return
	}
	l.session.released = time.Now()
	_ = l.conn.Close()
}

func (l *lease) restoreCommitMode() bool {
	if l.commitMode == "" {
		return true
	}
	return l.briefly(func(ctx context.Context) error {
		_, err := l.conn.ExecContext(ctx, l.commitMode)
		return err
	}) == nil
}

// isHeld is false once database/sql has closed the connection, as it does on driver.ErrBadConn.
// If it came from a pgxpool, it may be healthy and in use again.
func (l *lease) isHeld() bool { return l.conn.Raw(func(any) error { return nil }) == nil }

// discard closes the connection.
func (l *lease) discard() {
	if !l.isHeld() {
		return
	}
	if l.session.Native != nil {
		// pgx cancels in the background, and a pooler drops that request once the socket is closed.
		time.AfterFunc(replyGrace, l.closeSocket)
	}
	// A driver may want to say goodbye, or wait for the server to.
	defer time.AfterFunc(quickGrace, l.closeSocket).Stop()
	_ = l.conn.Raw(func(any) error {
		if native := l.session.Native; native != nil {
			_ = native.Close(context.Background()) // Or a pgxpool would keep it.
		}
		return driver.ErrBadConn
	})
}

// abandon closes a connection whose session may still be at work, or hold locks, and has that session ended.
func (l *lease) abandon() {
	if l.session.Native != nil && !l.isHeld() {
		return // pgx gives that error only when it has sent nothing.
	}
	if l.pool.Dialect == sqlock.PostgreSQL && !l.wasCut() {
		l.discard()
		l.pool.endSessionLater(l.ctx, l.address, cancelGrace) // The driver has sent a cancel request.
		return
	}
	// Whoever gets the connection's place in the pool must find the orphan.
	awaitEnd := l.pool.endSession(l.ctx, l.address)
	l.discard()
	awaitEnd()
}
