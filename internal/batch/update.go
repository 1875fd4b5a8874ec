package batch

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/value"
)

// merge stores a run with a few statements, of which it may leave the last in the flight. It returns the rows to read back.
func (b *batch) merge(ctx context.Context, f *flight, _ *run, accepted []*member) (readBack []*lockedRow, _ error) {
	// An INSERT may change a row after all, by a trigger that is newer than the catalog's answer. An UPDATE
	// must not hide that, so it either tests the row's old values, or goes first and is read back.
	updates := groupByChange(b.changed)
	for i := range updates {
		if updates[i].tested = updates[i].Table.Engine.TestedUpdate(updates[i].BulkUpdate); updates[i].tested != nil {
			continue
		}
		for _, statement := range updates[i].Untested() {
			f.add(statement, nil)
		}
	}
	if err := b.insert(ctx, f, accepted); err != nil {
		return nil, err
	}
	for _, u := range updates {
		if u.tested != nil {
			f.add(u.tested.ForRows(1), func(reply backend.Reply) error {
				if len(reply.Rows) == 0 || !value.SameCell(reply.Rows[0].Cells[0], int64(len(u.rows))) {
					return b.outdated()
				}
				return nil
			})
		}
		if b.needsReadingBack(u) {
			readBack = append(readBack, u.rows...)
		}
	}
	return readBack, nil
}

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
			// ON UPDATE would overwrite a time that a call has put back.
			if !value.SameCell(row.stored.Cells[i], row.latest.Cells[i]) || row.table.rules.Shapes[i].Clock.IfChanged {
				changed = append(changed, c)
			}
		}
		if len(changed) == 0 {
			continue
		}
		i := slices.IndexFunc(updates, func(u update) bool { return u.rows[0].table == row.table && slices.Equal(u.Columns, changed) })
		if i < 0 {
			i, updates = len(updates), append(updates, update{BulkUpdate: store.BulkUpdate{Table: row.table.shaped.Shaped, Columns: slices.Clone(changed)}})
		}
		u := &updates[i]
		u.rows, u.Rows = append(u.rows, row), append(u.Rows, store.ChangedRow{Key: row.key, Old: row.stored, New: row.latest})
	}
	return updates
}

func (b *batch) needsReadingBack(u update) bool {
	// A Modify returns the time that was really stored.
	if u.Table.Rules.HasRunningClock() && slices.ContainsFunc(b.members, func(m *member) bool { return m.job.write != nil }) {
		return true
	}
	mayHaveTriggers := func(w wave) bool { return !w.table.Catalog.DeclaresNoTriggers }
	return u.tested == nil && (!u.Table.Catalog.DeclaresNoTriggers || slices.ContainsFunc(b.waves, mayHaveTriggers))
}
