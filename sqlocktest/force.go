// Package sqlocktest helps to test code that writes to a database. [Interleave] proves a race, or its absence, in any such code.
//
// For code that uses sqlock, it forces the faults that make a callback run twice. It also has a runner
// that needs no server, and one whose work is rolled back.
package sqlocktest

import (
	"sync/atomic"
	"testing"

	"github.com/sqlock/sqlock/internal/handle"
	core "github.com/sqlock/sqlock/internal/runner"
	"github.com/sqlock/sqlock/retry"
)

// A Fault strikes after a callback has returned nil.
type Fault int

const (
	// Conflict rolls the attempt back with sqlock.ErrConflict.
	Conflict = Fault(core.Conflict)

	// Stale rolls the attempt back with sqlock.ErrStale.
	Stale = Fault(core.Stale)

	// LostConnection rolls the attempt back, as a connection lost before COMMIT does.
	LostConnection = Fault(core.LostConnection)

	// LostCommitReply commits, and hides that from the runner. The call gives
	// sqlock.ErrCommitUnknown, unless the ledger settles it.
	LostCommitReply = Fault(core.LostCommitReply)
)

// Force makes a fault strike one attempt, counted from 1, of every transaction on runner until the test ends. That includes
// the transactions of repository writes. Call Force again for other attempts. The test fails if the fault never strikes.
//
// Parallel tests need a runner each; they can share the pool.
func Force(t testing.TB, runner *retry.Runner, fault Fault, attempt int) {
	t.Helper()
	if fault < Conflict || fault > LostCommitReply || attempt < 1 {
		t.Fatalf("sqlocktest: Force needs one of the package's faults and an attempt from 1, not %d and %d", fault, attempt)
	}
	var struck atomic.Bool
	restore := handle.Unwrap(runner).Inject(func(n int) core.Fault {
		if n != attempt {
			return core.NoFault
		}
		struck.Store(true)
		return core.Fault(fault)
	})
	t.Cleanup(func() {
		restore()
		if !struck.Load() {
			t.Errorf("sqlocktest: the fault for attempt %d never struck, because no callback returned nil in that attempt", attempt)
		}
	})
}
