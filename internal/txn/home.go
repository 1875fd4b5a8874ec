package txn

import (
	"context"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/session"
)

// FindLeaseTable returns the table that a connection sees before any Config.Begin has run on it.
func (p *Pool) FindLeaseTable(ctx context.Context) (engine.LeaseTable, error) {
	if known := p.leaseTable.Load(); known != nil {
		return *known, nil
	}
	var table engine.LeaseTable
	passedOver, err := p.sessions.AskAtHome(ctx, func(ctx context.Context, s *session.Session) (err error) {
		table, err = p.Engine().FindLeaseTable(ctx, backend.Querier{Sender: s.Sender()})
		return err
	})
	if err != nil {
		return engine.LeaseTable{}, err
	}
	// The answer is kept only if it cost connections to find. Otherwise asking is cheap,
	// and a pool's hooks may give another answer for each context.
	if passedOver {
		p.leaseTable.Store(&table)
	}
	return table, nil
}
