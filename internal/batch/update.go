package batch

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/value"
)

// An update is a group of rows of one table in which the same columns have changed.
type update struct {
	store.BulkUpdate
	rows []*lockedRow
	// tested is set if one statement stores the rows, and shows that they had the old values that the batch knew, and now have those that it sent.
	tested *store.Statement
}

// groupByChange groups rows by table and by the columns that changed. It leaves out rows with nothing to store.
func groupByChange(rows []*lockedRow) (updates []update) {
	var changed []*table.Column
	for _, row := range rows {
		changed = changed[:0]
		for i, c := range row.table.Columns {
			if !value.SameCell(row.stored.Cells[i], row.latest.Cells[i]) {
				changed = append(changed, c)
			}
		}
		if len(changed) == 0 && len(row.table.OnWrite) == 0 {
			continue
		}
		i := slices.IndexFunc(updates, func(u update) bool { return u.rows[0].table == row.table && slices.Equal(u.Columns, changed) })
		if i < 0 {
			i, updates = len(updates), append(updates, update{BulkUpdate: store.BulkUpdate{Table: row.table.shaped, Columns: slices.Clone(changed)}})
		}
		u := &updates[i]
		u.rows, u.Rows = append(u.rows, row), append(u.Rows, store.ChangedRow{Key: row.key, Old: row.stored, New: row.latest})
	}
	return updates
}

func (u update) checkCount(reply backend.Reply) error {
	if len(reply.Rows) == 0 || !value.SameCell(reply.Rows[0].Cells[0], int64(len(u.rows))) {
		return errApart
	}
	return nil
}

func (b *batch) needsReadingBack(u update) bool {
	// A Modify returns what the server sets by itself, too.
	if slices.ContainsFunc(u.Table.Columns, (*table.Column).SetByServer) && slices.ContainsFunc(b.members, func(m *member) bool { return m.job.write != nil }) {
		return true
	}
	mayHaveTriggers := func(p *Table) bool { return !p.Catalog.DeclaresNoTriggers }
	return u.tested == nil && (mayHaveTriggers(u.rows[0].table.Table) || slices.ContainsFunc(b.inserted, mayHaveTriggers))
}

// confirm checks that the server has the rows as the calls were shown them. It also
// gives the calls the values that the server has set by itself.
func (b *batch) confirm(ctx context.Context, updates []update, members []*member) error {
	for _, row := range b.changed {
		row.stored, row.isChanged = row.latest, false
	}
	b.changed = nil
	completed := map[*lockedRow]bool{}
	for _, u := range updates {
		if !b.needsReadingBack(u) {
			continue
		}
		var matches []*store.Match
		err := b.promptly(func() (err error) {
			matches, err = u.Table.LockFree(ctx, b.scope, u.Keys())
			return err
		})
		if err != nil {
			return err
		}
		for i, row := range u.rows {
			if matches[i] == nil {
				return errApart
			}
			now := matches[i].Row.First(len(u.Table.Columns))
			for j, c := range u.Table.Columns {
				// pgx gives a zero with no decimals, whatever its scale.
				if value.SameCell(row.latest.Cells[j], now.Cells[j]) || c.Type == value.Decimal && value.IsZeroNumber(row.latest.Cells[j]) && value.IsZeroNumber(now.Cells[j]) {
					continue
				}
				if !c.SetByServer() {
					return errApart // A migration is newer than the catalog's answer.
				}
				completed[row] = true
			}
			row.stored, row.latest = now, now
		}
	}
	return b.complete(members, completed)
}

// complete gives each Modify of these rows its result again, with what the server has set.
func (b *batch) complete(members []*member, rows map[*lockedRow]bool) error {
	for _, m := range members {
		if m.job.write == nil || !rows[m.rows[0]] {
			continue
		}
		result := m.draft.rows[0].cells.Clone() // A callback that was left behind may still be reading it.
		for i, c := range m.rows[0].table.Columns {
			if c.SetByServer() {
				result.Cells[i] = m.rows[0].stored.Cells[i]
			}
		}
		m.draft.rows[0].cells = result
		if err := b.deliver(m); err != nil {
			return err
		}
	}
	return nil
}
