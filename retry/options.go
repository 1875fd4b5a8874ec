package retry

import (
	"database/sql"
	"fmt"
	"time"

	"github.com/sqlock/sqlock/internal/handle"
	"github.com/sqlock/sqlock/internal/runner"
)

// An Option changes one call of [Runner.Do] or [Value].
type Option struct {
	optionHandle
}

type optionHandle = handle.Handle[runner.Option]

func newOption(apply runner.Option) Option { return Option{handle.Wrap(&apply)} }

// Isolation sets the isolation level, which is otherwise the server's default.
// An inner Do fails if the transaction's level is lower.
func Isolation(level sql.IsolationLevel) Option {
	return newOption(func(o *runner.Options) error {
		switch level {
		case sql.LevelDefault, sql.LevelReadUncommitted, sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable:
			o.Isolation = level
			return nil
		}
		return fmt.Errorf("sqlock: Isolation is %v; it must be one of SQL's four levels", level)
	})
}

// ReadOnly makes the server refuse writes. An inner Do fails if the transaction
// is not read-only.
func ReadOnly() Option {
	return newOption(func(o *runner.Options) error {
		o.ReadOnly = true
		return nil
	})
}

// MaxAttempts overrides [Config.MaxAttempts]. With 1, nothing is retried.
func MaxAttempts(n int) Option {
	return newOption(func(o *runner.Options) error {
		if n < 1 {
			return fmt.Errorf("sqlock: MaxAttempts is %d; it must be at least 1", n)
		}
		o.MaxAttempts = n
		return nil
	})
}

// maxLockTimeout is a round number below PostgreSQL's limit of 2^31 ms.
const maxLockTimeout = 24 * 24 * time.Hour

// LockTimeout bounds each wait for a lock, which then gives [sqlock.ErrLocked].
// It is rounded up to milliseconds on PostgreSQL, and to whole seconds on MySQL
// and MariaDB. On an inner Do it lasts until that Do returns.
// On SQLite the default is 30 seconds. On Vitess the option is refused.
func LockTimeout(limit time.Duration) Option {
	return newOption(func(o *runner.Options) error {
		if limit <= 0 || limit > maxLockTimeout {
			return fmt.Errorf("sqlock: LockTimeout is %v; it must be above 0 and at most %v", limit, maxLockTimeout)
		}
		o.LockTimeout = limit
		return nil
	})
}

// On also retries errors that match one of errs, such as [sqlock.ErrLocked] or
// an error of your own. [sqlock.ErrCommitUnknown] and [sqlock.ErrLeaseLost] are never retried.
func On(errs ...error) Option {
	return newOption(func(o *runner.Options) error {
		o.AlsoRetry = append(o.AlsoRetry, errs...)
		return nil
	})
}
