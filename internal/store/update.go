package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/sqlock/sqlock/internal/catalog"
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
	// Shown is a row that was read with no lock. The write is made only if the row is still the same, in every column.
	Shown *Shown
	// Whole is set if the changes come from a whole model, which may have lost a part of what the row holds.
	Whole bool
	// Foreseen is the row that the write will leave, if that is certain and it need not be read back.
	Foreseen *record.Row
}

// Shown is a row as it was read.
type Shown struct {
	Row record.Row
	// StampSQL, unless it is empty, had the value Stamp.
	StampSQL, Stamp string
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
	if w, err = t.prepare(ctx, scope, w); err == nil {
		w, err = t.respelled(ctx, scope, w)
	}
	if err != nil {
		return row, err
	}
	if read := t.lastRead(scope, w.Key.Values); read != nil {
		row, err = t.storeAfterRead(ctx, scope, w, *read)
	} else {
		row, err = t.store(ctx, scope, w)
	}
	if err == nil {
		t.keepLockOrder(scope, w.Key.Values)
	}
	return row, err
}

func (t *Table) store(ctx context.Context, scope *txn.Scope, w Write) (row record.Row, err error) {
	if w.Whole && slices.ContainsFunc(w.Changes, table.Change.MayLose) {
		if row, err = t.LockAndCheck(ctx, scope, w); err != nil {
			return row, err
		}
		if w.Changes, err = t.Preserving(row, w.Changes); err != nil {
			return row, err
		}
		w.Held = &row
	}
	if w.Write = t.Complete(w.Write); t.OnlyChecks(w.Write) {
		return t.LockAndCheck(ctx, scope, w)
	}
	return t.update(ctx, scope, w)
}

// prepare returns w with the table's own key.
func (t *Table) prepare(ctx context.Context, scope *txn.Scope, w Write) (_ Write, err error) {
	if w.Key.By != nil {
		w.Held = new(record.Row)
		w.Key, *w.Held, err = t.Locate(ctx, scope, w.Key, engine.Lock{NoKey: true})
	}
	return w, err
}

// checksFirst reports whether a moved version has to be looked for before the write, because the server would end the
// caller's transaction for it. The write that follows still has the server's check, for a writer that has left the version alone.
func (t *Table) checksFirst(scope *txn.Scope, w Write) bool {
	return t.Server.ChecksSnapshot && !scope.Attempt().Options().Private && w.ChecksVersion()
}

// An UPDATE that counts no row may still have fired triggers. So it cannot simply be sent again, and its count
// cannot be taken as a refusal. Unless the table is known to have no triggers, the row is locked and checked first.
func (t *Table) update(ctx context.Context, scope *txn.Scope, w Write) (row record.Row, _ error) {
	known, err := t.Triggers(ctx, scope)
	if err != nil {
		return row, err
	}
	if guards, ok := t.Engine.Unchecked(t, w, known); ok && !t.checksFirst(scope, w) {
		row, counted, err := t.Engine.Update(ctx, t, scope, w, &known, guards)
		if counted && err == nil && (w.KeptVersion(row) || w.Shown != nil && !t.tookEffect(w.Write, known, w.Shown.Row, row, true)) {
			err = t.Skipped(scope)
		}
		if err != nil {
			return row, err
		}
		if counted {
			return t.SettledRow(ctx, scope, known, w.Key, row)
		}
		if !t.Catalog.DeclaresNoTriggers {
			known = known.Doubted()
		}
	}
	before, err := t.LockAndCheck(ctx, scope, w)
	if err != nil {
		return row, err
	}
	w.Write = w.AfterCheck()
	row, counted, err := t.Engine.Update(ctx, t, scope, w, &known, nil)
	if err == nil && !counted {
		// A trigger that skipped the UPDATE may have changed the row in some other way.
		row, err = t.ReadBack(ctx, scope, w.Key)
	}
	switch {
	case err != nil:
		return row, err
	case !t.tookEffect(w.Write, known, before, row, counted):
		return row, t.Skipped(scope)
	}
	return t.SettledRow(ctx, scope, known, w.Key, row)
}

// SettledRow is Settled for the row of an UPDATE.
func (t *Table) SettledRow(ctx context.Context, scope *txn.Scope, known catalog.Triggers, key table.Key, row record.Row) (record.Row, error) {
	if !known.MayRewrite {
		return row, nil
	}
	settled, found, err := t.Statement("SELECT ", t.List, " FROM ", t.Quoted, " WHERE ").Join(" AND ", t.Have(t.Key, key.Values)).Only(ctx, scope)
	if found || err != nil {
		return settled, FailIfApplied(scope, err)
	}
	return row, nil
}

func (t *Table) tookEffect(w table.Write, known catalog.Triggers, before, after record.Row, counted bool) bool {
	return w.TookEffect(t.Engine.Evidence(t, known, before, after, counted), before, after)
}

// UpdateStatement returns the plain UPDATE for a complete write.
func (t *Table) UpdateStatement(w table.Write, guards ...Expr) *Statement {
	return t.Statement(t.UpdateVerb(), t.Quoted).Set(w.Changes).Where(w, guards...)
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
		return Text("1").RightOf(t.orZero(c), " + ")
	case ch.Kind == table.Add && ch.Delta.IsDecimal:
		return t.exactly(ch.Delta.Number()).RightOf(t.orZero(c), " + ").Within(t.SQL(c).Computed)
	case ch.Kind == table.Add:
		return Param(t.Syntax.Delta, ch.Delta.Whole).RightOf(t.orZero(c), " + ")
	case ch.Kind == table.SetNow && t.Syntax.ClockIsOurs:
		return Param(t.SQL(c).Stored, ourTime(c, ch.Value.(int64)))
	case ch.Kind == table.SetNow:
		return Param(t.SQL(c).FromNow, ch.Value)
	case ch.Kind == table.SetDefault:
		return Text(t.SQL(c).Default)
	case ch.Kind == table.MarkDeleted && c.Type == value.Bool:
		return Text("TRUE")
	case ch.Kind == table.MarkDeleted && t.Syntax.ClockIsOurs:
		return Param(t.SQL(c).Stored, ourTime(c, 0))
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
	all, err := t.locked(ctx, scope, w.Key, query.fromRow(w.Key, t.WriteLock()))
	if err != nil {
		return all, err
	}
	// The other conditions were worked out from the row that was shown.
	if row := all.First(len(t.Columns)); w.Shown != nil && !slices.EqualFunc(w.Shown.Row.Cells, row.Cells, value.SameCell) {
		return record.Row{}, stale(t, scope, w.Key, w.Shown.Row.Cells, row.Cells)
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
