// Package pgxnative is the back end for a pgxpool, with no database/sql between.
// It also gives guarded statements the types of pgx, for package pgxtx.
package pgxnative

import (
	"context"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/backend/driverconn"
)

// A Pool is a service's pgxpool.
type Pool struct {
	pool *pgxpool.Pool
	// tracesFlights is false if the pool's tracer would miss the statements of a pipeline.
	tracesFlights  bool
	sharesSessions bool
	hooked         bool
	// splits is set if a connection was found that may send a statement and its arguments apart.
	splits atomic.Bool
}

// NewPool sends nothing to the server.
func NewPool(pool *pgxpool.Pool) *Pool {
	config := pool.Config()
	tracer := config.ConnConfig.Tracer
	_, tracesBatches := tracer.(pgx.BatchTracer)
	return &Pool{pool: pool, tracesFlights: tracer == nil || tracesBatches, sharesSessions: true, hooked: driverconn.HookedPGXPool(config)}
}

// Key implements backend.Pool.
func (p *Pool) Key() any { return p.pool }

// Adapt implements backend.Pool. pgx has a cache of its own, which the pool's settings govern unless sessions are shared.
func (p *Pool) Adapt(settings backend.Settings) { p.sharesSessions = settings.SharesSessions }

// Habits implements backend.Pool.
func (p *Pool) Habits() backend.Habits {
	return backend.Habits{NeedsTransaction: p.sharesSessions && p.splits.Load(), SeesContext: p.hooked}
}

// Stats implements backend.Pool.
func (p *Pool) Stats() backend.Stats {
	stat := p.pool.Stat()
	return backend.Stats{Idle: int(stat.IdleConns()), Open: int(stat.TotalConns()), Max: int(stat.MaxConns())}
}

// CloseIdle implements backend.Pool. It also closes the connections that are in use, once they are released.
func (p *Pool) CloseIdle(context.Context) { p.pool.Reset() }

var links backend.Links

// Pin implements backend.Pool.
func (p *Pool) Pin(ctx context.Context) (backend.Conn, error) {
	pinned, err := p.pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	raw := pinned.Conn()
	link := links.Of(raw, func() *backend.Link {
		details := driverconn.OfPGX(raw.PgConn())
		details.Exchange, details.Gated = driverconn.ExchangeOfPGX(raw), driverconn.GatedPGX(raw)
		// A pgxpool pings a connection that has been idle for a second.
		return &backend.Link{Details: details, ChecksItself: true}
	})
	if !link.Exchange.StaysWhole() {
		p.splits.Store(true)
	}
	if p.sharesSessions {
		link.Exchange.SuitPooler()
	}
	return &conn{sender: sender{target: raw, raw: raw, turn: newTurn()}, pinned: pinned, link: link, tracesFlights: p.tracesFlights}, nil
}
