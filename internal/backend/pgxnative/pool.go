// Package pgxnative is the back end for a pgxpool, with no database/sql between.
// It also gives guarded statements the types of pgx, for package pgxtx.
package pgxnative

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/backend/driverconn"
	"github.com/sqlock/sqlock/internal/engine"
)

// A Pool is a service's pgxpool.
type Pool struct {
	pool *pgxpool.Pool
	// tracesFlights is false if the pool's tracer would miss the statements of a pipeline.
	tracesFlights bool
}

// NewPool sends nothing to the server.
func NewPool(pool *pgxpool.Pool) *Pool {
	tracer := pool.Config().ConnConfig.Tracer
	_, tracesBatches := tracer.(pgx.BatchTracer)
	return &Pool{pool: pool, tracesFlights: tracer == nil || tracesBatches}
}

// Key implements backend.Pool.
func (p *Pool) Key() any { return p.pool }

// Adapt has nothing to do, since pgx has a cache of its own, which the pool's settings govern.
func (p *Pool) Adapt(context.Context, engine.Querier, backend.Settings) error { return nil }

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
		// A pgxpool pings a connection that has been idle for a second.
		return &backend.Link{Details: driverconn.OfPGX(raw.PgConn()), ChecksItself: true}
	})
	return &conn{sender: sender{target: raw, raw: raw, turn: newTurn()}, pinned: pinned, link: link, tracesFlights: p.tracesFlights}, nil
}
