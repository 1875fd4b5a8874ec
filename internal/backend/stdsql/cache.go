package stdsql

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/backend/driverconn"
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

// cachePolicy is one pool's part in the caches of its connections.
type cachePolicy struct {
	// limit is how many statements a connection may keep. At 0 the cache is off.
	limit atomic.Int64
	// outdated is when a statement was last found to be out of date. Any statement prepared before then may be out of date too.
	outdated atomic.Pointer[time.Time]
}

// turnOff reports whether the cache was on. Each connection closes its statements when it is next used.
func (p *cachePolicy) turnOff() (wasOn bool) {
	wasOn = p.limit.Swap(0) > 0
	p.outdated.Store(new(time.Now()))
	return wasOn
}

// A statementCache is the Cache of a backend.Link.
type statementCache map[statementKey]*preparedStatement

func (cache statementCache) closeIf(unwanted func(*preparedStatement) bool) {
	for key, kept := range cache {
		if unwanted(kept) {
			_ = kept.stmt.Close()
			delete(cache, key)
		}
	}
}

type statementKey struct{ partition, lastUse, text string }

func keyOf(statement backend.Statement) statementKey {
	return statementKey{statement.Reuse.Partition, statement.Reuse.LastUse, statement.Text}
}

type preparedStatement struct {
	stmt           directStatement
	prepared, used time.Time
	// suspect is set if this statement alone may be out of date.
	suspect bool
}

// A cacheUse is what the cache did for a statement.
type cacheUse int

const (
	newlyPrepared cacheUse = iota
	reused
	// noRoom means that nothing was sent.
	noRoom
)

// mayCache reports whether a statement is worth keeping, and will mean the same to every call that finds it.
func (c *conn) mayCache(statement backend.Statement) bool {
	link, settings := c.link, &c.pool.settings
	switch {
	case statement.Reuse.Fresh || statement.Varies || !link.Watchable || len(statement.Text) > maxPreparedText:
		return false
	case link.Driver == driverconn.PGX: // It has a cache of its own.
		return false
	case !settings.Engine.PreparesPerDatabase:
		return true
	}
	// Begin or a wrapper may choose a database for each call.
	databaseKnown := settings.Partitioned || !settings.HasBegin && !link.Wrapped
	// Text with no parameters takes one round trip as it is.
	return databaseKnown && strings.Contains(statement.Text, "?")
}

// cached returns the prepared form of a statement. The caller has direct use of the connection.
func (c *conn) cached(ctx context.Context, key statementKey) (directStatement, cacheUse, error) {
	cache, now := c.link.Cache.(statementCache), time.Now()
	limit, outdated := int(c.pool.cache.limit.Load()), c.pool.cache.outdated.Load()
	isOutdated := func(kept *preparedStatement) bool {
		return kept.suspect || outdated != nil && kept.prepared.Before(*outdated)
	}
	if kept := cache[key]; kept != nil && limit > 0 && !isOutdated(kept) {
		kept.used = now
		return kept.stmt, reused, nil
	}
	full := len(cache) >= limit
	cache.closeIf(func(kept *preparedStatement) bool {
		return isOutdated(kept) || full && now.Sub(kept.used) > keepPreparedFor
	})
	if len(cache) >= limit {
		return nil, noRoom, nil
	}
	stmt, err := prepareDirectly(ctx, c.driverConn, key.text)
	if err != nil {
		return nil, newlyPrepared, err
	}
	if stmt == nil {
		return nil, noRoom, nil
	}
	cache[key] = &preparedStatement{stmt: stmt, prepared: now, used: now}
	return stmt, newlyPrepared, nil
}

// blameCache marks an error that may come from this cache or from pgx's, and keeps it from coming again.
func (c *conn) blameCache(ctx context.Context, err error, statement backend.Statement, wasReused bool) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	policy, now := &c.pool.cache, time.Now()
	fault := statement.Reuse.Blame(err, wasReused)
	switch fault {
	case backend.MixedUp:
		policy.turnOff()
	case backend.TypesChanged:
		policy.outdated.Store(&now)
	case backend.PerhapsTypes:
		c.suspect(keyOf(statement))
	}
	return fault.Mark(err)
}

func (c *conn) suspect(key statementKey) {
	c.direct.Lock()
	defer c.direct.Unlock()
	if c.closing {
		return
	}
	if kept := c.link.Cache.(statementCache)[key]; kept != nil {
		kept.suspect = true
	}
}

// giveWay turns the cache off for a server that has too many statements.
func (c *conn) giveWay(ctx context.Context) {
	if c.pool.cache.turnOff() {
		c.pool.CloseIdle(ctx)
	}
	c.direct.Lock()
	defer c.direct.Unlock()
	if !c.closing {
		_ = c.pinned.Raw(func(any) error {
			c.link.Cache.(statementCache).closeIf(func(*preparedStatement) bool { return true })
			return nil
		})
	}
}
