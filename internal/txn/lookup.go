package txn

import (
	"context"
	"database/sql"
	"errors"
	"math"
)

// Lookup reads one row outside any transaction, with a statement of sqlock's own that writes nothing.
func (p *Pool) Lookup(ctx context.Context, query string, args []any, targets ...any) error {
	return p.lookUp(ctx, reading{pool: p, cacheable: true}, query, args, targets)
}

// ask is Lookup for a question that is not worth a place in the cache.
func (p *Pool) ask(ctx context.Context, query string, targets ...any) error {
	return p.lookUp(ctx, reading{pool: p}, query, nil, targets)
}

// lookUp passes over connections that died in the pool, and a statement that is out of date.
func (p *Pool) lookUp(ctx context.Context, read reading, query string, args, targets []any) error {
	for triesLeft := math.MaxInt; ; {
		read.broken = false
		found, err := Statements{&read}.Scan(ctx, query, args, targets...)
		if err == nil && !found {
			return sql.ErrNoRows
		}
		outdated := errors.Is(err, ErrOutdated)
		if !outdated && !read.broken || ctx.Err() != nil {
			return err
		}
		read.uncached = read.uncached || outdated
		triesLeft = min(triesLeft-1, p.DB.Stats().OpenConnections+2)
		if triesLeft == 0 {
			return err
		}
	}
}

// A reading runs the statement of a Lookup.
type reading struct {
	pool                *Pool
	cacheable, uncached bool
	// broken is set if the connection failed during the statement.
	broken bool
}

func (r *reading) start(ctx context.Context, query string) (*call, error) {
	l, err := r.pool.lease(ctx, nil)
	if err != nil {
		return nil, err
	}
	stop := l.cutAfter(ctx, cancelGrace)
	c := &call{ctx: ctx, pool: r.pool, on: l.conn}
	if r.cacheable {
		c.own, c.uncached = l, r.uncached
	}
	c.end = func(err error) error {
		stop()
		err = c.blameCache(err, query)
		r.broken = !l.endAlone(err)
		return MatchContext(ctx, err)
	}
	return c, nil
}
