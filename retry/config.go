package retry

import (
	"context"
	"time"

	"github.com/sqlock/sqlock/observe"
)

// Config holds a Runner's settings. The zero value is fit for production.
type Config struct {
	// MaxAttempts is how often a transaction is tried in all. The default is 20,
	// which with the default backoff is about three seconds of waiting.
	MaxAttempts int

	// MinBackoff and MaxBackoff shape the wait between attempts: a random time
	// up to a limit that starts at MinBackoff and doubles until MaxBackoff.
	// The defaults are 2 ms and 500 ms.
	MinBackoff, MaxBackoff time.Duration

	// Ledger settles a lost COMMIT reply, where the call would otherwise give
	// sqlock.ErrCommitUnknown. It costs one INSERT in each transaction that is not
	// ReadOnly, the table that [Runner.Install] creates, and calls of [Runner.Prune].
	Ledger bool

	// SettleTimeout is how long settling waits for the server, even after the
	// caller's context has ended. The default is 30 seconds, and the most 10 minutes.
	SettleTimeout time.Duration

	// NoPreparedStatements turns off the cache of prepared statements for generated
	// SQL. Set it behind a pooler that does not track them. PgBouncer is noticed
	// without it.
	NoPreparedStatements bool

	// Observer sees attempts, conflicts and waits. Unset, it costs nothing.
	Observer observe.Observer

	// Begin runs first in every attempt, for SET LOCAL and row-level security.
	// Once it is set, every repository call runs in a transaction.
	Begin func(ctx context.Context, tx *Tx) error

	// Partition names what a call's context makes it see: the schema, database or
	// role that Begin or a hook of the pool picks. Calls share a queue, a row, a
	// transaction or a prepared statement only within one partition.
	//
	// A shared transaction runs Begin and the pool's hooks with the context of one
	// of its calls, so the name must cover all that they set, an audit user too.
	// With Begin and no Partition, calls never combine. Idempotency keys are not partitioned.
	Partition func(ctx context.Context) string
}
