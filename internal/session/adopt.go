package session

import (
	"context"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/backend/sqlite"
	"github.com/sqlock/sqlock/internal/engine"
)

// Adopt wraps a transaction that the caller began and will end. Its connection is the caller's too, so it is never cut.
func (p *Pool) Adopt(ctx context.Context, tx backend.Tx) *Tx {
	if file, ok := p.backend.(*sqlite.Pool); ok {
		tx = file.Adopt(tx)
	}
	return &Tx{Session: &Session{pool: p, ctx: ctx, link: new(backend.Link)}, tx: tx}
}

// Adopted reports whether the transaction is a caller's.
func (t *Tx) Adopted() bool { return t.conn == nil }

// PrepareToCancel is called before each statement. In a caller's transaction it finds
// out the session's address, if sqlock may have to end that session once ctx has ended.
func (t *Tx) PrepareToCancel(ctx context.Context, db engine.Querier) {
	e := t.pool.engine
	if !t.Adopted() || t.link.Described || e.CancelRequests || ctx.Done() == nil {
		return
	}
	if facts, err := t.askFacts(ctx, db); err == nil {
		t.facts, t.link.Described = facts, true
	}
}

// RollBackAdopted keeps a caller's transaction from committing.
func (t *Tx) RollBackAdopted() { _ = t.tx.Rollback(t.ctx) }

// AbandonAdopted rolls back a caller's transaction whose connection is gone, and has its session ended.
func (t *Tx) AbandonAdopted() {
	awaitEnd := t.pool.endSession(t.ctx, t.facts.Address)
	t.RollBackAdopted() // It frees the place in the pool that the ending needs.
	awaitEnd()
}
