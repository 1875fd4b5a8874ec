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
	fresh := false
	for triesLeft := math.MaxInt; triesLeft > 0; triesLeft = min(triesLeft-1, p.Backend().Stats().Open+2) {
		var reply backend.Reply
		var broken bool
		reply, broken, err = p.lookOnce(ctx, statement, each, fresh)
		outdated := errors.Is(err, backend.ErrOutdated)
		if !outdated && !broken || ctx.Err() != nil {
			return reply.Rows, err
		}
		fresh = fresh || outdated
	}
	return nil, session.MarkIfGone(ctx, err)
}

// lookOnce reports whether it has lost its connection. fresh keeps a cached statement from being used.
func (p *Pool) lookOnce(ctx context.Context, statement backend.Statement, each func(record.Row) error, fresh bool) (reply backend.Reply, broken bool, err error) {
	if p.splits(statement) {
		reply, err = Statements{enclosing{p}}.Send(ctx, statement, each)
		return reply, wasCut(err), err
	}
	on, err := p.Autocommit(ctx)
	if err != nil {
		return reply, wasCut(err), err
	}
	defer on.Close()
	on.onlyReads, on.cached.Fresh = true, fresh
	reply, err = on.Send(ctx, statement, each)
	return reply, on.gone, backend.MatchContext(ctx, err)
}

// enclosing gives each statement a transaction of its own.
type enclosing struct{ pool *Pool }

func (e enclosing) start(ctx context.Context, r request) (ownCall, error) {
	return e.pool.startEnclosed(ctx, r)
}

// wasCut is true for a connection that broke, even as it opened, but not for a server that cannot be reached.
func wasCut(err error) bool {
	var network *net.OpError
	unreached := errors.As(err, &network) && (network.Op == "dial" || network.Timeout())
	return err != nil && backend.IsNetworkError(err) && !unreached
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
