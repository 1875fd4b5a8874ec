package txn

import "context"

// scopeKey has the service's pool in it, so that one context can carry a
// transaction on each of several databases.
type scopeKey struct{ pool any }

// ScopeIn returns the scope that ctx carries for p's database, or nil.
func (p *Pool) ScopeIn(ctx context.Context) *Scope {
	scope, _ := ctx.Value(p.key).(*Scope)
	return scope
}

// ScopeFor returns the scope that a statement on p with ctx runs in, or nil.
func (p *Pool) ScopeFor(ctx context.Context) *Scope { return p.ScopeIn(ctx) }

// ScopeFor returns s, whose statements never leave its attempt.
func (s *Scope) ScopeFor(context.Context) *Scope { return s }

// Context returns a context that carries s, or the scope inside s that ctx carries already.
func (s *Scope) Context(ctx context.Context) context.Context {
	a := s.attempt
	return context.WithValue(ctx, a.pool.key, a.guard.resolve(s, a.pool.ScopeIn(ctx)))
}

// Detach returns a context that carries no scope.
func Detach(ctx context.Context) context.Context { return detached{ctx} }

type detached struct{ context.Context }

func (d detached) Value(key any) any {
	switch key := key.(type) {
	case scopeKey:
		return nil
	case hiddenKey:
		if scope := d.Context.Value(scopeKey(key)); scope != nil {
			return scope
		}
	}
	return d.Context.Value(key)
}

// hiddenKey asks for the scope that Detach hides.
type hiddenKey scopeKey

// HidesOpenScope reports whether ctx was detached from a transaction that is still open, on the back end with this key.
func HidesOpenScope(ctx context.Context, pool any) bool {
	scope, _ := ctx.Value(hiddenKey{pool}).(*Scope)
	return scope != nil && !scope.attempt.root.Ended()
}
