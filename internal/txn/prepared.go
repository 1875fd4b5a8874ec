package txn

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/driverconn"
	"github.com/sqlock/sqlock/internal/servererr"
)

// Each connection keeps sqlock's own statements prepared. A statement is prepared where it
// first runs, so under the schema, database and role that its call has.

const (
	maxPrepared = 128
	// maxPreparedText leaves out long lists of keys or rows, which seldom repeat.
	maxPreparedText = 8 << 10
	// keepPreparedFor is how long an unused statement keeps its place in a full cache.
	keepPreparedFor = time.Minute
)

// ErrOutdated marks an attempt that failed because of a cached statement. The runner
// makes another without the cache, and does not count it.
var ErrOutdated = errors.New("a prepared statement is out of date")

// cachePolicy is one pool's part in the caches of its connections.
type cachePolicy struct {
	// limit is how many statements a connection may keep. At 0 the cache is off.
	limit atomic.Int64
	// outdated is when a statement was last found to be out of date. All from before then may be.
	outdated atomic.Pointer[time.Time]
}

type statementKey struct{ partition, lastUse, query string }

type preparedStatement struct {
	stmt           directStatement
	prepared, used time.Time
	// suspect is set if this statement alone may be out of date.
	suspect bool
}

// requireOwnSession turns the cache off unless the driver's start-up settings reached
// PostgreSQL itself. Behind a pooler, lib/pq's statement "1" may be another client's.
func (p *Pool) requireOwnSession(ctx context.Context) error {
	if p.cache.limit.Load() == 0 || p.driver != driverconn.PQ {
		return nil
	}
	const ask = "SELECT count(*) = 2 FROM pg_settings WHERE name IN ('client_encoding', 'DateStyle') AND source = 'client'"
	var own bool
	if err := p.ask(ctx, ask, &own); err != nil {
		return fmt.Errorf("sqlock: asking the server for its settings: %w", err)
	}
	if !own {
		p.cache.limit.Store(0)
	}
	return nil
}

// mayCache reports whether a statement is worth keeping, and will mean the same to every call that finds it.
func (l *lease) mayCache(query string) bool {
	p, s := l.pool, l.session
	if !s.Watchable || len(query) > maxPreparedText {
		return false
	}
	switch s.Driver {
	case driverconn.PQ: // PostgreSQL looks up the names again when search_path has changed.
		return true
	case driverconn.MySQL:
		// MySQL does not, and Begin or a wrapper may choose a database for each call.
		databaseKnown := p.Partition != nil || !p.AlwaysBegin && !s.Wrapped
		// Text with no parameters takes one round trip as it is.
		return databaseKnown && strings.Contains(query, "?")
	}
	return false // pgx has a cache of its own.
}

func (l *lease) partitionName() string {
	if l.partition == nil {
		partition := l.pool.PartitionOf(l.ctx)
		l.partition = &partition
	}
	return *l.partition
}

// cached returns the prepared form of a statement, or nil if it is to be sent as text.
// The caller has direct use of the connection.
func (l *lease) cached(ctx context.Context, partition, query string) (_ directStatement, reused bool, _ error) {
	s, now := l.session, time.Now()
	key := statementKey{partition, s.lastUse, query}
	limit, outdated := int(l.pool.cache.limit.Load()), l.pool.cache.outdated.Load()
	isOutdated := func(kept *preparedStatement) bool {
		return kept.suspect || outdated != nil && kept.prepared.Before(*outdated)
	}
	kept := s.statements[key]
	if kept != nil && limit > 0 && !isOutdated(kept) {
		kept.used = now
		return kept.stmt, true, nil
	}
	full := len(s.statements) >= limit
	for key, kept := range s.statements {
		if isOutdated(kept) || full && now.Sub(kept.used) > keepPreparedFor {
			s.forget(key)
		}
	}
	if len(s.statements) >= limit {
		return nil, false, nil
	}
	stmt, err := prepareDirectly(ctx, l.driverConn, query)
	if stmt == nil {
		return nil, false, err
	}
	if s.statements == nil {
		s.statements = map[statementKey]*preparedStatement{}
	}
	s.statements[key] = &preparedStatement{stmt: stmt, prepared: now, used: now}
	return stmt, false, nil
}

func (s *session) forget(key statementKey) {
	_ = s.statements[key].stmt.Close()
	delete(s.statements, key)
}

func (l *lease) suspect(partition, query string) {
	l.direct.Lock()
	defer l.direct.Unlock()
	if l.closing {
		return
	}
	if kept := l.session.statements[statementKey{partition, l.session.lastUse, query}]; kept != nil {
		kept.suspect = true
	}
}

// perhapsOutdated reads as the server's own error, which it most likely is.
type perhapsOutdated struct{ error }

func (e perhapsOutdated) Unwrap() []error { return []error{e.error, ErrOutdated} }

// textForPGX steers pgx's cache, which goes by the text. Partitions may have types of their own.
func (c *call) textForPGX(query string) string {
	if c.uncached {
		return fmt.Sprintf("%s\n/* %x */", query, rand.Uint64())
	}
	if partition := c.own.partitionName(); partition != "" {
		return fmt.Sprintf("%s\n/* %x */", query, maphash.String(partitionSeed, partition))
	}
	return query
}

var partitionSeed = maphash.MakeSeed()

// blameCache turns the error of one of sqlock's statements into one that the runner retries,
// if it may come from this cache or from pgx's.
func (c *call) blameCache(err error, query string) error {
	server, fromServer := servererr.First(err)
	l, reused := c.own, c.reused
	if l == nil || !fromServer {
		return err
	}
	cache, now := &l.pool.cache, time.Now()
	switch {
	case server.Is("1461") && cache.limit.Load() > 0: // The server has too many.
		cache.limit.Store(0)
		cache.outdated.Store(&now)
		l.pool.evictions.Add(1) // Closing the connections frees their statements.
		l.pool.closeIdle(l.ctx)
	case reused && server.Is("26000", "1243"), !c.uncached && server.Is("42P05"): // A pooler lost it, or mixed it up.
		cache.limit.Store(0)
		cache.outdated.Store(&now)
	case server.IsStalePlan(), reused && server.Is("42804", "42883", "1615"): // Its types have changed.
		cache.outdated.Store(&now)
	case reused && server.IsBadParameter(): // The value may be bad, or the column may have a wider type by now.
		l.suspect(l.partitionName(), query)
		return perhapsOutdated{err}
	default:
		return err
	}
	return fmt.Errorf("%w: %w: %w", sqlock.ErrConflict, ErrOutdated, err)
}
