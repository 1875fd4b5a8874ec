package retry

import (
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/sqlock/sqlock/internal/handle"
	"github.com/sqlock/sqlock/internal/txn"
)

// An Option changes one call of [Runner.Do] or [Value].
type Option struct {
	apply func(*options) error
	hints
}

type hints = handle.Handle[txn.Hints]

type options struct {
	begin       txn.Options
	maxAttempts int
	lockTimeout time.Duration
	alsoRetry   []error
	key         string
	route       txn.Route
	// callersVersion stops a StaleError from being retried.
	callersVersion bool
	// uncached is set once a cached statement has failed the call.
	uncached bool
}

func (r *Runner) options(list []Option) (options, error) {
	o := options{maxAttempts: r.config.MaxAttempts}
	for _, option := range list {
		if hints := handle.Unwrap[txn.Hints](option); hints != nil && option.apply == nil {
			o.route, o.callersVersion = hints.Route, hints.CallersVersion
		}
		if option.apply == nil {
			continue
		}
		if err := option.apply(&o); err != nil {
			return o, err
		}
	}
	if o.key != "" && o.begin.ReadOnly {
		return o, errors.New("sqlock: an IdempotencyKey has to be written, so it cannot go with ReadOnly")
	}
	return o, nil
}

// Isolation sets the isolation level, which is otherwise the server's default.
// An inner Do fails if the transaction's level is lower.
func Isolation(level sql.IsolationLevel) Option {
	return Option{apply: func(o *options) error {
		switch level {
		case sql.LevelDefault, sql.LevelReadUncommitted, sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable:
			o.begin.Isolation = level
			return nil
		}
		return fmt.Errorf("sqlock: Isolation is %v; it must be one of SQL's four levels", level)
	}}
}

// ReadOnly makes the server refuse writes. An inner Do fails if the transaction
// is not read-only.
func ReadOnly() Option {
	return Option{apply: func(o *options) error {
		o.begin.ReadOnly = true
		return nil
	}}
}

// MaxAttempts overrides [Config.MaxAttempts]. With 1, nothing is retried.
func MaxAttempts(n int) Option {
	return Option{apply: func(o *options) error {
		if n < 1 {
			return fmt.Errorf("sqlock: MaxAttempts is %d; it must be at least 1", n)
		}
		o.maxAttempts = n
		return nil
	}}
}

// maxLockTimeout is a round number below PostgreSQL's limit of 2^31 ms.
const maxLockTimeout = 24 * 24 * time.Hour

// LockTimeout bounds each wait for a lock, which then gives [sqlock.ErrLocked].
// It is rounded up to milliseconds on PostgreSQL, and to whole seconds on MySQL
// and MariaDB. On an inner Do it lasts until that Do returns.
func LockTimeout(limit time.Duration) Option {
	return Option{hints: handle.Wrap(&txn.Hints{LockTimeout: limit}), apply: func(o *options) error {
		if limit <= 0 || limit > maxLockTimeout {
			return fmt.Errorf("sqlock: LockTimeout is %v; it must be above 0 and at most %v", limit, maxLockTimeout)
		}
		o.lockTimeout = limit
		return nil
	}}
}

// On also retries errors that match one of errs, such as [sqlock.ErrLocked] or
// an error of your own. [sqlock.ErrCommitUnknown] is never retried.
func On(errs ...error) Option {
	return Option{apply: func(o *options) error {
		o.alsoRetry = append(o.alsoRetry, errs...)
		return nil
	}}
}
