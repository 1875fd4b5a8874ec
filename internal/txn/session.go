package txn

import (
	"context"
	"database/sql"
	"maps"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/driverconn"
	"github.com/sqlock/sqlock/internal/servererr"
)

// A session is what is remembered of one of the driver's connections, so that
// it costs a round trip once and not in every transaction. Details never changes.
// The rest belongs to whoever has the connection pinned.
type session struct {
	driverconn.Details

	// described is set once the server has been asked for the fields that follow.
	described bool
	// address is zero if the session cannot be told from other clients'.
	address address
	opened  time.Time
	// commitMode restores autocommit and completion_type, if they are not MySQL's defaults.
	commitMode string
	// maxPacket is MySQL's max_allowed_packet, and timeLimit PostgreSQL's transaction_timeout.
	maxPacket int
	timeLimit time.Duration

	released time.Time
	// seenPrimary is when the server was last seen to be the primary.
	seenPrimary time.Time
	// lastUse is the last USE statement, since MySQL prepares a statement for the database of the moment.
	lastUse    string
	statements map[statementKey]*preparedStatement
}

// sessions is shared by all runners, because what one prepares on a connection stays there after it.
var sessions struct {
	sync.Mutex
	byConn map[any]*session
	// sweepAt is the size at which closed connections are looked for. No pool says when it closes one.
	sweepAt int
}

// sessionOf returns the session of a connection that the caller has pinned.
func sessionOf(driverConn any) *session {
	if !reflect.ValueOf(driverConn).Comparable() {
		return &session{}
	}
	sessions.Lock()
	defer sessions.Unlock()
	if known := sessions.byConn[driverConn]; known != nil {
		return known
	}
	s, key := &session{Details: driverconn.Inspect(driverConn), opened: time.Now()}, driverConn
	if s.Native != nil {
		key = s.Native
	}
	if known := sessions.byConn[key]; known != nil {
		return known
	}
	if len(sessions.byConn) >= sessions.sweepAt {
		sweepSessions()
	}
	sessions.byConn[key] = s
	return s
}

// sweepSessions also forgets the sessions that may be open but cannot be watched. Nothing is prepared on those.
func sweepSessions() {
	if sessions.byConn == nil {
		sessions.byConn = map[any]*session{}
	}
	unseen := 0
	maps.DeleteFunc(sessions.byConn, func(_ any, s *session) bool {
		if !s.Watchable {
			unseen++
		}
		return !s.Watchable || s.Closed()
	})
	const slack, mostUnseen = 8, 1024
	sessions.sweepAt = 2*(len(sessions.byConn)+min(unseen, mostUnseen)) + slack
}

// describe asks the server about a session.
func (p *Pool) describe(ctx context.Context, db sqlock.DBTX, s *session) error {
	describe := p.describeMySQL
	if p.Dialect == sqlock.PostgreSQL {
		describe = describePostgreSQL
	}
	err := describe(ctx, db, s)
	s.described = err == nil
	return err
}

func (p *Pool) describeMySQL(ctx context.Context, db sqlock.DBTX, s *session) error {
	var autocommit, completion string
	query := "SELECT CONNECTION_ID(), " + p.serverIdentity() + ", @@max_allowed_packet, @@autocommit + 0, @@completion_type"
	if err := db.QueryRowContext(ctx, query).Scan(&s.address.id, &s.address.server, &s.maxPacket, &autocommit, &completion); err != nil {
		return err
	}
	if p.vitess {
		s.address = address{} // Its ids are those of the servers behind it, and its KILL takes others.
	}
	s.commitMode = ""
	if autocommit != "1" || completion != "NO_CHAIN" {
		s.commitMode = "SET SESSION autocommit = " + autocommit + ", completion_type = '" + completion + "'"
	}
	return nil
}

// usualCommitMode has each statement outside a transaction commit, and COMMIT begin nothing new.
const usualCommitMode = "SET SESSION autocommit = 1, completion_type = 'NO_CHAIN'"

// timeLimitSQL is transaction_timeout in seconds. Before PostgreSQL 17 it is 0, for no limit.
const timeLimitSQL = "COALESCE(extract(epoch FROM current_setting('transaction_timeout', true)::interval), 0)::float8"

// postgresStart is, in pg_stat_activity, what tells a session from others with its process id.
const postgresStart = "encode(timestamptz_send(backend_start), 'hex')"

func describePostgreSQL(ctx context.Context, db sqlock.DBTX, s *session) error {
	if s.ProcessID == 0 {
		return nil
	}
	const query = "SELECT pg_backend_pid(), encode(timestamptz_send(pg_postmaster_start_time()), 'hex'), " + postgresStart +
		", extract(epoch FROM clock_timestamp() - backend_start)::float8, " + timeLimitSQL +
		" FROM (SELECT 1) AS one LEFT JOIN pg_stat_get_activity(pg_backend_pid()) ON true"
	var own address
	var started sql.NullString
	var age sql.NullFloat64
	var limit float64
	err := db.QueryRowContext(ctx, query).Scan(&own.id, &own.server, &started, &age, &limit)
	if servererr.Has(err, "42501", "42883", "0A000") {
		return nil // The server or the account does not allow it, so the session is never ended from outside.
	}
	if err != nil {
		return err
	}
	s.timeLimit = seconds(limit)
	// A pooler announces an id of its own, and gives the session behind it to other clients too.
	if own.id == s.ProcessID {
		own.started = started.String
		s.address, s.opened = own, time.Now().Add(-seconds(age.Float64))
	}
	return nil
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

// note keeps up with a statement of the user's that changes what is remembered.
func (s *session) note(query string) {
	switch {
	case startsWith(query, "USE"):
		s.lastUse = query
	case startsWith(query, "SET") && containsAny(query, "autocommit", "completion_type", "transaction_timeout"):
		s.described = false
	}
}

func containsAny(query string, words ...string) bool {
	query = strings.ToLower(query)
	for _, word := range words {
		if strings.Contains(query, word) {
			return true
		}
	}
	return false
}
