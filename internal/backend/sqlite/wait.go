package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/engine"
)

const (
	// defaultLimit bounds a wait that has no LockTimeout. SQLite cannot see that a caller waits for itself.
	defaultLimit = 30 * time.Second
	// pollEvery is the longest time between two tries at a lock that is held outside the pool.
	pollEvery = 2 * time.Millisecond
)

// The reasons for a wait.
const (
	heldHere = "another transaction of this runner has the write lock, of which SQLite has one; " +
		"inside a callback, write only with the callback's context"
	heldElsewhere = "another connection or process has locked the SQLite file"
	beingRead     = "without WAL, SQLite cannot commit while anything is being read; close rows before writing, or use journal_mode=WAL"
)

// A wait is how long a call may wait for each lock.
type wait struct {
	ctx context.Context
	// asked is the call's LockTimeout, or 0.
	asked, limit time.Duration
}

func newWait(ctx context.Context, lockTimeout time.Duration) wait {
	return wait{ctx, lockTimeout, cmp.Or(lockTimeout, defaultLimit)}
}

func (w wait) gaveUp(reason string) error {
	return fmt.Errorf("%w for %v: %s", sqlock.ErrLocked, w.limit, reason)
}

// whileBusy calls try until SQLite no longer says that it is busy. SQLite keeps no queue, so there is no other way to wait.
func (w wait) whileBusy(reason string, try func() error) error {
	began := time.Now()
	for {
		if err := w.ctx.Err(); err != nil {
			return err
		}
		if err := try(); !engine.IsBusy(err) {
			return err
		}
		if time.Since(began) >= w.limit {
			return w.gaveUp(reason)
		}
		time.Sleep(rand.N(pollEvery))
	}
}

// WhileBusy repeats the first use of a pool, whose DSN may have a pragma that finds the file busy.
func WhileBusy(ctx context.Context, try func() error) error {
	return newWait(ctx, 0).whileBusy(heldElsewhere, try)
}
