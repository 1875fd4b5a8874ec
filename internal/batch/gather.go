package batch

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/ledger"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/value"
	"github.com/sqlock/sqlock/observe"
)

const (
	// maxBatchKeys bounds how many keys the calls of one batch may name.
	maxBatchKeys = 4096
	// maxBatchBytes is the size, of the rows that it has read and written, at which a batch takes no more calls.
	maxBatchBytes = 4 << 20
)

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
	return b.readClocks(ctx)
}

func (b *batch) hasRoomFor(j *job) bool {
	return b.named+len(j.rows) <= maxBatchKeys && b.bytes < maxBatchBytes/2
}

func (b *batch) hasRowsOf(j *job) bool {
	return !slices.ContainsFunc(j.rows, func(row namedRow) bool { return b.rows[rowID{row.table, row.id}] == nil })
}

// take moves the next call from the queue into the batch. It returns nil if there is none, or if admit does not accept it.
func (b *batch) take(admit func(*job) bool) *member {
	call := b.queue.Next(func(j any) bool { return admit(j.(*job)) })
	if call == nil {
		return nil
	}
	m := &member{call: call, job: call.Job.(*job), number: len(b.members), account: account{way: observe.Merged}}
	for _, row := range m.job.rows {
		if b.rows[rowID{row.table, row.id}] == nil {
			b.bytes += row.table.queues.Rows.Usual(row.table.MayBeLarge)
		}
	}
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
	if err := b.promptly(0, func() error { return ledger.WriteAll(ctx, b.scope, b.shares) }); err != nil {
		return err
	}
	for _, m := range b.members {
		if m.share != nil && m.share.Refusal != nil {
			m.fate, m.err = served, m.share.Refusal
		}
	}
	return nil
}

// isToBeShown reports whether the call still has to be shown its rows. It is false once
// the call's fate is decided, or if an earlier call of the batch holds its key.
func (m *member) isToBeShown() bool { return m.fate == waiting && (m.share == nil || m.share.Holds) }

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
		return b.disband("its row could not be locked", err)
	}
	table, err := b.table(ctx, row.table)
	if err == nil {
		b.keep(table, row, matches[0])
	}
	return err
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
		if err := b.lockFree(ctx, rows); err != nil {
			return err
		}
	}
	return nil
}

// lockFree takes rows of one table. A lock passes over a held row as it does a missing one, so it then looks for those that it lacks.
func (b *batch) lockFree(ctx context.Context, rows []namedRow) error {
	table, err := b.table(ctx, rows[0].table)
	if err != nil {
		return err
	}
	return b.promptly(0, func() error {
		locked, err := table.shaped.LockFree(ctx, b.scope, keysOf(rows))
		var lacked []namedRow
		for i, m := range locked {
			if m != nil {
				b.keep(table, rows[i], m)
			} else {
				lacked = append(lacked, rows[i])
			}
		}
		if len(lacked) == 0 {
			return err
		}
		held, err := table.FindAll(ctx, b.scope, keysOf(lacked))
		for i, m := range held {
			if m == nil {
				b.keep(table, lacked[i], nil)
			}
		}
		return err
	})
}

// keep adds a row under one spelling of its key. m is nil if the row is missing.
func (b *batch) keep(table *lockedTable, named namedRow, m *store.Match) {
	spelling := rowID{table.Table, named.id}
	if m == nil {
		b.rows[spelling] = &lockedRow{table: table, key: named.key.Values, missing: true}
		b.hasMissing = true
		return
	}
	own := rowID{table.Table, m.ID}
	if b.rows[own] == nil {
		cells := m.Row.First(len(table.Columns))
		b.rows[own] = &lockedRow{table: table, key: m.Key, stored: cells, latest: cells}
		table.queues.Rows.Note(value.SizeOfAll(cells.Cells))
	}
	b.rows[spelling] = b.rows[own]
}

// placeMembers moves each call that names a row which the batch could not lock to that row's lane. If a call lacks several
// rows, it goes to the row that the most calls lack.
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
				most, m.fate, m.err, m.account = calls, sentAway, rowIsHeld{&m.job.rows[i]}, account{}
			}
		}
	}
}
