package txn

import (
	"context"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
)

// Adopt returns a context that carries a transaction of the caller's, and the function
// that runs its hooks. original is that transaction as the caller has it.
func (p *Pool) Adopt(ctx context.Context, original any, tx backend.Tx) (_ context.Context, committed func()) {
	if scope := p.ScopeIn(ctx); scope != nil && scope.standsFor(original) {
		return ctx, func() {} // The hooks wait for the real commit.
	}
	// The owner decides when the transaction ends, whatever becomes of ctx.
	lasting := context.WithoutCancel(ctx)
	a := newAttempt(lasting, p, p.sessions.Adopt(lasting, tx), Options{}, adopted)
	a.root.Attach(originalKey{}, func() (any, func()) { return original, func() {} })
	a.beginAdopted(ctx)
	a.fenceAdopted(ctx)
	return a.root.Context(ctx), func() {
		if a.root.end(nil) == nil {
			a.RunHooks()
		}
	}
}

// beginAdopted runs Config.Begin in a caller's transaction, or else rolls that back.
func (a *Attempt) beginAdopted(ctx context.Context) {
	if !a.pool.HasBegin() {
		return
	}
	if err := a.root.Call(ctx, a.pool.RunBegin); err != nil {
		a.Lose(err)
		a.tx.RollBackAdopted()
	}
}

type originalKey struct{}

// standsFor reports whether tx is the transaction that s was adopted from, or one that
// s has given out. The scopes around s count too.
func (s *Scope) standsFor(tx any) bool {
	for ; s != nil; s = s.parent {
		if s.attachments.Has(tx) {
			return true
		}
	}
	return false
}

// Adopted reports whether s is the whole of a caller's transaction, whose end sqlock may never see.
func (s *Scope) Adopted() bool { return s.kind == adopted }

// closeAdoptedIfLost rolls back a caller's transaction that must not commit.
// After a deadlock InnoDB would commit the caller's later statements one by
// one, and Commit would return nil.
func (a *Attempt) closeAdoptedIfLost() {
	if !a.tx.Adopted() {
		return
	}
	now := a.guard.glance()
	if now.state != lost || now.current != a.root {
		return
	}
	if !a.pool.Engine().ErrorAborts || !engine.FromServer(now.cause) {
		a.tx.RollBackAdopted()
	}
}
