package batch

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/value"
)

// A script writes the statements of a run that goes in turn. With them the server confirms all that the calls were shown:
// each write tests the values that its call saw, and each read is made again.
type script struct {
	*flight
	// surprised gives the error for what the server does not confirm.
	surprised func() error
	// unconfirmed has the last write of each row that a trigger may have changed, until a later statement has tested what
	// that write's call was shown. The rest is left to the rows being read back.
	unconfirmed map[*lockedRow]step
}

// addCall adds one call's statements. A call that was refused has only its reads.
// If the call waits for a row that it inserts, the flight is sent up to there.
func (s *script) addCall(ctx context.Context, m *member) (err error) {
	d := m.draft
	inserts := d.inserts
	var undone []int
	for i, one := range d.steps {
		if inserts, err = s.addInserts(ctx, inserts, i); err != nil {
			return err
		}
		isWrite := one.after.Cells != nil
		if m.err == nil || !slices.Contains(undone, one.place) {
			s.addStep(m.rows[one.place], one, isWrite && m.err == nil)
		}
		if isWrite && m.err != nil {
			undone = append(undone, one.place)
		}
	}
	for {
		if _, err := s.addInserts(ctx, inserts, len(d.steps)); err != nil || d.tx == nil || len(d.tx.thens) == 0 {
			return err
		}
		known := len(d.inserts)
		if err := s.batch.runThensOf(ctx, m); err != nil {
			return err
		}
		inserts = d.inserts[known:]
		if err := s.batch.holdParentsOf(ctx, inserts, func(i int) { inserts[i].table.surprise.Learn(lacksParent) }); err != nil {
			return err
		}
	}
}

// addInserts adds those of a call's inserts that follow so many of its steps, and returns the rest.
func (s *script) addInserts(ctx context.Context, inserts []draftInsert, stepsDone int) ([]draftInsert, error) {
	for ; len(inserts) > 0 && inserts[0].steps == stepsDone; inserts = inserts[1:] {
		t := s.batch.tables[inserts[0].table]
		if t.shaped.WhyNotMerged(inserts[0].row) != "" {
			s.confirmBefore(t)
		}
		if inserts[0].next == nil {
			s.batch.checkNow(s.flight, t)
			s.add(t.ListRows([]table.NewRow{inserts[0].row}).ForRows(0), counts(1, s.surprised))
		} else if err := s.batch.sendWave(ctx, s.flight, wave{t, []wavePart{{inserts: inserts[:1]}}}); err != nil {
			return nil, err
		}
	}
	return inserts, nil
}

func (s *script) addStep(row *lockedRow, one step, writes bool) {
	t, last := row.table, s.unconfirmed[row]
	delete(s.unconfirmed, row)
	writes = writes && !slices.EqualFunc(one.before.Cells, one.after.Cells, value.SameCell)
	var tested []*table.Column
	for i, c := range t.Columns {
		if (one.saw(c) || last.saw(c) || c.Related || c == t.Version) && !t.rules.Shapes[i].Clock.Runs && !slices.Contains(t.Key, c) {
			tested = append(tested, c)
		}
	}
	if !writes || !t.shaped.CanTest(tested, one.before) {
		tested = nil
		s.expect(t, [][]any{row.key}, []record.Row{one.before})
	}
	if !writes {
		return
	}
	if t.rules.Update != "" {
		s.confirmBefore(t)
		s.unconfirmed[row] = one
	}
	s.add(t.shaped.UpdateIfSame(row.key, one.changes, one.before, one.after, tested), counts(1, s.surprised))
}

// confirmBefore comes before a write to a table whose code might undo what a trigger has done to a row, and so hide that.
func (s *script) confirmBefore(written *lockedTable) {
	const mostRows = 8
	for _, t := range s.batch.tables {
		if !written.rules.MayWrite(t.Layout.Table) || t == written && !t.Syntax.TriggersWriteOwnTable {
			continue
		}
		var keys [][]any
		var rows []record.Row
		for row, last := range s.unconfirmed {
			if row.table == t {
				keys, rows = append(keys, row.key), append(rows, last.after)
				delete(s.unconfirmed, row)
			}
		}
		for len(keys) > 0 {
			n := min(len(keys), mostRows)
			s.expect(t, keys[:n], rows[:n])
			keys, rows = keys[n:], rows[n:]
		}
	}
}

// expect adds a read that has to find these rows.
func (s *script) expect(t *lockedTable, keys [][]any, rows []record.Row) {
	s.add(t.shaped.SelectHeld(keys...), func(reply backend.Reply) error {
		for _, row := range rows {
			if !slices.ContainsFunc(reply.Rows, func(actual record.Row) bool { return t.shaped.IsAsForeseen(row, actual) }) {
				return s.surprised()
			}
		}
		return nil
	})
}
