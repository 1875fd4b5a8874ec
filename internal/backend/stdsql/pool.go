// Package stdsql is the back end for database/sql, with any driver under it.
package stdsql

import (
	"context"
	"database/sql"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/backend/driverconn"
)

// closeIdleLimit bounds the wait for an idle connection that someone else took first.
const closeIdleLimit = 100 * time.Millisecond

// A Pool is a service's sql.DB.
type Pool struct {
	db       *sql.DB
	settings backend.Settings
	// knownDriver is a driverconn.Driver, from the first connection.
	knownDriver atomic.Int32
	// first is what the first connection showed of the driver's settings and hooks.
	first atomic.Pointer[firstConnection]
	cache cachePolicy
}

type firstConnection struct{ staysWhole, seesContext bool }

// NewPool sends nothing to the server.
func NewPool(db *sql.DB) *Pool {
	return &Pool{db: db, settings: backend.Settings{SharesSessions: true}}
}

func (p *Pool) driver() driverconn.Driver { return driverconn.Driver(p.knownDriver.Load()) }

// Key implements backend.Pool.
func (p *Pool) Key() any { return p.db }

// Stats implements backend.Pool.
func (p *Pool) Stats() backend.Stats {
	stats := p.db.Stats()
	return backend.Stats{Idle: stats.Idle, Open: stats.OpenConnections, Max: stats.MaxOpenConnections}
}

// Adapt turns the cache on, if it is allowed and safe.
func (p *Pool) Adapt(settings backend.Settings) {
	p.settings = settings
	// Behind a pooler, lib/pq's statement "1" may be another client's.
	if settings.Prepare && !settings.SharesSessions {
		p.cache.limit.Store(int64(min(maxPrepared, settings.Engine.MaxPrepared)))
	}
}

// Habits implements backend.Pool.
func (p *Pool) Habits() backend.Habits {
	first := p.first.Load()
	return backend.Habits{NeedsTransaction: p.settings.SharesSessions && !first.staysWhole, SeesContext: first.seesContext}
}

var links backend.Links

// Pin implements backend.Pool.
func (p *Pool) Pin(ctx context.Context) (backend.Conn, error) {
	pinned, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	c := &conn{pinned: pinned}
	c.sender = sender{pool: p, conn: c, on: pinned}
	err = pinned.Raw(func(driverConn any) error {
		c.driverConn = driverConn
		return nil
	})
	if err != nil {
		return nil, err
	}
	c.link = linkOf(c.driverConn)
	if p.driver() == driverconn.Unknown {
		p.knownDriver.Store(int32(c.link.Driver))
	}
	if p.first.Load() == nil {
		hidden := c.link.Wrapped || c.link.Driver == driverconn.Unknown
		p.first.Store(&firstConnection{c.link.Exchange.StaysWhole(), hidden || c.link.Hooked || driverconn.HookedConnector(p.db)})
	}
	if c.suitsPooler = p.settings.SharesSessions; c.suitsPooler {
		c.link.Exchange.SuitPooler()
	}
	return c, nil
}

func linkOf(driverConn any) *backend.Link {
	if !reflect.ValueOf(driverConn).Comparable() {
		return &backend.Link{Cache: statementCache{}}
	}
	return links.Of(driverConn, func() *backend.Link {
		details := driverconn.Inspect(driverConn)
		return &backend.Link{Details: details, ChecksItself: details.Driver == driverconn.MySQL, Cache: statementCache{}}
	})
}

// connect gives up when ctx ends, which lib/pq does not do while it greets a silent server.
func (p *Pool) connect(ctx context.Context) (*sql.Conn, error) {
	if p.driver().HeedsContext() {
		return p.db.Conn(ctx)
	}
	type opened struct {
		conn *sql.Conn
		err  error
	}
	open := func() opened {
		conn, err := p.db.Conn(ctx)
		return opened{conn, err}
	}
	got, inTime := backend.Aside(ctx.Done(), open, func(late opened) {
		if late.err == nil {
			_ = late.conn.Close()
		}
	})
	if !inTime {
		return nil, ctx.Err()
	}
	return got.conn, got.err
}

// CloseIdle takes each idle connection in turn, since database/sql has no call for this.
func (p *Pool) CloseIdle(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeIdleLimit)
	defer cancel()
	for idle := p.db.Stats().Idle; idle > 0; idle = min(idle-1, p.db.Stats().Idle) {
		c, err := p.Pin(ctx)
		if err != nil {
			return
		}
		c.Discard()
	}
}
