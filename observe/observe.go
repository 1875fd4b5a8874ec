// Package observe shows what a runner does: its attempts, conflicts and waits.
// Put an [Observer] in retry.Config: [Log], package otelsqlock's, or your own.
package observe

import (
	"context"
	"time"

	"github.com/sqlock/sqlock"
)

// An Observer is called concurrently, often while rows are locked, so it must be
// quick and must not use the runner. Each call has a goroutine of its own. If it panics,
// exits or takes over 100 ms, the runner goes on without it.
type Observer interface {
	// Start is called before a transaction's first attempt. The context that it returns is
	// given to the callback, and to every event up to and including the [Transaction] event.
	Start(ctx context.Context) context.Context

	// Observe is told of something that has just ended.
	Observe(ctx context.Context, event Event)
}

// An Event never holds a row's values, a key, SQL or the text of an error.
// Fields that do not apply to its Kind are zero.
type Event struct {
	Kind    Kind
	Dialect sqlock.Dialect
	// Table is empty for SQL that you wrote, for named locks and for COMMIT.
	Table string
	// Operation is a repository's method, such as Modify, or a portable query's name.
	Operation string
	Outcome   Outcome
	// Code is the server's SQLSTATE or error number, if it reported an error.
	Code     string
	Duration time.Duration
	// Attempts counts the transaction's attempts so far.
	Attempts int
	// Calls is how many calls a Batch served or, if it failed, had taken.
	Calls int
	// Way is how a Batch stored its calls. On a Queue event it is how the call went, if its table has combine set.
	Way Way
	// Reason says why the way was not [Merged]. It names the trigger, the constraint or the option.
	Reason string
}

// A Way is how a combined call is stored.
type Way string

const (
	// Merged calls share a transaction, and a few statements store them all.
	Merged Way = "merged"
	// InTurn calls share a transaction, in which each has its own statements.
	InTurn Way = "in_turn"
	// Singly means that a call has a transaction of its own.
	Singly Way = "singly"
)

// A Kind says what an event is about. Later releases may add some.
type Kind string

const (
	// Transaction is an outermost Do, or a repository call that needed one, with all its attempts.
	Transaction Kind = "transaction"
	// Attempt is one try at a transaction.
	Attempt Kind = "attempt"
	// Call is one run of a repository's method, a portable query or a named lock, with its waits for locks.
	Call Kind = "call"
	// Contention is a Call or an Attempt that ended as [Stale], [Conflict] or [Locked], counted once.
	Contention Kind = "contention"
	// Backoff is the wait between two attempts.
	Backoff Kind = "backoff"
	// Queue is a call's wait for its turn on a hot row, or for the write that it shares.
	Queue Kind = "queue"
	// Batch is one transaction for several combined calls.
	Batch Kind = "batch"
	// Settle is a check of whether a COMMIT whose reply was lost took effect. The outcome
	// is [OK] if it did, and [Disconnected] if it did not.
	Settle Kind = "settle"
	// Replica is a check of whether a replica can serve a read. The outcome is [Stale] if the replica is behind.
	Replica Kind = "replica"
)

// An Outcome is how something ended. Later releases may add some.
type Outcome string

// Most outcomes stand for the error of the same name in package sqlock.
const (
	OK             Outcome = "ok"
	Stale          Outcome = "stale"
	Conflict       Outcome = "conflict"
	Locked         Outcome = "locked"
	Exists         Outcome = "exists"
	Condition      Outcome = "condition"
	NotFound       Outcome = "not_found"
	Overflow       Outcome = "overflow"
	AlreadyApplied Outcome = "already_applied"
	CommitUnknown  Outcome = "commit_unknown"
	// Disconnected means that the server was not reached, or has become read-only.
	Disconnected Outcome = "disconnected"
	// Canceled means that the context ended.
	Canceled Outcome = "canceled"
	// Failed is any other error, such as the callback's own, or a panic.
	Failed Outcome = "failed"
)

// All returns an observer that passes everything to each of these, in order.
func All(observers ...Observer) Observer { return all(observers) }

type all []Observer

func (a all) Start(ctx context.Context) context.Context {
	for _, observer := range a {
		ctx = observer.Start(ctx)
	}
	return ctx
}

func (a all) Observe(ctx context.Context, event Event) {
	for _, observer := range a {
		observer.Observe(ctx, event)
	}
}
