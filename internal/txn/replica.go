package txn

import (
	"context"
	"database/sql"
	"errors"
	"net"
)

// NewReplica returns a pool whose transactions p's repositories and statements join.
func (p *Pool) NewReplica(ctx context.Context, db *sql.DB) (*Pool, error) {
	replica, err := NewPool(ctx, db, p.Config)
	if err != nil {
		return nil, err
	}
	replica.key, replica.hub = p.key, p.hub
	return replica, nil
}

// Unreachable reports whether err, under a context that has not ended, says that the
// server was not reached or has gone away.
func Unreachable(err error) bool { return isNetworkError(err) || errors.As(err, new(net.Error)) }
