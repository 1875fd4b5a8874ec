package runner

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"
)

// backoff returns a random wait to follow the given number of failed attempts.
// Without the jitter, those who collided would collide again.
func (l limits) backoff(failed int) time.Duration {
	limit := l.maxBackoff
	if doublings := failed - 1; l.minBackoff <= l.maxBackoff>>doublings {
		limit = l.minBackoff << doublings
	}
	return rand.N(limit) + 1
}

// Persist retries try with the same limits and backoff as Do, but runs it in no transaction.
func (r *Runner) Persist(ctx context.Context, try func(context.Context) error) error {
	for n := 1; ; n++ {
		err := try(ctx)
		switch {
		case err == nil || !new(Options).Retries(err):
			return err
		case n == r.limits.maxAttempts:
			return exhausted(n, err)
		}
		if ctxErr := Sleep(ctx, r.limits.backoff(n)); ctxErr != nil {
			return fmt.Errorf("%w while waiting to retry: %w", ctxErr, err)
		}
	}
}

// Sleep waits for d. It fails only if ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
