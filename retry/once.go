package retry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/ledger"
	"github.com/sqlock/sqlock/internal/lossless"
	"github.com/sqlock/sqlock/internal/runner"
)

// Once is [Value] for a request that may be sent again. The first call with a key runs fn,
// and stores its result as JSON in the same transaction. Later calls with that key and the
// same body do not run fn. They return the stored result, with replayed set.
//
// If the JSON would not give the result back, the first call fails and stores nothing, and its error names the field.
// That is so for data in an unexported field, an int in an any, and text that is not UTF-8. A time may come back
// without its zone's name, a decimal with another scale, and an empty slice or map as nil.
//
// A call with another body gives [sqlock.ErrKeyReused]. A call that fails leaves the key free.
// If the key has committed with no result that can be decoded as a T, Once gives [sqlock.ErrAlreadyApplied].
//
// The result is the key's receipt, so fn must not call [Tx.SetReceipt], and the JSON may have at
// most 1 MiB. The key is an [IdempotencyKey], and the body is compared as by [ForRequest].
func Once[T any](ctx context.Context, runner *Runner, key string, body []byte, fn func(ctx context.Context, tx *Tx) (T, error), opts ...Option) (result T, replayed bool, err error) {
	// An inner Do may have a key too, even the same key. If fn returns that Do's ErrAlreadyApplied, this call is not a replay.
	var fnErr error
	result, err = Value(ctx, runner, func(ctx context.Context, tx *Tx) (result T, _ error) {
		tx.scope().ReserveReceipt()
		result, fnErr = fn(ctx, tx)
		if fnErr != nil {
			return result, fnErr
		}
		receipt, err := lossless.JSON(&result)
		if err != nil {
			return result, fmt.Errorf("sqlock: Once cannot store its result: %w", err)
		}
		return result, ledger.SetReservedReceipt(tx.scope(), receipt)
	}, append(opts[:len(opts):len(opts)], newOption(refuseOtherKey), IdempotencyKey(key), ForRequest(body))...)

	var applied *sqlock.AlreadyAppliedError
	if !errors.As(err, &applied) || applied.Key != key || errors.Is(fnErr, applied) {
		return result, false, err
	}
	var stored T
	if decodeErr := json.Unmarshal(applied.Receipt, &stored); decodeErr != nil {
		return result, false, fmt.Errorf("%w, but its receipt is not the JSON of a %T: %w", err, stored, decodeErr)
	}
	return stored, true, nil
}

func refuseOtherKey(o *runner.Options) error {
	if o.Key != "" || o.Request != nil {
		return errors.New("sqlock: Once takes the key and the body as arguments; drop the IdempotencyKey and ForRequest options")
	}
	return nil
}
