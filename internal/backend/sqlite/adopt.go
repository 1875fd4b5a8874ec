package sqlite

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
)

// Adopt wraps a transaction that the caller began. That may have no lock yet, and no foreign keys.
func (p *Pool) Adopt(theirs backend.Tx) backend.Tx { return &adopted{Tx: theirs} }

type adopted struct {
	backend.Tx
	triedLock, checkedForeignKeys bool
	// noLock is why the wait for the lock has ended without it. Nothing waits again.
	noLock error
}

// Send takes the write lock before the first statement, since a Lock looks like any other read.
func (a *adopted) Send(ctx context.Context, flight ...backend.Statement) (replies []backend.Reply, err error) {
	if !a.triedLock {
		a.triedLock, a.noLock = true, a.lock(ctx)
	}
	if a.noLock != nil {
		return nil, a.noLock
	}
	if !flight[0].Changes {
		return a.Tx.Send(ctx, flight...)
	}
	if err := a.requireForeignKeys(ctx); err != nil {
		return nil, err
	}
	// RAISE(FAIL) keeps what its statement has done so far, and the caller may go on to commit.
	if err := a.exec("SAVEPOINT sqlock_write"); err != nil {
		return nil, err
	}
	if replies, err = a.Tx.Send(ctx, flight...); err != nil {
		_ = a.exec("ROLLBACK TO sqlock_write; RELEASE sqlock_write") // If the transaction has ended, HasRolledBack says so.
		return nil, err
	}
	return replies, a.exec("RELEASE sqlock_write")
}

func (a *adopted) exec(text string) error {
	_, err := a.Tx.Send(context.Background(), backend.Statement{Text: text})
	return err
}

// HasRolledBack implements backend.SelfEnding.
func (a *adopted) HasRolledBack() bool { return hasEnded(a.Tx) }

// lock waits for the write lock. If the transaction has already read, waiting cannot help, and SQLite shows that by refusing at once.
func (a *adopted) lock(ctx context.Context) error {
	const patience = 50 * time.Millisecond
	own, err := askPragma(ctx, a.Tx, busyTimeout)
	if err == nil {
		err = a.exec(fmt.Sprint("PRAGMA busy_timeout = ", patience.Milliseconds()))
	}
	if err != nil {
		return err
	}
	var conflict error
	err = newWait(ctx, backend.LockTimeoutIn(ctx)).whileBusy(heldElsewhere, func() error {
		began := time.Now()
		// This needs the lock and no table. At most it gives a free page back to the system.
		err := a.exec("PRAGMA incremental_vacuum(1)")
		switch {
		case engine.IsBusy(err) && time.Since(began) < patience/2:
			conflict = fmt.Errorf("%w: the transaction given to Join has read, and another has written; begin it with _txlock=immediate", sqlock.ErrConflict)
			return nil
		case engine.Has(err, engine.RefusesWrites): // It only reads.
			return nil
		}
		return err
	})
	return errors.Join(err, conflict, a.exec(fmt.Sprint("PRAGMA busy_timeout = ", own)))
}

// requireForeignKeys refuses a write that SQLite would not check. The pragma cannot be set inside a transaction.
func (a *adopted) requireForeignKeys(ctx context.Context) error {
	if a.checkedForeignKeys {
		return nil
	}
	const query = `SELECT NOT foreign_keys AND EXISTS (SELECT 1 FROM sqlite_schema AS t, pragma_foreign_key_list(t.name) WHERE t.type = 'table')
		FROM pragma_foreign_keys`
	unchecked, err := engine.Ask(ctx, backend.Querier{Sender: a.Tx}, query)
	if unchecked {
		return errors.New("sqlock: the transaction given to Join does not check foreign keys; use Do, " +
			"or add _pragma=foreign_keys(1) to the DSN, which for mattn/go-sqlite3 is _foreign_keys=on")
	}
	a.checkedForeignKeys = err == nil
	return err
}
