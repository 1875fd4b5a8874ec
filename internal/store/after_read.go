package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	// unexplained has the columns that have changed since the read, perhaps by the attempt's own SQL or a trigger. A server shows at most
	// who wrote a row last, so that may hide another's change. The version is among them if it has risen by more than the attempt can account for.
	unexplained []*table.Column
}

// lockedFirst stands in for the lastRead of a row that the attempt has held from its start, so that nobody else can change it.
type lockedFirst struct{}

func (t *Table) readOf(key []any) readOf { return readOf{t.Catalog, value.Identity(key)} }

// noteRead follows a read with no lock.
func (t *Table) noteRead(scope *txn.Scope, model any, row record.Row) error {
	if !t.TrustsVersion || scope.Attempt().Options().Private || t.Server.OneWriter {
		return nil
	}
	key, err := t.ValuesIn(model, t.Key)
	if err != nil {
		return err
	}
	if _, held := scope.Memory().Recall(t.readOf(key)).(lockedFirst); !held {
		root := scope.Attempt().Root() // The caller keeps what it has read, even if a savepoint rolls back.
		root.Remember(t.readOf(key), lastRead{row: row, changes: scope.Changes()})
		root.Remember(t.readOf(nil), true) // Some row of the table has been read.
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
		t.forgetRead(scope, key)
	}
}

func (t *Table) forgetRead(scope *txn.Scope, key []any) {
	if t.lastRead(scope, key) != nil {
		scope.Remember(t.readOf(key), nil)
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
	if scope.Memory().IsEmpty() || !w.Overwrites() || hasOneSpelling(t.Key, w.Key.Values) ||
		scope.Memory().Recall(t.readOf(nil)) == nil || t.mayRefuseLocks(scope) {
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

// mayRefuseLocks reports whether the table may be a view that takes an UPDATE, but cannot be locked.
func (t *Table) mayRefuseLocks(scope *txn.Scope) bool {
	live := t.Live(scope)
	return live.HidesLocks && !live.Stamped
}

// storeAfterRead is store for a row that the attempt has read.
func (t *Table) storeAfterRead(ctx context.Context, scope *txn.Scope, w Write, read lastRead) (row record.Row, err error) {
	if w.ChecksVersion() || !read.overtaken && (!w.Overwrites() || t.mayRefuseLocks(scope)) {
		// Most often the row is still as it was read, which the write can test by itself.
		hopeful, changes := w, scope.Changes()
		if !w.ChecksVersion() {
			unchanged, _ := t.VersionIs(read.row.Cells[t.Version.Index])
			hopeful.Conditions = append([]table.Condition{unchanged}, w.Conditions...)
		}
		if row, err = t.store(ctx, scope, hopeful); err == nil {
			t.noteOwnWrite(scope, w.Write, read, row)
		}
		if w.ChecksVersion() || !errors.Is(err, sqlock.ErrStale) || scope.Failed() {
			return row, err
		}
		read.changes += scope.Changes() - changes // That write has changed nothing.
	}
	locked, err := t.LockAndCheck(ctx, scope, Write{Write: table.Write{Key: w.Key}, Held: w.Held})
	if err == nil {
		err = t.checkRead(ctx, scope, w.Write, &read, locked)
	}
	if err != nil {
		return row, err
	}
	w.Held = &locked
	if row, err = t.store(ctx, scope, w); err == nil {
		t.noteOwnWrite(scope, w.Write, read, row)
	}
	return row, err
}

// checkRead brings a read up to date with its locked row, and refuses a write that would overwrite another's change.
func (t *Table) checkRead(ctx context.Context, scope *txn.Scope, w table.Write, read *lastRead, locked record.Row) error {
	if !read.overtaken {
		if err := t.explain(ctx, scope, w, read, locked); err != nil {
			return err
		}
	}
	switch {
	case !w.Overwrites():
	case read.overtaken:
		return stale(t, scope, w.Key, read.row.Cells, locked.Cells)
	case slices.ContainsFunc(read.unexplained, w.Replaces):
		return t.doubt(scope, w.Key)
	case slices.Contains(read.unexplained, t.Version) && scope.Attempt().HasOthers(): // The write itself would undo no change.
		return t.doubt(scope, w.Key)
	}
	return nil
}

// explain finds out, as far as the server shows it, who has changed a locked row since it was read.
func (t *Table) explain(ctx context.Context, scope *txn.Scope, w table.Write, read *lastRead, locked record.Row) error {
	before, beforeErr := t.Version.Int64Of(read.row.Cells[t.Version.Index])
	now, nowErr := t.Version.Int64Of(locked.Cells[t.Version.Index])
	changed, ownWrites, writer := t.ChangedColumns(read.row, locked), int64(scope.Changes()-read.changes), Another
	matters := now != before || slices.ContainsFunc(changed, w.Replaces)
	err := cmp.Or(beforeErr, nowErr)
	if err == nil && matters && ownWrites > 0 {
		writer, err = t.Engine.LastWriter(ctx, t, scope, w.Key, now)
	}
	// A version also goes back if the caller rolls back to a savepoint.
	if read.overtaken = matters && writer == Another && (now >= before || scope.Changes() == 0); read.overtaken {
		return err
	}
	if now != before && (writer != Self || now-before > ownWrites) {
		changed = append(changed, t.Version)
	}
	read.row, read.unexplained = locked, slices.Concat(read.unexplained, changed)
	return err
}

// doubt has the attempt fail just before COMMIT, so that the next one can lock all the rows in doubt before it reads them.
// A transaction that has only one attempt gets the error at once.
func (t *Table) doubt(scope *txn.Scope, key table.Key) error {
	err := fmt.Errorf("%w: %s: a row has changed between Get and To, perhaps not only by this transaction; read it with Lock", sqlock.ErrStale, t.Name)
	if !scope.Attempt().HasOthers() {
		return err
	}
	t.noteStale(scope, key.Values)
	scope.Attempt().RunLast(t.readOf(nil), func(context.Context, *txn.Scope) error { return err })
	return nil
}

// CheckGone comes before a Put inserts a row, which the attempt may have read before it was deleted.
func (t *Table) CheckGone(scope *txn.Scope, w table.Write) error {
	switch read := t.lastRead(scope, w.Key.Values); {
	case read == nil || w.Key.By != nil || !w.Overwrites():
	case read.changes == scope.Changes():
		return fmt.Errorf("%w: %s: the row has been deleted since it was read", sqlock.ErrStale, t.Name)
	default:
		return t.doubt(scope, w.Key)
	}
	return nil
}

func (t *Table) noteOwnWrite(scope *txn.Scope, w table.Write, read lastRead, written record.Row) {
	if !read.overtaken {
		unasked := slices.DeleteFunc(t.ChangedColumns(read.row, written), func(c *table.Column) bool { return w.Explains(c, read.row, written) })
		read.row, read.changes, read.unexplained = written, scope.Changes(), slices.Concat(read.unexplained, unasked)
	}
	scope.Remember(t.readOf(w.Key.Values), read)
}
