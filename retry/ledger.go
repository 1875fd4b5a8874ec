package retry

import (
	"context"
	"fmt"
	"time"

	"github.com/sqlock/sqlock/internal/ledger"
	"github.com/sqlock/sqlock/internal/runner"
)

// IdempotencyKey makes a call apply once, however many callers in however many
// processes make it. The others get [sqlock.ErrAlreadyApplied], with the receipt
// from [Tx.SetReceipt], and their callbacks do not run. A call that fails leaves
// the key free. The key has 1 to 1,024 bytes, and lasts until [Runner.Prune].
//
// It needs the table that [Runner.Install] creates, but not [Config.Ledger].
func IdempotencyKey(key string) Option {
	return newOption(func(o *runner.Options) error {
		if key == "" || len(key) > ledger.MaxKey {
			return fmt.Errorf("sqlock: the IdempotencyKey has %d bytes; it must have 1 to %d", len(key), ledger.MaxKey)
		}
		o.Key = key
		return nil
	})
}

// ForRequest ties an [IdempotencyKey] to the request that it came with. If the key has committed
// with another body, the call gives [sqlock.ErrKeyReused] and not [sqlock.ErrAlreadyApplied].
//
// Bodies are compared byte for byte, and only a hash is stored. A call without this option matches any body.
func ForRequest(body []byte) Option {
	hash := ledger.Hash(body)
	return newOption(func(o *runner.Options) error {
		o.Request = hash
		return nil
	})
}

// SetReceipt stores up to 1 MiB with the [IdempotencyKey] of this Do, or of the
// nearest one around it. An error also fails the Do.
func (tx *Tx) SetReceipt(receipt []byte) error { return ledger.SetReceipt(tx.scope(), receipt) }

// Prune forgets the tokens and idempotency keys that are older than an age, by
// the server's clock, and returns how many. Nothing else deletes them, so call it
// regularly. It works in small transactions of its own, without [Config.Begin].
//
// The age must be at least 30 minutes, since settling may need younger tokens.
func (r *Runner) Prune(ctx context.Context, olderThan time.Duration) (pruned int64, err error) {
	if olderThan < ledger.MinPruneAge {
		return 0, fmt.Errorf("sqlock: Prune's age is %v; it must be at least %v, or a lost commit could be settled wrongly", olderThan, ledger.MinPruneAge)
	}
	for more := true; more; {
		var deleted int64
		deleted, more, err = ledger.Prune(Detach(ctx), r.pool(), olderThan)
		pruned += deleted
	}
	return pruned, err
}
