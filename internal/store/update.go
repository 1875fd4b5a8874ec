package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// A Write is a write with what its caller already knows of the row.
type Write struct {
	table.Write
	// Held is the row as it is, if the transaction has locked and read it.
	Held *record.Row
	// Foreseen is the row that the write will leave, if that is certain and it need not be read back.
	Foreseen *record.Row
}

var errUnread = errors.New("sqlock: a panic interrupted the reading of a written row")

// Update applies w, and gives keep the row as it then is.
func (t *Table) Update(ctx context.Context, scope *txn.Scope, w Write, keep func(record.Row) error) error {
	row, err := t.Store(ctx, scope, w)
	if err != nil {
		return err
	}
	// If keep fails or panics, the caller has no result, so the write must not commit.
	err = errUnread
	defer func() {
		if err != nil {
			scope.Fail(err)
		}
	}()
	err = keep(row)
	return err
}

// Store applies w, and returns the row as it then is.
func (t *Table) Store(ctx context.Context, scope *txn.Scope, w Write) (row record.Row, err error) {
	if w, err = t.prepare(ctx, scope, w); err != nil {
		return row, err
	}
	if w.Write = t.Complete(w.Write); t.OnlyChecks(w.Write) {
		row, err = t.LockAndCheck(ctx, scope, w)
	} else {
		row, err = t.update(ctx, scope, w)
	}
	if err == nil {
		t.keepLockOrder(scope, w.Key.Values)
	}
	return row, err
}

// prepare returns w with the table's own key.
//
// It also lets a moved version give ErrStale where the server would end the caller's transaction instead.
// The write that follows still has the server's check, for a writer that has left the version alone.
func (t *Table) prepare(ctx context.Context, scope *txn.Scope, w Write) (_ Write, err error) {
	if w.Key.By != nil {
		w.Held = new(record.Row)
		w.Key, *w.Held, err = t.Locate(ctx, scope, w.Key, engine.Lock{NoKey: true})
	}
	if err == nil && t.Server.ChecksSnapshot && !scope.Attempt().Options().Private && w.ChecksVersion() {
		_, err = t.LockAndCheck(ctx, scope, w)
	}
	return w, err
}

// An UPDATE that counts no row may still have fired triggers. So it cannot simply be sent again, and its count
// cannot be taken as a refusal. Unless the table is known to have no triggers, the row is locked and checked first.
func (t *Table) update(ctx context.Context, scope *txn.Scope, w Write) (row record.Row, _ error) {
	known, err := t.Triggers(ctx, scope)
	if err != nil {
		return row, err
	}
	if t.Engine.UpdatesUnchecked(w, known) {
		row, counted, err := t.Engine.Update(ctx, t, scope, w)
		if counted && err == nil && w.KeptVersion(row) {
			err = t.Skipped(scope)
		}
		if counted || err != nil {
			return row, err
		}
	}
	before, err := t.LockAndCheck(ctx, scope, w)
	if err != nil {
		return row, err
	}
	w.Write = w.AfterCheck()
	row, counted, err := t.Engine.Update(ctx, t, scope, w)
	if err == nil && !counted {
		// A trigger that skipped the UPDATE may have changed the row in some other way.
		row, err = t.ReadBack(ctx, scope, w.Key)
	}
	if err == nil && !w.TookEffect(t.Engine.Evidence(known, before, row, counted), before, row) {
		err = t.Skipped(scope)
	}
	return row, err
}

// UpdateStatement returns the plain UPDATE for a complete write.
func (t *Table) UpdateStatement(w table.Write) *Statement {
	return t.Statement("UPDATE ", t.Quoted).Set(w.Changes).Where(w)
}

// Set appends the SET of an UPDATE. on_write goes first, because MySQL shows each assignment the results of those before it.
func (s *Statement) Set(changes []table.Change) *Statement {
	s.Write(" SET ").Join(", ", s.table.OnWrite)
	for i := range changes {
		if i > 0 || len(s.table.OnWrite) > 0 {
			s.Write(", ")
		}
		s.Write(s.table.Q(changes[i].Column), " = ").Add(s.table.newValue(&changes[i]))
	}
	return s
}

func (t *Table) newValue(ch *table.Change) Expr {
	switch c := ch.Column; {
	case c == t.Version:
		return Text(t.orZero(c) + " + 1")
	case ch.Kind == table.Add && ch.Delta.IsDecimal:
		return t.exactly(ch.Delta.Number()).Following(t.orZero(c) + " + ")
	case ch.Kind == table.Add:
		return Param(t.Syntax.Delta, ch.Delta.Whole).Following(t.orZero(c) + " + ")
	case ch.Kind == table.SetNow:
		return Param(t.Syntax.FromNow, ch.Value)
	case ch.Kind == table.SetDefault:
		return Text("DEFAULT")
	case ch.Kind == table.MarkDeleted && c.Type == value.Bool:
		return Text("TRUE")
	case ch.Kind == table.MarkDeleted:
		return Text("CURRENT_TIMESTAMP(6)")
	}
	if text, isText := ch.Value.(string); isText && ch.Column.Habits().ZeroTime == text {
		return Param(t.SQL(ch.Column).KeepZeroTime, ch.Value)
	}
	return Param(t.SQL(ch.Column).Stored, ch.Value)
}

// LockAndCheck locks the row and returns it, or the error of the first condition that fails.
// A plain read would not do: under InnoDB's REPEATABLE READ it shows the old version, even of a row that is gone.
func (t *Table) LockAndCheck(ctx context.Context, scope *txn.Scope, w Write) (record.Row, error) {
	if w.Held != nil && len(w.Conditions) == 0 {
		return *w.Held, nil
	}
	query := t.Statement("SELECT ", t.List)
	query.PastSnapshot = w.ChecksVersion()
	for i := range w.Conditions {
		query.Write(", ").Add(t.holds(&w.Conditions[i]))
	}
	all, err := t.only(ctx, scope, w.Key, query.fromRow(w.Key, t.WriteLock()))
	if err != nil {
		return all, err
	}
	return t.checked(scope, w.Write, all)
}

// checked returns the row, or the error of the first of w's conditions that failed. all has
// the row's columns, followed by the answer to each condition.
func (t *Table) checked(scope *txn.Scope, w table.Write, all record.Row) (record.Row, error) {
	n := len(t.Columns)
	row := all.First(n)
	for i, c := range w.Conditions {
		var holds sql.NullBool
		if err := all.ScanCell(n+i, &holds); err != nil {
			return record.Row{}, err
		}
		if holds.Bool {
			continue
		}
		if c.Refusal.Reason == table.Stale {
			t.noteStale(scope, w.Key.Values)
		}
		return record.Row{}, t.Refuse(c.Refusal, w.Key, row)
	}
	return row, nil
}
