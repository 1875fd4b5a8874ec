package txn

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/servererr"
)

const (
	// killWait is how long the caller waits for KILL. If the pool has no free
	// connection by then, it goes on in the background until killLimit.
	killWait  = 250 * time.Millisecond
	killLimit = 5 * time.Second
	killPoll  = 5 * time.Millisecond
)

// serverIdentity is an expression that differs between servers and between runs
// of one server, since each of those numbers its sessions from 1. The high bits
// of UUID_SHORT are the server's id and the time when it started.
func (p *Pool) serverIdentity() string {
	const common = "@@hostname, @@port, @@datadir, UUID_SHORT() >> 24"
	if p.Dialect == sqlock.MySQL {
		return "CONCAT_WS(' ', @@server_uuid, " + common + ")"
	}
	return "CONCAT_WS(' ', " + common + ")"
}

// kill ends a session whose connection was closed in mid-statement. InnoDB would
// not notice, and would keep its locks until the wait timed out. PostgreSQL's
// drivers send a cancel request themselves.
func (p *Pool) kill(s *session) {
	if p.Dialect == sqlock.PostgreSQL {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), killLimit)
	go func(target session) {
		defer cancel()
		_ = p.killUntilGone(ctx, target) // Best effort: the lock wait timeout ends it too.
	}(*s)
	waitFor(ctx.Done(), killWait)
}

func (p *Pool) killUntilGone(ctx context.Context, target session) error {
	// One connection for the proof and the KILL: another might reach another server.
	conn, err := p.DB.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()

	find := func(list string, server, command *string) error {
		return conn.QueryRowContext(ctx, fmt.Sprintf("SELECT %s, COMMAND FROM %s WHERE ID = %d", p.serverIdentity(), list, target.id)).Scan(server, command)
	}
	for pause := killPoll; ; pause = min(2*pause, killWait) {
		var server, command string
		err := find("information_schema.PROCESSLIST", &server, &command)
		if servererr.Has(err, "3854") { // MySQL 9 cannot fill that list while a statement has binary values.
			err = find("performance_schema.processlist", &server, &command)
		}
		if err != nil || server != target.server {
			return err
		}
		// An idle session sees the closed socket by itself.
		if command == "Query" || command == "Execute" || command == "Prepare" {
			if _, err := conn.ExecContext(ctx, fmt.Sprintf("KILL %d", target.id)); err != nil {
				return err
			}
		}
		time.Sleep(pause)
	}
}

// identifyAdopted learns which session a caller's transaction has, before the
// first statement that could be cancelled.
func (a *Attempt) identifyAdopted(ctx context.Context) {
	if a.session != nil || a.pool.Dialect == sqlock.PostgreSQL || ctx.Done() == nil {
		return
	}
	if s := new(session); a.pool.identify(ctx, a.tx, s) == nil {
		a.session = s
	}
}

// killIfDropped follows a statement whose own context ended. The driver drops the
// connection only if the statement had been sent.
func (a *Attempt) killIfDropped(cause error) {
	if a.session == nil || a.pool.Dialect == sqlock.PostgreSQL {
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
	_ = a.tx.Rollback() // It frees the place in the pool that KILL needs.
	a.pool.kill(a.session)
}
