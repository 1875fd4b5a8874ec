package batch

import (
	"context"
	"errors"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/ledger"
)

// errShowAgain means that a call has left the batch after later calls saw its changes.
// Nothing that these calls did has been stored, so they have to be shown their rows again.
var errShowAgain = errors.New("sqlock: the calls have to be shown their rows again")

// apply runs the calls in order, each on the rows as the calls before it have left them, and stores the result.
//
// Any number of calls whose results can be foreseen take only a few statements. If the result
// of a Modify or an Add cannot be foreseen, the call gets an UPDATE of its own, in its place
// in the order. The server then refuses and rounds just as it would for that call alone.
func (b *batch) apply(ctx context.Context) error {
	waiting := slices.DeleteFunc(slices.Clone(b.members), func(m *member) bool { return !m.isToBeShown() })
	// bindAtOnce is set once calls have had to be shown again, so that no withdrawal can cause that another time.
	bindAtOnce := false
	for {
		var shown []*member
		var err error
		if shown, waiting, err = b.showSome(ctx, waiting, bindAtOnce); err != nil {
			return err
		}
		var own *member
		if last := len(shown) - 1; last >= 0 && shown[last].needsOwnWrite() {
			own = shown[last]
		}
		switch err := b.store(ctx, shown, own == nil); {
		case errors.Is(err, errShowAgain):
			waiting, bindAtOnce = append(b.undo(shown), waiting...), true
		case err != nil || own == nil:
			return err
		default:
			if err := b.writeOwn(ctx, own); err != nil {
				return err
			}
		}
	}
}

func (m *member) needsOwnWrite() bool {
	return m.fate == pending && m.draft != nil && m.draft.own != nil
}

// showSome shows calls their rows until none is left, or one needs an UPDATE of its own. After the waiting
// calls, it takes calls from the queue that have no idempotency key and name only rows that the batch holds.
func (b *batch) showSome(ctx context.Context, waiting []*member, bindAtOnce bool) (shown, rest []*member, _ error) {
	needsNothing := func(j *job) bool { return !j.options.HasKey() && b.hasRowsOf(j) }
	for {
		var m *member
		switch {
		case len(shown) > 0 && b.queue.IsOverdue():
			b.closed = true
			return shown, nil, nil
		case len(waiting) > 0:
			m, waiting = waiting[0], waiting[1:]
		case !b.closed:
			m = b.take(needsNothing)
		}
		if m == nil {
			return shown, nil, nil
		}
		if err := b.show(ctx, m, bindAtOnce); err != nil {
			return nil, nil, err
		}
		if shown = append(shown, m); m.needsOwnWrite() {
			return shown, waiting, nil
		}
	}
}

// show runs one call in memory. If it is accepted, later calls see what it did.
func (b *batch) show(ctx context.Context, m *member, bindAtOnce bool) error {
	d := b.draftFor(m)
	m.fate, m.draft = alone, nil
	hasTriggers := slices.ContainsFunc(d.rows, func(row draftRow) bool { return row.table.hasTriggers })
	if hasTriggers || !b.queue.Run(m.call, d.run) {
		return nil
	}
	m.draft = d
	switch {
	case d.alone:
		b.closed = b.closed || m.job.write != nil // Those behind it on its row wait, to keep their order.
		return nil
	case d.refusal != nil:
		m.fate, m.err = refused, sqlock.Classify(d.refusal)
		return nil
	case d.own != nil:
		m.fate = pending
		return nil
	}
	if allowed, err := b.allowsInserts(ctx, d); !allowed || bindAtOnce && !b.queue.Bind(m.call) {
		return err
	}
	m.fate = accepted
	for i, row := range d.rows {
		if locked := m.rows[i]; row.written {
			if !locked.isChanged {
				b.changed = append(b.changed, locked)
			}
			locked.latest, locked.isChanged = row.cells, true
		}
	}
	return nil
}

func (b *batch) draftFor(m *member) *draft {
	d := &draft{job: m.job, rows: make([]draftRow, len(m.job.rows))}
	m.rows = make([]*lockedRow, 0, len(d.rows))
	for i, named := range m.job.rows {
		row := b.rows[rowID{named.table, named.id}]
		m.rows = append(m.rows, row)
		d.rows[i] = draftRow{table: row.table, same: slices.Index(m.rows, row), cells: row.latest}
	}
	return d
}

// undo forgets what has not been stored, and returns the calls that are to be shown their rows again.
func (b *batch) undo(shown []*member) (again []*member) {
	for _, row := range b.changed {
		row.latest, row.isChanged = row.stored, false
	}
	b.changed = nil
	for _, m := range shown {
		if m.fate != alone {
			m.fate, m.err, m.draft = pending, nil, nil
			again = append(again, m)
		}
	}
	return again
}

// store gives the server what the accepted calls have done. last is set if no call comes after them.
func (b *batch) store(ctx context.Context, shown []*member, last bool) error {
	members := slices.DeleteFunc(slices.Clone(shown), func(m *member) bool { return m.fate != accepted })
	if !b.bind(members) {
		return errShowAgain
	}
	if last && !slices.ContainsFunc(b.members, func(m *member) bool { return m.fate == accepted || m.fate == refused }) {
		return errRegroup // There is nothing to commit.
	}
	// An INSERT may change a row after all, by a trigger that is newer than the catalog's answer. An UPDATE
	// must not hide that, so it either tests the row's old values, or goes first and is read back.
	f, updates := &flight{batch: b}, groupByChange(b.changed)
	for i := range updates {
		if updates[i].tested = updates[i].Table.Engine.TestedUpdate(updates[i].BulkUpdate); updates[i].tested != nil {
			continue
		}
		for _, statement := range updates[i].Untested() {
			f.add(statement, nil)
		}
	}
	if err := b.insert(ctx, f, members); err != nil {
		return err
	}
	for _, u := range updates {
		if u.tested != nil {
			f.add(u.tested.ForRows(1), u.checkCount)
		}
	}
	if last {
		b.closeKeys(f)
	}
	if err := f.send(ctx); err != nil {
		return err
	}
	return b.confirm(ctx, updates, members)
}

// bind keeps the members from withdrawing. It reports false if any of them had withdrawn already.
func (b *batch) bind(members []*member) bool {
	all := true
	for _, m := range members {
		if !b.queue.Bind(m.call) {
			m.fate, all = alone, false
		}
	}
	return all
}

func (b *batch) closeKeys(f *flight) {
	for _, m := range b.members {
		if m.share != nil && m.fate == accepted {
			m.share.Commits, m.share.Receipt = true, m.draft.receipt
		}
	}
	for _, statement := range ledger.Closing(b.lane.table.Server, b.shares) {
		f.add(statement, nil)
	}
}

// writeOwn sends the UPDATE that a call would send alone.
func (b *batch) writeOwn(ctx context.Context, m *member) error {
	m.fate = alone
	if !b.queue.Bind(m.call) {
		return nil
	}
	row, w := m.rows[0], *m.draft.own
	w.Held = &row.stored
	stop := b.queue.AbandonIfSlow()
	stored, err := row.table.Store(ctx, b.scope, w)
	stop()
	switch {
	case err != nil && b.scope.Failed():
		return errors.Join(errRegroup, err)
	case err != nil:
		m.fate, m.err = refused, err
		return nil
	}
	m.fate, row.stored, row.latest = accepted, stored, stored
	m.draft.rows[0].cells = stored
	return b.deliver(m)
}

// deliver gives a OneWrite its resulting row once more, before COMMIT. If the call
// cannot take the row, its write must not commit.
func (b *batch) deliver(m *member) error {
	var err error
	if cells := m.draft.rows[0].cells; !b.queue.Run(m.call, func() { err = m.job.write.Keep(cells) }) || err != nil {
		m.fate = alone
		return errRegroup
	}
	return nil
}
