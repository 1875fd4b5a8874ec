package repo

import (
	"errors"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// wants notes the row that the call is about to write or lock.
func (u *use) wants(key table.Key) {
	if key.IsComplete() {
		u.listed.Leave()
		u.only[0] = key
		u.listed.Join(u.waiters, u.partition, u.only[:])
	}
}

// wantsAll is wants for several rows.
func (u *use) wantsAll(keys []table.Key) {
	if len(keys) == 1 {
		u.wants(keys[0])
		return
	}
	u.listed.Leave()
	u.listed.Join(u.waiters, u.partition, keys)
}

// namingRow adds the table and the key to an ErrLocked.
func (u *use) namingRow(err error) error {
	if u.foreign || !errors.Is(err, sqlock.ErrLocked) || errors.Is(err, txn.ErrNotRun) {
		return err
	}
	return &lockedError{err, sqlock.LockedError{Table: u.rows.Name, Key: u.only[0].Typed()}}
}

// A lockedError has the message of its cause, which has the server's code.
type lockedError struct {
	cause   error
	details sqlock.LockedError
}

func (e *lockedError) Error() string   { return e.cause.Error() }
func (e *lockedError) Unwrap() []error { return []error{&e.details, e.cause} }
