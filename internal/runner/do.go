package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/ledger"
	"github.com/sqlock/sqlock/internal/session"
	"github.com/sqlock/sqlock/internal/snapshot"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/watch"
	"github.com/sqlock/sqlock/observe"
)

// Do runs fn in a transaction, and retries until an attempt commits or none can. If ctx
// already carries a transaction, Do runs fn in a savepoint instead.
func (r *Runner) Do(ctx context.Context, o Options, fn txn.Func) error {
	if o.Key != "" {
		if err := ledger.AllowKeys(r.pool); err != nil {
			return err
		}
	}
	if outer := r.pool.ScopeIn(ctx); outer != nil {
		return txn.BlameLease(ctx, runInner(ctx, outer, o, fn))
	}
	o.MaxAttempts = cmp.Or(o.MaxAttempts, r.limits.maxAttempts)
	observer := r.pool.Observer()
	ctx = observer.Enter(ctx)
	clock := observer.Start(ctx, observe.Event{Kind: observe.Transaction})
	defer clock.Close()
	d := do{Runner: r, Options: o}
	err := txn.BlameLease(ctx, d.repeat(ctx, clock, fn))
	clock.End(err)
	if err == nil && d.last != nil {
		d.last.RunHooks()
	}
	return err
}

// A do is one outermost Do, with what its attempts hand on to each other.
type do struct {
	*Runner
	Options
	// last is the latest attempt that began.
	last  *txn.Attempt
	stale []txn.StaleRow
	// restart is from the last of the attempts that had a read from an old snapshot, and restarts counts those.
	restart  snapshot.Restart
	restarts int
	// uncached is set once a cached statement has failed the call.
	uncached bool
}

// repeat makes attempts until one commits, or none can.
func (d *do) repeat(ctx context.Context, clock *watch.Clock, fn txn.Func) error {
	var previous error
	for n := 1; ; n++ {
		clock.Count(n, 0)
		attempting := d.pool.Observer().Start(ctx, observe.Event{Kind: observe.Attempt, Attempts: n})
		attempt, err := d.attempt(ctx, n, fn)
		if d.repeatsUncached(attempt, err) {
			// The cache is sqlock's own affair, so its failure costs the caller no attempt.
			d.uncached = true
			attempt, err = d.attempt(ctx, n, fn)
		}
		attempting.EndIn(attempt.Contention(), err)
		switch {
		case err == nil || !d.Retries(err) || sameStaleVersion(previous, err):
			return err
		case n == d.MaxAttempts:
			return exhausted(n, err)
		}
		if ctxErr := d.waitAfter(ctx, n, attempt, err); ctxErr != nil {
			return fmt.Errorf("%w while waiting to retry: %w", ctxErr, err)
		}
		previous = err
	}
}

// waitAfter waits out the backoff after the nth attempt, and remembers its stale rows.
// attempt is nil if it did not begin. waitAfter fails only if ctx ends.
func (d *do) waitAfter(ctx context.Context, n int, attempt *txn.Attempt, failure error) error {
	wait := d.limits.backoff(n)
	if restart := new(snapshot.Restart); errors.As(failure, &restart) {
		d.restart, d.restarts, wait = *restart, d.restarts+1, 0 // The next attempt waits for the locks instead.
	} else if errors.Is(failure, sqlock.ErrConflict) {
		d.restart = d.restart.AfterConflict()
	}
	if attempt != nil && len(attempt.StaleRows()) > 0 {
		if len(d.stale) == 0 && errors.Is(failure, sqlock.ErrStale) {
			wait = 0 // The next attempt waits for the rows' locks instead.
		}
		d.stale = append(d.stale, attempt.StaleRows()...)
	}
	waiting := d.pool.Observer().Start(ctx, observe.Event{Kind: observe.Backoff, Attempts: n})
	err := Sleep(ctx, wait)
	waiting.End(err)
	return err
}

// Retries reports whether another attempt follows one that ends with err.
func (o *Options) Retries(err error) bool {
	matches := func(target error) bool { return errors.Is(err, target) }
	if matches(sqlock.ErrCommitUnknown) || matches(sqlock.ErrLeaseLost) || o.CallersVersion && errors.As(err, new(*sqlock.StaleError)) {
		return false
	}
	return matches(sqlock.ErrConflict) || matches(sqlock.ErrStale) || matches(session.ErrDisconnected) || matches(session.ErrDemoted) ||
		slices.ContainsFunc(o.AlsoRetry, matches)
}

// repeatsUncached reports whether an attempt that a cached statement failed is to be repeated without the cache.
// With MaxAttempts of 1 the caller's code must run only once, so the attempt is not repeated if that code has run.
func (d *do) repeatsUncached(attempt *txn.Attempt, err error) bool {
	if !errors.Is(err, backend.ErrOutdated) || errors.Is(err, sqlock.ErrCommitUnknown) || d.uncached || attempt == nil {
		return false
	}
	return d.MaxAttempts > 1 || !attempt.RanCallersCode()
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
