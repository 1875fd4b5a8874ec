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

	// Ledger makes the runner find out whether a COMMIT took effect when its reply is lost, which is called settling.
	// The call would otherwise give sqlock.ErrCommitUnknown. The ledger costs one INSERT in each transaction that is
	// not ReadOnly. It needs the table that [Runner.Install] creates, and regular calls of [Runner.Prune].
	Ledger bool

	// SettleTimeout is how long settling waits for the server, even after the caller's
	// context has ended. The default is 30 seconds, and the maximum is 10 minutes.
	SettleTimeout time.Duration

	// NoPreparedStatements turns off the cache of prepared statements for generated SQL.
	// The runner does that by itself behind a pooler of PostgreSQL's.
	NoPreparedStatements bool

	// Observer sees attempts, conflicts and waits. Unset, it costs nothing.
	Observer observe.Observer

	// Begin runs first in every transaction, for SET LOCAL and row-level security. Once it is set, every repository call
	// and every statement on the runner has a transaction. A statement that cannot have one, such as VACUUM, is refused.
	Begin func(ctx context.Context, tx *Tx) error

	// Partition returns a name for the schema, database or role that Begin or a hook of the pool picks from a
	// call's context. Calls share a queue, a row, a transaction or a prepared statement only within one partition.
	//
	// A shared transaction runs Begin and the pool's hooks with the context of just one of its
	// calls. So the name must cover everything that they set, even an audit user.
	// An idempotency key that has committed in one partition gives sqlock.ErrKeyReused in any other.
	//
	// Without Partition, calls never combine if Begin, a hook of the pool or a wrapper of the driver gets their
	// contexts. With Begin, idempotency keys are refused too. A service that has no tenants can return "".
	Partition func(ctx context.Context) string
}
