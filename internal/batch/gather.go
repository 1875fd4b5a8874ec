package batch

import (
	"context"
	"errors"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/ledger"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
)

// maxBatchKeys bounds how many keys the calls of one batch may name.
const maxBatchKeys = 4096

// gather takes calls from the queue, and then their idempotency keys and their rows.
//
// The keys come before any row, as in a call's own transaction. Calls with no key are
// taken as late as possible, so that they can still withdraw and more calls can arrive.
func (b *batch) gather(ctx context.Context) error {
	if b.queue.IsWaiting(func(j any) bool { return j.(*job).options.HasKey() }) {
		b.takeAll(b.hasRoomFor)
		if err := b.takeKeys(ctx); err != nil {
			return err
		}
	}
	b.rows = make(map[rowID]*lockedRow, b.named)
	if b.lane.row != nil {
		if err := b.lockOwnRow(ctx); err != nil {
			return err
		}
	}
	if !b.closed && b.queue.IsWaiting(func(j any) bool { return !b.hasRowsOf(j.(*job)) }) {
		b.takeAll(func(j *job) bool { return !j.options.HasKey() && b.hasRoomFor(j) })
	}
	if err := b.lockFreeRows(ctx); err != nil {
		return err
	}
	b.placeMembers()
	return nil
}

func (b *batch) hasRoomFor(j *job) bool { return b.named+len(j.rows) <= maxBatchKeys }

func (b *batch) hasRowsOf(j *job) bool {
	return !slices.ContainsFunc(j.rows, func(row namedRow) bool { return b.rows[rowID{row.table, row.id}] == nil })
}

// take moves the next call from the queue into the batch. It returns nil if there is none, or if admit does not accept it.
func (b *batch) take(admit func(*job) bool) *member {
	call := b.queue.Next(func(j any) bool { return admit(j.(*job)) })
	if call == nil {
		return nil
	}
	m := &member{call: call, job: call.Job.(*job)}
	b.members, b.named = append(b.members, m), b.named+len(m.job.rows)
	return m
}

func (b *batch) takeAll(admit func(*job) bool) {
	for m := b.take(admit); m != nil; {
		m = b.take(admit)
	}
}

func (b *batch) takeKeys(ctx context.Context) error {
	for _, m := range b.members {
		if o := m.job.options; o.HasKey() {
			m.share = &ledger.Share{Token: ledger.NewToken(ctx, b.scope.Pool(), o.Key, o.Request)}
			b.shares = append(b.shares, m.share)
		}
	}
	if len(b.shares) == 0 {
		return nil
	}
	if err := b.promptly(func() error { return ledger.WriteAll(ctx, b.scope, b.shares) }); err != nil {
		return err
	}
	for _, m := range b.members {
		if m.share != nil && m.share.Refusal != nil {
			m.fate, m.err = refused, m.share.Refusal
		}
	}
	return nil
}

// isToBeShown reports whether the call still has to be shown its rows. It is false once
// the call's fate is decided, or if an earlier call of the batch holds its key.
func (m *member) isToBeShown() bool { return m.fate == pending && (m.share == nil || m.share.Holds) }

// lockOwnRow waits for the row of the batch's lane.
func (b *batch) lockOwnRow(ctx context.Context) error {
	if len(b.members) > 0 && !slices.ContainsFunc(b.members, (*member).isToBeShown) {
		b.closed = true
		return nil // A repeated request gets its answer whoever holds the row.
	}
	row := *b.lane.row
	var matches []*store.Match
	err := b.queue.AwaitRow(func() (err error) {
		matches, err = row.table.LockInOrder(ctx, b.scope, [][]any{row.key.Values})
		return err
	})
	if err != nil {
		return errors.Join(errApart, err) // No call is to blame, so halving the batch would not help.
	}
	if matches[0] == nil {
		return errApart // Nothing keeps it missing for the calls that come later.
	}
	table, err := b.table(ctx, row.table)
	if err != nil {
		return err
	}
	if table.hasTriggers {
		return errApart
	}
	b.keep(table, row.id, matches[0])
	return nil
}

// lockFreeRows locks the rest of the members' rows, as far as nobody holds them.
func (b *batch) lockFreeRows(ctx context.Context) error {
	wanted, seen := make([]namedRow, 0, b.named), make(map[rowID]bool, b.named)
	for _, m := range b.members {
		for _, row := range m.job.rows {
			if id := (rowID{row.table, row.id}); m.isToBeShown() && b.rows[id] == nil && !seen[id] {
				seen[id], wanted = true, append(wanted, row)
			}
		}
	}
	slices.SortStableFunc(wanted, compareTables)
	for _, rows := range byTable(wanted) {
		p := rows[0].table
		table, err := b.table(ctx, p)
		if err != nil {
			return err
		}
		var matches []*store.Match
		err = b.promptly(func() (err error) {
			matches, err = table.shaped.LockFree(ctx, b.scope, keysOf(rows))
			return err
		})
		if err != nil {
			return err
		}
		for i, m := range matches {
			if m != nil {
				b.keep(table, rows[i].id, m)
			}
		}
	}
	return nil
}

// keep adds a row that has been locked under one spelling of its key.
func (b *batch) keep(table *lockedTable, spelling string, m *store.Match) {
	own := rowID{table.Table, m.ID}
	if b.rows[own] == nil {
		cells := m.Row.First(len(table.Columns))
		b.rows[own] = &lockedRow{table: table, key: m.Key, stored: cells, latest: cells}
	}
	b.rows[rowID{table.Table, spelling}] = b.rows[own]
}

// placeMembers moves each call that names a row which the batch could not lock to that row's lane. If a call lacks several
// rows, it goes to the row that the most calls lack. Only a row's own lane can tell a held row from a missing one.
func (b *batch) placeMembers() {
	lacked := map[rowID]int{}
	for _, m := range b.members {
		for _, row := range m.job.rows {
			if id := (rowID{row.table, row.id}); m.isToBeShown() && b.rows[id] == nil {
				lacked[id]++
			}
		}
	}
	if len(lacked) == 0 {
		return
	}
	for _, m := range b.members {
		if !m.isToBeShown() {
			continue
		}
		most := 0
		for i, row := range m.job.rows {
			if calls := lacked[rowID{row.table, row.id}]; calls > most {
				most, m.fate, m.err = calls, moved, rowIsHeld{&m.job.rows[i]}
			}
		}
	}
}

// table returns p with what the catalog says about it. It asks the catalog unless the last answer is recent enough.
func (b *batch) table(ctx context.Context, p *Table) (*lockedTable, error) {
	if known := b.tables[p]; known != nil {
		return known, nil
	}
	t, lacksTriggers := &lockedTable{Table: p}, false
	err := b.promptly(func() error {
		if err := b.confirmTable(ctx, p); err != nil {
			return err
		}
		triggers, err := p.Triggers(ctx, b.scope)
		if err != nil {
			return err
		}
		t.hasTriggers, lacksTriggers = triggers.RuleOutSharing() || p.MayRepeatKeys(b.scope), triggers.Absent
		t.shaped, err = p.Shaped(ctx, b.scope)
		return err
	})
	if err != nil {
		return nil, sqlock.Classify(err)
	}
	t.mayInsert = lacksTriggers && !t.hasColumn(func(c table.Shape) bool { return c.DefaultMayWrite })
	t.refersToItself = t.hasColumn(func(c table.Shape) bool { return c.SeesLaterRows })
	t.mayMerge = lacksTriggers && !slices.ContainsFunc(p.Columns, func(c *table.Column) bool {
		shape := t.shaped.Shapes[c.Index]
		return c.SetByServer() && (shape.Keyed || shape.Checked || shape.Bounds != nil)
	})
	b.tables[p] = t
	return t, nil
}

// confirmTable leaves a table that has been revised, or is refused, to each call's own transaction.
func (b *batch) confirmTable(ctx context.Context, p *Table) error {
	for other := range b.tables {
		if other.Catalog == p.Catalog { // The batch would take one row for two.
			return errApart
		}
	}
	if err := p.Confirm(ctx, b.scope, store.Need{}); err != nil {
		return errors.Join(errApart, err)
	}
	return nil
}

func (t *lockedTable) hasColumn(test func(table.Shape) bool) bool {
	return slices.ContainsFunc(t.shaped.Shapes, test)
}
