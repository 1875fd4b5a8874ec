package store

import (
	"cmp"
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
	// row is as it is unless somebody else has changed it. changes is the attempt's count when that was so.
	row     record.Row
	changes int32
	// overtaken is set if somebody else's change has come between the read and one of the attempt's writes.
	overtaken bool
}

// lockedFirst stands in for the lastRead of a row that the attempt has held from its start, so that nobody else can change it.
type lockedFirst struct{}

func (t *Table) readOf(key []any) readOf { return readOf{t.Catalog, value.Identity(key)} }

// noteRead follows a read with no lock.
func (t *Table) noteRead(scope *txn.Scope, model any, row record.Row) error {
	if !t.TrustsVersion || scope.Attempt().Options().Private {
		return nil
	}
	key, err := t.ValuesIn(model, t.Key)
	if err != nil {
		return err
	}
	if _, held := scope.Memory().Recall(t.readOf(key)).(lockedFirst); !held {
		scope.Remember(t.readOf(key), lastRead{row: row, changes: scope.Changes()})
		scope.Remember(t.readOf(nil), true) // Some row of the table has been read.
	}
	return nil
}

// forgetReads follows a call that has locked rows and shown them to the caller.
func (t *Table) forgetReads(scope *txn.Scope, models []any) {
	if scope.Memory().IsEmpty() {
		return
	}
	keys, _ := t.KeysOf(models)
	for _, key := range keys {
		if t.lastRead(scope, key) != nil {
			scope.Remember(t.readOf(key), nil)
		}
	}
}

func (t *Table) lastRead(scope *txn.Scope, key []any) *lastRead {
	if !t.TrustsVersion || scope.Memory().IsEmpty() {
		return nil
	}
	if read, ok := scope.Memory().Recall(t.readOf(key)).(lastRead); ok {
		return &read
	}
	return nil
}

// respelled returns w with its key as the server has it, if the row may have been read under another spelling, as in another letter case.
func (t *Table) respelled(ctx context.Context, scope *txn.Scope, w Write) (_ Write, err error) {
	if scope.Memory().IsEmpty() || !w.Overwrites() || hasOneSpelling(t.Key, w.Key.Values) || scope.Memory().Recall(t.readOf(nil)) == nil {
		return w, nil
	}
	locked, err := t.LockAndCheck(ctx, scope, Write{Write: table.Write{Key: w.Key}, Held: w.Held})
	if err != nil {
		return w, err
	}
	_, values, err := t.Scan(locked)
	if err == nil {
		w.Held, w.Key.Values = &locked, table.Pick(values, t.Key)
	}
	return w, err
}

// storeAfterRead is store for a row that the attempt has read.
func (t *Table) storeAfterRead(ctx context.Context, scope *txn.Scope, w Write, read lastRead) (row record.Row, err error) {
	if !read.overtaken && !w.Overwrites() {
		// Most often the row is still as it was read, which the write can test by itself.
		unchanged, _ := t.VersionIs(read.row.Cells[t.Version.Index])
		hopeful, changes := w, scope.Changes()
		hopeful.Conditions = append([]table.Condition{unchanged}, w.Conditions...)
		if row, err = t.store(ctx, scope, hopeful); err == nil {
			t.noteOwnWrite(scope, w.Key.Values, read, row)
		}
		if !errors.Is(err, sqlock.ErrStale) || scope.Failed() {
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
	w.Held = &locked
	if row, err = t.store(ctx, scope, w); err == nil {
		t.noteOwnWrite(scope, w.Key.Values, read, row)
	}
	return row, err
}

// checkRead finds out whether a locked row has been overtaken since it was read, and refuses a write that would then overwrite it.
func (t *Table) checkRead(ctx context.Context, scope *txn.Scope, w table.Write, read lastRead, locked record.Row) (_ lastRead, err error) {
	if !read.overtaken {
		read.overtaken, err = t.isOvertaken(ctx, scope, w, read, locked)
	}
	if err == nil && read.overtaken && w.Overwrites() {
		err = stale(t, scope, w.Key, read.row.Cells, locked.Cells)
	}
	return read, err
}

// isOvertaken reports whether somebody else may have changed a locked row since it was read. A server shows at most who wrote a row
// last, so the attempt's own write can hide another's. If that could matter, the next attempt settles it by locking the row first.
func (t *Table) isOvertaken(ctx context.Context, scope *txn.Scope, w table.Write, read lastRead, locked record.Row) (bool, error) {
	before, beforeErr := t.Version.Int64Of(read.row.Cells[t.Version.Index])
	now, nowErr := t.Version.Int64Of(locked.Cells[t.Version.Index])
	replacesUnread := slices.ContainsFunc(w.Changes, func(ch table.Change) bool {
		return ch.Kind == table.Set && !value.SameCell(read.row.Cells[ch.Column.Index], locked.Cells[ch.Column.Index])
	})
	ownWrites := int64(scope.Changes() - read.changes)
	switch err := cmp.Or(beforeErr, nowErr); {
	case err != nil || now == before && !replacesUnread:
		return false, err
	case ownWrites == 0:
		return true, nil
	}
	writer, err := t.Engine.LastWriter(ctx, t, scope, w.Key, now)
	switch {
	case writer == Another && now >= before: // A version goes back if the caller rolls back to a savepoint of its own.
		return true, err
	case writer == Self && now-before <= ownWrites && !replacesUnread:
		return false, err
	}
	return scope.Attempt().CanRestart(), err
}

func (t *Table) noteOwnWrite(scope *txn.Scope, key []any, read lastRead, written record.Row) {
	if !read.overtaken {
		read.row, read.changes = written, scope.Changes()
	}
	scope.Remember(t.readOf(key), read)
}
