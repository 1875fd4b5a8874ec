package pessimistic

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/handle"
	"github.com/sqlock/sqlock/internal/txn"
)

// A Tx is a *retry.Tx, or a type that embeds one, such as a generated package's Tx.
type Tx interface {
	handle.Holder[txn.Scope]
}

var errTaken = fmt.Errorf("%w: the named lock is taken", sqlock.ErrLocked)

// LockName holds a name until the transaction ends, for a rule that no single row
// stands for. Names are exact, and belong to one database. With [NoWait], a name
// that is taken gives [sqlock.ErrLocked] and leaves the transaction usable.
//
// Whoever gets the lock reads what the last holder committed, or else gets an
// error. On PostgreSQL it is refused above READ COMMITTED. On MySQL and MariaDB
// it gives [sqlock.ErrConflict], which the runner retries, if the transaction's
// snapshot is too old; there it needs the table that Runner.Install creates.
func LockName(ctx context.Context, tx Tx, name string, opts ...Option) error {
	return lock(ctx, handle.Unwrap(tx), nameKey(name), opts)
}

// LockAdvisory is [LockName] for a key that other code already gives to
// PostgreSQL's pg_advisory_xact_lock. It is an error on other servers.
func LockAdvisory(ctx context.Context, tx Tx, key int64, opts ...Option) error {
	scope := handle.Unwrap(tx)
	if e := scope.Pool().Engine(); !e.AdvisoryLocks {
		return fmt.Errorf("sqlock: LockAdvisory is for PostgreSQL; on %s use LockName", e.Name)
	}
	return lock(ctx, scope, key, opts)
}

// nameKey hashes a name to the key of its lock. The hash must never change, because two
// releases that run side by side have to exclude each other.
func nameKey(name string) int64 {
	sum := sha256.Sum256([]byte(name))
	return int64(binary.BigEndian.Uint64(sum[:]))
}

func lock(ctx context.Context, scope *txn.Scope, key int64, opts []Option) error {
	if slices.ContainsFunc(opts, func(option Option) bool { return option != NoWait }) {
		return errors.New("sqlock: the only option for a named lock is NoWait")
	}
	if scope.Attempt().Options().ReadOnly {
		return errors.New("sqlock: a named lock needs a transaction that can write, not one from retry.ReadOnly or replica.Set.Read")
	}
	if err := scope.Pool().Engine().RequireRecognized("a named lock"); err != nil {
		return err
	}
	if scope.Pool().Engine().OneWriter { // The transaction has the only lock that there is, or takes it with its first statement.
		_, err := scope.Exec(ctx, scope.Pool().Engine().Sessions.Nothing)
		return err
	}
	take := takeSlot
	if scope.Pool().Engine().AdvisoryLocks {
		take = takeAdvisory
	}
	return scope.Watched(ctx, "", "LockName", func(ctx context.Context, scope *txn.Scope) error {
		return take(ctx, scope, key, len(opts) == 0)
	})
}
