package runner

import (
	"context"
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

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	}
	return ctx.Err()
}
