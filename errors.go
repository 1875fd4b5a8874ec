package sqlock

import (
	"database/sql"
	"errors"
	"fmt"
)

// Test for these with [errors.Is]. The driver's own error, where there is one,
// stays reachable with [errors.As].
var (
	// ErrStale means that the row's version moved since it was read.
	// The runner retries it. Repositories return a [*StaleError].
	ErrStale = errors.New("sqlock: the row changed since it was read")

	// ErrConflict means that the transaction lost to another one: a deadlock, a
	// serialization failure or a failed certification. The runner retries it.
	ErrConflict = errors.New("sqlock: conflict with another transaction")

	// ErrLocked means that NOWAIT was refused or a lock wait timed out.
	// The runner retries it only with retry.On. From a repository, the details are in a [*LockedError].
	ErrLocked = errors.New("sqlock: locked by another transaction")

	// ErrExists means that a unique key is taken. The runner retries it only
	// with retry.On. The details are in an [*ExistsError].
	ErrExists = errors.New("sqlock: a unique key is taken")

	// ErrCondition means that a condition or a counter's bound refused the
	// write. The runner retries it only with retry.On. The details are in a
	// [*ConditionError].
	ErrCondition = errors.New("sqlock: a condition refused the write")

	// ErrCheck means that a CHECK constraint refused the write. The details are in a [*CheckError].
	ErrCheck = errors.New("sqlock: a CHECK constraint refused the write")

	// ErrForeignKey means that a row refers to one that is missing, or that a
	// row is still referred to. The details are in a [*ForeignKeyError].
	ErrForeignKey = errors.New("sqlock: a foreign key refused the write")

	// ErrUnavailable means that no primary server could be reached, and that nothing
	// was applied. The runner retries it, and returns it when the attempts have run out.
	ErrUnavailable = errors.New("sqlock: no primary server could be reached")

	// ErrNotFound means that there is no such row. It also matches [sql.ErrNoRows].
	ErrNotFound error = notFoundError{}

	// ErrOverflow means that a number would leave its column's range.
	ErrOverflow = errors.New("sqlock: out of the column's range")

	// ErrAlreadyApplied means that this idempotency key has committed before.
	// The details are in an [*AlreadyAppliedError].
	ErrAlreadyApplied = errors.New("sqlock: this idempotency key has been applied already")

	// ErrKeyReused means that this idempotency key has committed before, for a request with
	// another body or in another partition. It does not match [ErrAlreadyApplied], and nothing was applied.
	ErrKeyReused = errors.New("sqlock: this idempotency key was used for another request")

	// ErrLeaseLost means that a lease in the context has ended, or has another holder. A
	// write that returns this error applied nothing. See package lease.
	ErrLeaseLost = errors.New("sqlock: the lease was lost")

	// ErrCommitUnknown means that the write was sent and its outcome could not
	// be learned: it was applied once or not at all. It is never retried.
	// The details are in a [*CommitUnknownError].
	ErrCommitUnknown = errors.New("sqlock: the outcome of the commit is unknown")
)

type notFoundError struct{}

func (notFoundError) Error() string { return "sqlock: no such row" }
func (notFoundError) Unwrap() error { return sql.ErrNoRows }

// StaleError is [ErrStale] with the row that moved.
type StaleError struct {
	Table string
	// Key is the key as the repository takes it. The message leaves it out,
	// since messages end up in logs.
	Key any
	// Expected is the version that the caller sent, and Current is the version that the row has. NULL counts
	// as 0. They are equal if the row changed and its version did not, or if the table has no version column.
	Expected, Current int64
}

func (e *StaleError) Error() string {
	if e.Current == e.Expected {
		return fmt.Sprintf("sqlock: %s: the row changed since it was read; read it again", e.Table)
	}
	return fmt.Sprintf("sqlock: %s: the row is at version %d, not %d; read it again", e.Table, e.Current, e.Expected)
}

// Unwrap returns [ErrStale].
func (e *StaleError) Unwrap() error { return ErrStale }

// LockedError is [ErrLocked] with what a repository's call was to write or lock. The lock that it
// waited for may be one that the write needed besides, such as that of a row it refers to.
type LockedError struct {
	Table string
	// Key is the key as the repository takes it. It is nil unless the call took one key. The message leaves it out.
	Key any
}

func (e *LockedError) Error() string {
	return fmt.Sprintf("sqlock: %s: locked by another transaction", e.Table)
}

// Unwrap returns [ErrLocked].
func (e *LockedError) Unwrap() error { return ErrLocked }

// ConditionError is [ErrCondition] with the column that refused the write.
type ConditionError struct {
	Table string
	// Key is the key as the repository takes it. The message leaves it out.
	Key    any
	Column string
	// Current is what the column held when the write was refused, with the type of the model's
	// field. It is nil for a row that was to be inserted. The message leaves it out.
	Current any
}

func (e *ConditionError) Error() string {
	return fmt.Sprintf("sqlock: %s: a condition or bound on %s refused the write", e.Table, e.Column)
}

// Unwrap returns [ErrCondition].
func (e *ConditionError) Unwrap() error { return ErrCondition }

// AlreadyAppliedError is [ErrAlreadyApplied] with what the first call left.
type AlreadyAppliedError struct {
	Key string
	// Receipt is what that call gave to SetReceipt, if anything.
	Receipt []byte
}

func (e *AlreadyAppliedError) Error() string { return ErrAlreadyApplied.Error() }

// Unwrap returns [ErrAlreadyApplied].
func (e *AlreadyAppliedError) Unwrap() error { return ErrAlreadyApplied }

// CommitUnknownError is [ErrCommitUnknown] with what went wrong.
//
// With [errors.Is] it matches nothing else. In particular it does not match Cause, because
// callers retry context errors and driver.ErrBadConn. There is one exception: if a hand-written
// write is cancelled outside a transaction, its error also matches the context's error.
type CommitUnknownError struct {
	Cause error
}

func (e *CommitUnknownError) Error() string {
	return fmt.Sprintf("%v; check whether it was applied before you repeat it: %v", ErrCommitUnknown, e.Cause)
}

// Unwrap returns [ErrCommitUnknown].
func (e *CommitUnknownError) Unwrap() error { return ErrCommitUnknown }

// As lets [errors.As] reach the driver's error in Cause.
func (e *CommitUnknownError) As(target any) bool { return errors.As(e.Cause, target) }
