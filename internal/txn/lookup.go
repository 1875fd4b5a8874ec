package txn

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"net"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/session"
)

// Lookup runs a statement of sqlock's own that writes nothing, outside any transaction, and
// gives its rows to each. It passes over connections that died in the pool, and a statement that is out of date.
func (p *Pool) Lookup(ctx context.Context, statement backend.Statement, each func(record.Row) error) (rows []record.Row, err error) {
	tries := &lookups{pool: p}
	for triesLeft := math.MaxInt; triesLeft > 0; triesLeft = min(triesLeft-1, p.Backend().Stats().Open+2) {
		tries.broken = false
		var reply backend.Reply
		reply, err = Statements{tries}.Send(ctx, statement, each)
		outdated := errors.Is(err, backend.ErrOutdated)
		if !outdated && !tries.broken || ctx.Err() != nil {
			return reply.Rows, err
		}
		tries.fresh = tries.fresh || outdated
	}
	return nil, session.MarkIfGone(ctx, err)
}

// lookups admits the tries of one Lookup.
type lookups struct {
	pool *Pool
	// fresh is set once a cached statement has failed, and broken if the last try lost its connection.
	fresh, broken bool
}

func (l *lookups) start(ctx context.Context, r request) (ownCall, error) {
	c, err := l.open(ctx, r)
	if err != nil {
		// A connection that was cut as it opened is passed over too. A server that cannot be reached is reported at once.
		var network *net.OpError
		unreached := errors.As(err, &network) && (network.Op == "dial" || network.Timeout())
		l.broken = backend.IsNetworkError(err) && !unreached
	}
	return c, err
}

func (l *lookups) open(ctx context.Context, r request) (ownCall, error) {
	if l.pool.splits(r.flight...) {
		c, err := l.pool.startEnclosed(ctx, r)
		if err != nil {
			return nil, err
		}
		return enclosedLookup{c, l}, nil
	}
	s, err := l.pool.sessions.TakeForRead(ctx)
	if err != nil {
		return nil, err
	}
	return &lookupCall{loneCall{pool: l.pool, session: s, ctx: ctx, stopCut: s.CutAfter(ctx)}, l}, nil
}

type lookupCall struct {
	loneCall
	tries *lookups
}

func (c *lookupCall) reuse() *backend.Reuse {
	return &backend.Reuse{Partition: c.pool.PartitionOf(c.ctx), LastUse: c.session.LastUse(), Fresh: c.tries.fresh}
}

func (c *lookupCall) Finish(err error) error {
	c.stopCut()
	err = c.session.Outcome(err)
	c.tries.broken = !c.session.EndStatement(err)
	return backend.MatchContext(c.ctx, err)
}

type enclosedLookup struct {
	ownCall
	tries *lookups
}

func (c enclosedLookup) Finish(err error) error {
	err = c.ownCall.Finish(err)
	c.tries.broken = err != nil && backend.IsNetworkError(err)
	return err
}

// Lookups lets an engine ask its questions with Lookup.
type Lookups struct{ Pool *Pool }

// Read implements engine.Querier.
func (l Lookups) Read(ctx context.Context, query string, args []any, limit int) ([]record.Row, error) {
	return l.Pool.Lookup(ctx, backend.Statement{Text: query, Args: args, Limit: limit}, nil)
}

// Exec implements engine.Querier. Its statement is sent at most once.
func (l Lookups) Exec(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return l.Pool.Exec(Detach(ctx), query, args...)
}
