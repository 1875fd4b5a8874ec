package retry

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/observe"
)

// Do runs fn in a transaction, and commits if fn returns nil and none of its
// statements failed. An error, a panic or [runtime.Goexit] rolls back.
//
// After [sqlock.ErrConflict], [sqlock.ErrStale], a connection lost before COMMIT
// or a server that has become read-only, it waits briefly and runs fn again in a
// new transaction. Rows that were stale are locked first, so that the next attempt
// wins. If the same stale version is sent twice in a row it came from outside fn,
// and Do gives up.
//
// The context that fn gets carries the transaction. A Do made with it becomes a
// savepoint: it can fail and leave the transaction usable, and never retries.
func (r *Runner) Do(ctx context.Context, fn func(ctx context.Context, tx *Tx) error, opts ...Option) error {
	o, err := r.options(opts)
	if err != nil {
		return err
	}
	if outer := txn.From(ctx, r.pool().DB); outer != nil {
		return join(ctx, outer, o, fn)
	}

	if observer := r.pool().Observer; observer != nil {
		ctx = observer.Start(ctx)
	}
	watch := r.pool().Watch(ctx, observe.Event{Kind: observe.Transaction})
	defer watch.Close()
	committed, err := r.repeat(ctx, o, watch, fn)
	if watch.End(err); err == nil {
		committed.RunHooks()
	}
	return err
}

// repeat makes attempts until one commits, or none can.
func (r *Runner) repeat(ctx context.Context, o options, watch *txn.Watch, fn callback) (*txn.Attempt, error) {
	var previous error
	var stale []txn.StaleRow
	for n := 1; ; n++ {
		watch.Count(n, 0)
		attempting := r.pool().Watch(ctx, observe.Event{Kind: observe.Attempt, Attempts: n})
		attempt, err := r.attempt(ctx, n, o, stale, fn)
		if o.repeatsUncached(attempt, err) {
			// The cache is sqlock's own affair, so its failure costs the caller no attempt.
			o.uncached = true
			attempt, err = r.attempt(ctx, n, o, stale, fn)
		}
		switch attempting.EndIn(attempt, err); {
		case err == nil || !o.retries(err) || sameStaleVersion(previous, err):
			return attempt, err
		case n == o.maxAttempts:
			return nil, exhausted(n, err)
		}
		wait := r.config.backoff(n)
		if attempt != nil && len(attempt.StaleRows()) > 0 {
			if len(stale) == 0 && errors.Is(err, sqlock.ErrStale) {
				wait = 0 // The next attempt waits for the rows' locks instead.
			}
			stale = append(stale, attempt.StaleRows()...)
		}
		waiting := r.pool().Watch(ctx, observe.Event{Kind: observe.Backoff, Attempts: n})
		ctxErr := sleep(ctx, wait)
		if waiting.End(ctxErr); ctxErr != nil {
			return nil, fmt.Errorf("%w while waiting to retry: %w", ctxErr, err)
		}
		previous = err
	}
}

// Value is [Runner.Do] for a callback with a result. It returns the result of
// the attempt that committed, and the zero value with any error.
func Value[T any](ctx context.Context, runner *Runner, fn func(ctx context.Context, tx *Tx) (T, error), opts ...Option) (T, error) {
	var result, zero T
	err := runner.Do(ctx, func(ctx context.Context, tx *Tx) (err error) {
		result, err = fn(ctx, tx)
		return err
	}, opts...)
	if err != nil {
		return zero, err
	}
	return result, nil
}

func (o options) retries(err error) bool {
	matches := func(target error) bool { return errors.Is(err, target) }
	if matches(sqlock.ErrCommitUnknown) || o.callersVersion && errors.As(err, new(*sqlock.StaleError)) {
		return false
	}
	return matches(sqlock.ErrConflict) || matches(sqlock.ErrStale) || matches(txn.ErrDisconnected) || matches(txn.ErrDemoted) ||
		slices.ContainsFunc(o.alsoRetry, matches)
}

// repeatsUncached respects that with one attempt, the caller's callback must run only once.
func (o options) repeatsUncached(attempt *txn.Attempt, err error) bool {
	if !errors.Is(err, txn.ErrOutdated) || errors.Is(err, sqlock.ErrCommitUnknown) || o.uncached || attempt == nil {
		return false
	}
	return o.maxAttempts > 1 || attempt.Private && !attempt.CalledBack
}

func sameStaleVersion(previous, current error) bool {
	var a, b *sqlock.StaleError
	return errors.As(previous, &a) && errors.As(current, &b) &&
		a.Table == b.Table && a.Expected == b.Expected && reflect.DeepEqual(a.Key, b.Key)
}

func exhausted(attempts int, last error) error {
	if attempts == 1 {
		return fmt.Errorf("sqlock: gave up after 1 attempt: %w", last)
	}
	return fmt.Errorf("sqlock: gave up after %d attempts: %w", attempts, last)
}
