package batch

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/value"
)

// confirm follows the statements of a run. It checks that the server has these rows as the calls were shown them.
func (b *batch) confirm(ctx context.Context, r *run, readBack []*lockedRow, accepted []*member) error {
	for _, row := range b.changed {
		row.stored, row.isChanged = row.latest, false
	}
	b.changed = nil
	retimed := map[*lockedRow]bool{}
	for len(readBack) > 0 {
		t := readBack[0].table
		var rows, others []*lockedRow
		var keys [][]any
		for _, row := range readBack {
			if row.table == t {
				rows, keys = append(rows, row), append(keys, row.key)
			} else {
				others = append(others, row)
			}
		}
		var matches []*store.Match
		err := b.promptly(0, func() (err error) {
			matches, err = t.shaped.LockFree(ctx, b.scope, keys)
			return err
		})
		if err != nil {
			return err
		}
		for i, row := range rows {
			if matches[i] == nil || !t.shaped.IsAsForeseen(row.latest, matches[i].Row) {
				return b.surprised(r)
			}
			now := matches[i].Row.First(len(t.Columns))
			retimed[row] = t.rules.HasRunningClock() && !slices.EqualFunc(row.latest.Cells, now.Cells, value.SameCell)
			row.stored, row.latest, row.turns = now, now, b.turns
		}
		readBack = others
	}
	return b.retime(accepted, retimed)
}

// surprised ends a batch whose run the server has not confirmed. If that was sent in turn, its calls next run stepwise.
func (b *batch) surprised(r *run) error {
	if r.inTurn == "" {
		return b.outdated()
	}
	for _, m := range r.shown {
		for _, row := range m.rows {
			row.table.surprise.Learn(r.inTurn)
		}
		for _, insert := range m.draft.inserts {
			insert.table.surprise.Learn(r.inTurn)
		}
	}
	return errRegroup
}

// retime gives each Modify of these rows its result again, with the time that the server has stored. If a call
// cannot take that, its write must not commit.
func (b *batch) retime(accepted []*member, rows map[*lockedRow]bool) error {
	for _, m := range accepted {
		if m.job.write == nil || !rows[m.rows[0]] {
			continue
		}
		result := m.draft.rows[0].cells.Clone() // A callback that was left behind may still be reading it.
		for i, shape := range m.rows[0].table.rules.Shapes {
			if shape.Clock.Runs {
				result.Cells[i] = m.rows[0].stored.Cells[i]
			}
		}
		var err error
		if !b.queue.Run(m.call, 0, func() { err = m.job.write.Keep(result) }) || err != nil {
			m.sendAway("its row could not be scanned")
			return errRegroup
		}
	}
	return nil
}
