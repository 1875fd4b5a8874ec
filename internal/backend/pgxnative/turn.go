package pgxnative

import (
	"time"

	"github.com/sqlock/sqlock/internal/backend"
)

// A turn is the right to touch a pgx.Conn, its rows or its types, none of which are safe for concurrent use.
//
// The guard admits one statement at a time, but two things come from elsewhere: the rollback that follows a
// context's end, and a Scanner that a batch of combined calls has left behind. Whoever gives the connection
// up keeps the turn for good, so that neither of them can reach the connection once it has another user.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

// take takes the turn if it is free, and reports whether it did.
func (t turn) take() bool {
	select {
	case t <- struct{}{}:
		return true
	default:
		return false
	}
}

// await is like take, but waits long enough for a statement to be cancelled. The wait
// is limited because users' code may keep the turn for ever.
func (t turn) await() bool {
	if t.take() {
		return true
	}
	select {
	case t <- struct{}{}:
		return true
	case <-time.After(backend.CancelGrace):
		return false
	}
}

func (t turn) giveBack() { <-t }
