// Package pessimistic has the locking patterns: take the lock first, and hold it
// until the transaction ends.
//
// On SQLite, a transaction has the one write lock from its start, so none of these locks waits or meets a holder.
package pessimistic

// An Option changes how a lock is taken. With no options, the lock is exclusive and the call waits
// for it. A repository's Lock and LockMany accept every option. A named lock accepts only NoWait.
type Option int

const (
	// NoWait gives sqlock.ErrLocked at once if another transaction holds the lock.
	NoWait Option = iota + 1

	// SkipLocked treats a row that another transaction holds as if it were not there.
	SkipLocked

	// Shared keeps writers out, and admits other shared lockers.
	Shared

	// NoKey is an exclusive lock that lets others insert rows that refer to this
	// one. Only PostgreSQL has it; elsewhere it is the ordinary exclusive lock.
	NoKey
)
