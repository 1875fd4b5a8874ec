package lanes

import (
	"context"
	"time"
)

// maxWait bounds the wait of a call that has neither a deadline nor a LockTimeout.
const maxWait = time.Minute

// Patience is how long one call may wait, in all its lanes together.
type Patience struct {
	// until is zero if only the call's context ends the wait.
	until time.Time
	// lockTimeout is the call's LockTimeout, until that starts to count down in a row's
	// lane. In other lanes the call waits for no lock of its own.
	lockTimeout time.Duration
}

// NewPatience is for a call that is about to wait. lockTimeout may be 0.
func NewPatience(ctx context.Context, lockTimeout time.Duration) Patience {
	p := Patience{lockTimeout: lockTimeout}
	if _, bounded := ctx.Deadline(); !bounded {
		p.until = time.Now().Add(maxWait)
	}
	return p
}

// Enter returns how long the call may wait in a lane that it now enters, or 0 for no limit.
func (p *Patience) Enter(kind Kind) time.Duration {
	if p.lockTimeout > 0 && kind != Mixed {
		p.until, p.lockTimeout = time.Now().Add(p.lockTimeout), 0
	}
	if p.until.IsZero() {
		return 0
	}
	return max(time.Until(p.until), time.Nanosecond)
}
