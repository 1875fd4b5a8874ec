package backend

import (
	"context"
	"time"
)

type urgentKey struct{}

// Urgent returns a context whose requests for a connection go before the others that sqlock makes of the same pool.
func Urgent(ctx context.Context) context.Context { return context.WithValue(ctx, urgentKey{}, true) }

// IsUrgent reports whether ctx comes from Urgent.
func IsUrgent(ctx context.Context) bool { return ctx.Value(urgentKey{}) != nil }

type lockTimeoutKey struct{}

// WithLockTimeout bounds the wait of a statement that has to take the write lock for a transaction which is already open.
func WithLockTimeout(ctx context.Context, limit time.Duration) context.Context {
	return context.WithValue(ctx, lockTimeoutKey{}, limit)
}

// LockTimeoutIn returns that limit, or 0.
func LockTimeoutIn(ctx context.Context) time.Duration {
	limit, _ := ctx.Value(lockTimeoutKey{}).(time.Duration)
	return limit
}
