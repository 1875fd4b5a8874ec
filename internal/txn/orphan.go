package txn

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sqlock/sqlock"
)

// An orphan is a session whose connection sqlock has closed, and which the server may not
// know to end. InnoDB does not notice while the session waits for a lock, and no server
// notices through a silent network. Until it is ended, it keeps its locks.
//
// Whoever next takes a connection to that server ends its orphans first. So however many
// callers give up, the server has at most one orphan for each place in the pool.
type orphan struct {
	address
	since time.Time
	// ended is called once the server has been asked.
	ended context.CancelFunc
}

const (
	// orphanWait is how long the caller who left an orphan waits for its end.
	orphanWait = 250 * time.Millisecond
	// orphanSearch is how long a connection is sought for that alone, in case no other call comes.
	orphanSearch = 5 * time.Second
	// An orphan is forgotten if no connection leads to its server in this time, or if there are too many.
	orphanLife = 5 * time.Minute
	maxOrphans = 1024
)

// An address tells one session from all others. Its texts are hexadecimal.
type address struct {
	// server differs between servers and between runs of one server, since each numbers its own sessions.
	server string
	id     int64
	// started is needed on PostgreSQL, where ids are used again.
	started string
}

type orphans struct {
	mu   sync.Mutex
	list []orphan
}

func (o *orphans) add(added ...orphan) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.list = append(o.list, added...)
	o.list = o.list[max(0, len(o.list)-maxOrphans):]
}

// take removes the orphans of a server, and returns them.
func (o *orphans) take(server string) (taken []orphan) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.list = slices.DeleteFunc(o.list, func(one orphan) bool {
		if one.server == server {
			taken = append(taken, one)
		}
		return one.server == server || time.Since(one.since) > orphanLife
	})
	return taken
}

// endSession has a session ended. The function that it returns waits briefly for that.
func (p *Pool) endSession(caller context.Context, target address) (awaitEnd func()) {
	if target.id == 0 {
		return func() {}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(caller), orphanSearch)
	p.orphans.add(orphan{address: target, since: time.Now(), ended: cancel})
	go func() {
		defer cancel()
		defer func() { _ = recover() }() // A pool's hook may panic, and there is no caller to tell.
		if l, err := p.pin(ctx); err == nil {
			l.endOrphansOnly()
		}
	}()
	return func() { waitFor(ctx.Done(), orphanWait) }
}

// endSessionLater gives a session time to end by itself.
func (p *Pool) endSessionLater(caller context.Context, target address, delay time.Duration) {
	if target.id != 0 {
		time.AfterFunc(delay, func() { p.endSession(caller, target) })
	}
}

func (l *lease) endOrphansOnly() {
	if l.ready(false, nil) == nil {
		l.release()
	} else {
		l.discard()
	}
}

// endOrphans returns an error only if the connection has failed.
func (l *lease) endOrphans(ctx context.Context) error {
	p := l.pool
	for taken := p.orphans.take(l.address.server); len(taken) > 0; taken = taken[1:] {
		// The session may be gone already, or the account may not end it.
		_, err := l.conn.ExecContext(ctx, p.endSQL(taken[0].address))
		if err != nil && (isNetworkError(err) || ctx.Err() != nil) {
			p.orphans.add(taken...)
			return err
		}
		taken[0].ended()
	}
	return nil
}

// endSQL proves whose session it is in the statement that ends it, so on the server that receives it.
func (p *Pool) endSQL(target address) string {
	if p.Dialect != sqlock.PostgreSQL {
		return fmt.Sprintf("KILL IF(%s = '%s', %d, 0)", p.serverIdentity(), target.server, target.id)
	}
	// Only the role that logged in is sure to be allowed.
	return fmt.Sprintf("SET LOCAL ROLE NONE; SELECT pg_terminate_backend(pid) FROM pg_stat_get_activity(%d) WHERE %s = '%s'",
		target.id, postgresStart, target.started)
}

// serverIdentity is the expression for address.server on MySQL and MariaDB. The high
// bits of UUID_SHORT are the server's id and the time when it started.
func (p *Pool) serverIdentity() string {
	parts := "@@hostname, @@port, @@datadir, UUID_SHORT() >> 24"
	if p.Dialect == sqlock.MySQL {
		parts += ", @@server_uuid"
	}
	return "HEX(CONVERT(CONCAT_WS(' ', " + parts + ") USING utf8mb4))"
}

// describeAdopted learns which session a caller's transaction has, before the
// first statement that could be cancelled.
func (a *Attempt) describeAdopted(ctx context.Context) {
	if a.session != nil || a.pool.Dialect == sqlock.PostgreSQL || ctx.Done() == nil {
		return
	}
	if s := new(session); a.pool.describe(ctx, a.tx, s) == nil {
		a.session = s
	}
}

// closeIfDropped follows a statement whose own context ended. The MySQL driver drops
// the connection only if the statement had been sent.
func (a *Attempt) closeIfDropped(cause error) {
	if a.session == nil || a.pool.Dialect == sqlock.PostgreSQL && !a.lease.wasCut() {
		return
	}
	// After a caller's own rollback, the session may be serving someone else.
	if _, err := a.tx.ExecContext(a.ctx, "DO 0"); err == nil || errors.Is(err, sql.ErrTxDone) {
		return
	}
	a.Lose(cause)
	if a.lease != nil {
		a.closing.Do(a.closeByRollback)
		return
	}
	awaitEnd := a.pool.endSession(a.ctx, a.session.address)
	_ = a.tx.Rollback() // It frees the place in the pool that KILL needs.
	awaitEnd()
}
