package store

import (
	"context"
	"errors"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// A value that a transaction stores with To may come from a row that it has read with Get. So on a
// table with a version, that write is checked against the read. The transaction's own changes never count.

// A readOf names a row in the attempt's memory.
type readOf struct {
	table *catalog.Table
	id    string
}

// A lastRead is what the attempt knows of a row that it has read with no lock.
type lastRead struct {
	// version is the one that the row has unless somebody else has changed it. changes is the attempt's count when that was so.
	version int64
	changes int32
	// overtaken is set if somebody else's change has come between the read and one of the attempt's writes.
	overtaken bool
}

// NoteRead follows a Get in the caller's transaction.
func (t *Table) NoteRead(scope *txn.Scope, model any) error {
	if !t.TrustsVersion || scope.Attempt().Options().Private {
		return nil
	}
	values, err := t.ValuesIn(model, append(slices.Clip(t.Key), t.Version))
	if err != nil {
		return err
	}
	version, err := t.Version.Int64Of(values[len(t.Key)])
	scope.Remember(readOf{t.Catalog, value.Identity(values[:len(t.Key)])}, lastRead{version: version, changes: scope.Changes()})
	return err
}

// forgetReads follows a call that has locked rows and shown them to the caller.
func (t *Table) forgetReads(scope *txn.Scope, models []any) {
	if !scope.Memory().IsEmpty() {
		keys, _ := t.KeysOf(models)
		for _, key := range keys {
			scope.Remember(readOf{t.Catalog, value.Identity(key)}, nil)
		}
	}
}

func (t *Table) lastRead(scope *txn.Scope, key []any) *lastRead {
	if !t.TrustsVersion || scope.Memory().IsEmpty() {
		return nil
	}
	if read, ok := scope.Memory().Recall(readOf{t.Catalog, value.Identity(key)}).(lastRead); ok {
		return &read
	}
	return nil
}

// storeAfterRead is store for a row that the attempt has read.
func (t *Table) storeAfterRead(ctx context.Context, scope *txn.Scope, w Write, read lastRead) (row record.Row, err error) {
	if !read.overtaken {
		// Most often the row is still as it was read, which the write can test by itself.
		unchanged, _ := t.VersionIs(read.version)
		hopeful, changes := w, scope.Changes()
		hopeful.Conditions = append([]table.Condition{unchanged}, w.Conditions...)
		if row, err = t.store(ctx, scope, hopeful); err == nil {
			return row, t.noteOwnWrite(scope, w.Key.Values, read, row)
		} else if !errors.Is(err, sqlock.ErrStale) || scope.Failed() {
			return row, err
		}
		read.changes += scope.Changes() - changes // That write has changed nothing.
	}
	locked, err := t.LockAndCheck(ctx, scope, Write{Write: table.Write{Key: w.Key}, Held: w.Held})
	if err != nil {
		return row, err
	}
	if read, err = t.checkRead(ctx, scope, w.Write, read, locked); err != nil {
		return row, err
	}
	if row, err = t.store(ctx, scope, w); err == nil {
		err = t.noteOwnWrite(scope, w.Key.Values, read, row)
	}
	return row, err
}

// checkRead finds out whether a locked row has been overtaken since it was read, and refuses a write that would then overwrite it.
func (t *Table) checkRead(ctx context.Context, scope *txn.Scope, w table.Write, read lastRead, locked record.Row) (lastRead, error) {
	current, err := t.Version.Int64Of(locked.Cells[t.Version.Index])
	if err == nil && current != read.version && !read.overtaken {
		// A version goes back if the caller rolls back to a savepoint of its own.
		own := scope.Changes() != read.changes
		if own && current > read.version {
			own, err = t.Engine.Wrote(ctx, t, scope, w.Key, current)
		}
		read.overtaken = !own
	}
	if err == nil && read.overtaken && w.Overwrites() {
		t.noteStale(scope, w.Key.Values)
		err = t.StaleError(w.Key, read.version, current)
	}
	return read, err
}

func (t *Table) noteOwnWrite(scope *txn.Scope, key []any, read lastRead, written record.Row) (err error) {
	if !read.overtaken {
		read.changes = scope.Changes()
		read.version, err = t.Version.Int64Of(written.Cells[t.Version.Index])
	}
	scope.Remember(readOf{t.Catalog, value.Identity(key)}, read)
	return err
}
